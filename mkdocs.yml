site_name: spacy-ner-grammar
site_description: Named-entity models for spaCy, from a few hundred labels of your own, sized for a CPU.
strict: true
# So that site/index.html also works as a file, with no server.
use_directory_urls: false
hooks: [scripts/site_hooks.py]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Overview: index.md
  - Start:
      - install.md
      - quickstart.md
      - tutorial.md
      - add-label.md
  - How to:
      - Read files: convert.md
      - Train: training.md
      - Evaluate: evaluation.md
      - Make it fast: [distill.md, export.md, cascade.md]
      - Label less: [select.md, gazetteers.md, describe.md, audit.md]
      - Annotate a collection: annotate.md
      - Deploy: deployment.md
      - Train on public corpora: workflows.md
  - Models:
      - norg: norg.md
      - bem_ner: bem_ner.md
      - tcaa: tcaa.md
  - Reference:
      - reference/python.md
      - reference/commands.md
      - reference/components.md
      - reference/config.md
      - reference/workflows.md
      - formats.md
      - outputs.md
      - results.md
  - Project:
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
