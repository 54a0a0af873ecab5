"""The steps of the `spacy project` workflows in project.yml."""
