"""The training configs, shipped in the wheel as `spacy_ner_grammar.configs`."""
