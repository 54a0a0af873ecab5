"""Where a model that reads grammar gets it: a pretrained pipeline, a treebank, the gold, or nowhere."""

from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.util import minibatch
from thinc.api import Config

from ..errors import InputError
from ..files import locked_folder
from .config import fitting
from .config.upstream import grammar_components
from .data.corpus import has_grammar
from .data.gold import Splits, sentences_of
from .data.passages import join_sentences
from .options import TrainingJob
from .result import BEST
from .stage import train_stage

# The parser learns where sentences end only from Docs that hold several.
_SENTENCES_PER_DOC = 5


def _parsed_sentences(job: TrainingJob, splits: Splits) -> Splits:
    parsed = Splits(*([doc for doc in sentences_of(docs) if has_grammar(doc)] for docs in splits))
    if not all(parsed):
        raise InputError(
            f"--grammar {job.grammar} needs lemmas, parts of speech and a parse (CoNLL-U)", job.train
        )
    return parsed


def _train_parser(job: TrainingJob, splits: Splits, nlp: Language, base: Path | None) -> Path:
    job.say("Training a tagger, lemmatizer and parser on the corpus's treebank.")
    config = fitting.parser_config()
    fitting.use_base(config, str(nlp.lang), base)
    parsed = _parsed_sentences(job, splits)
    joined = Splits(*(list(map(join_sentences, minibatch(docs, _SENTENCES_PER_DOC))) for docs in parsed))
    output = job.parser or job.output / "grammar"
    with locked_folder(output):
        train_stage(job, config, joined, output, nlp, overrides={}, meta={})
    return (output / BEST).resolve()


def _switch(settings: dict[str, Any], *, on: dict[str, Any], off: dict[str, Any]) -> None:
    for name in off:
        settings.pop(name, None)
    settings.update(on)


def use_grammar(
    job: TrainingJob, config: Config, splits: Splits, nlp: Language, base: Path | None
) -> Path | None:
    """Set the config up for `--grammar`. Without it, a config that reads grammar gets the base's.

    Returns the base to go on with, which for a treebank is the newly trained parser.
    """
    model = config["components"][job.component].setdefault("model", {})
    description = job.description
    reads_grammar = fitting.reads_grammar(config, description)
    source = job.grammar or ("pretrained" if reads_grammar else "none")
    if source == "none":
        _switch(model, on=description.without_grammar, off=description.with_grammar)
    elif not reads_grammar:
        _switch(model, on=description.with_grammar, off=description.without_grammar)

    if source == "treebank":
        base = _train_parser(job, splits, nlp, base)
    elif source == "gold":
        _parsed_sentences(job, splits)
        for name in splits._fields:
            config["corpora"][name]["given"] = "grammar"
    elif source == "pretrained":
        if base is None:
            raise InputError(f"{job.model} needs grammar: give --base, or --grammar treebank, gold or none")
        has_lemmatizer = any("lemmatizer" in name for name in grammar_components(base))
        if "lemma_stamp" in description.without_grammar and not has_lemmatizer:
            job.say(f"The base pipeline has no lemmatizer, so {job.model} goes without the lemma stamp.")
            model["lemma_stamp"] = False
    fitting.use_upstream(config, None if source in ("gold", "none") else base)
    return base
