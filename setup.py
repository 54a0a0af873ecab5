from setuptools import find_packages, setup

# configs/ is at the top of the checkout, where users look for it, and inside the package in the wheel.
setup(
    packages=[*find_packages(include=["spacy_ner_grammar*"]), "spacy_ner_grammar.configs"],
    package_dir={"spacy_ner_grammar.configs": "configs"},
)
