"""What `ner-grammar distill` runs: a training job like the teacher's, with the teacher's labels added."""

from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import load_meta

from ..annotation.options import AnnotationOptions
from ..errors import InputError
from ..pipeline.loading import find_pipeline
from ..runtime.entities import GOLD_KEY
from .configs import COMPONENTS
from .data import count_labels
from .job import TrainingJob
from .loop import BEST
from .teaching import teach
from .unlabelled import first_words, new_texts, open_texts, read_pieces, swap_names
from .upstream import base_config, enabled_components, grammar_components, last_component

_MODELS = {factory: model for model, factory in COMPONENTS.items()}


@dataclass
class Distillation:
    """The options of `ner-grammar distill` that `ner-grammar train` does not have."""

    teacher: str
    texts: Path | None
    reading: AnnotationOptions = field(default_factory=AnnotationOptions)
    swaps: int = 1
    max_words: int = 1_000_000


def student_job(
    distillation: Distillation, output: Path, *, train: Path | None, dev: Path | None, base: str | None
) -> TrainingJob:
    """What is not given is as it was for the teacher."""
    teacher = find_pipeline(distillation.teacher).resolve()
    if teacher == (output / BEST).resolve():
        raise InputError("holds the teacher: name another output folder", output)
    config = base_config(teacher)
    if (name := last_component(config, _MODELS)) is None:
        names = enabled_components(config)
        raise InputError(f"a teacher needs one of {', '.join(_MODELS)}, and this has only {names}", teacher)
    block = config["components"][name]
    collection = open_texts(distillation.texts, distillation.reading) if distillation.texts else None
    job = TrainingJob(
        train=train or teacher.parent / "corpus" / "train.spacy",
        dev=dev or (None if train else teacher.parent / "corpus" / "dev.spacy"),
        output=output,
        model=_MODELS[block["factory"]],
        lang=config["nlp"]["lang"],
        base=base or config["paths"].get("base") or "none",
    )
    if not train and not job.train.exists():
        raise InputError("has no corpus folder beside it: give the gold data with --train and --dev", teacher)
    if job.model == "norg" and not grammar_components(teacher):
        job.grammar = "none"
    if job.model == "tcaa" and block["spans_key"] != GOLD_KEY:
        job.overrides["components.tcaa.spans_key"] = block["spans_key"]
        job.gold_key = None if train or dev else block["spans_key"]

    def taught(nlp: Language, train_docs: list[Doc], dev_docs: list[Doc]) -> list[Doc]:
        known = sorted(load_meta(teacher / "meta.json")["labels"][name])
        if known != (labels := sorted(count_labels(train_docs, flat=job.model != "tcaa"))):
            raise InputError(f"has the labels {known}, but the gold data has {labels}", teacher)
        sources = {
            "the text": read_pieces(collection, nlp) if collection else (),
            "the sentences with other names": map(nlp.make_doc, swap_names(train_docs, distillation.swaps)),
        }
        parts = (first_words(docs, distillation.max_words, what) for what, docs in sources.items())
        texts = new_texts(chain.from_iterable(parts), train_docs + dev_docs)
        if not texts:
            raise InputError("there is no text for the teacher beyond the gold sentences", distillation.texts)
        docs = teach(teacher, name, texts, output / "taught", nlp.vocab)
        print(f"The teacher labelled {len(docs):,} texts, {sum(map(len, docs)):,} tokens.")
        return docs

    job.taught = taught
    return job
