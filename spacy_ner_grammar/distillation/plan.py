"""What a distillation is told, and the student's training job that follows from its teacher."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spacy.util import load_meta

from ..annotation.choosing.for_teacher import CHOICES
from ..annotation.teachers.loading import is_pipeline
from ..errors import InputError, check_choice
from ..formats.texts.collection import Texts
from ..formats.texts.kinds import InputFormat
from ..models.table import MODELS
from ..pipeline.loading import gold_beside
from ..runtime.entities import GOLD_KEY
from ..training.config.upstream import base_config, last_component
from ..training.options import TrainingJob
from ..training.result import BEST

NO_GOLD = Path("(no gold)")
"""In place of a job's `train`, until the teacher's labels can stand in for it."""
# A student has many times the gold's words to remember, so it gets more room and less regularisation.
# Under the default weight decay, a rare name is forgotten before the next pass brings it again.
_STUDENT_SETTINGS = {"training.batcher.size": 1500, "training.dropout": 0.1, "training.optimizer.L2": 0.02}
_NORG_STUDENT_SETTINGS = {
    "components.norg.model.hidden_dropout": 0.15,
    "components.norg.model.words.word_dropout": 0.2,
    "components.norg.model.words.n_rows": 131072,
}
# With that little regularisation, `tcaa`'s student scores under the default model. It ends on more gold too.
_TCAA_STUDENT_SETTINGS = {"corpora.silver.passes": 2, "corpora.silver.gold_finish": 0.25}


@dataclass(frozen=True)
class Distillation:
    """The arguments of `distill` that `train` lacks. The text and the teacher's labels go to `folder`."""

    teachers: list[Path]
    sources: Sequence[Texts]
    folder: Path
    max_words: int | None = None
    choose: str = CHOICES[0]
    student: str | Path | None = None
    swaps: int | None = None
    text_field: str = "text"
    input_format: InputFormat | None = None
    n_process: int | None = None

    def check(self) -> None:
        """Refuse options that make no sense."""
        check_choice("--choose", self.choose, CHOICES)
        if self.student and self.choose == "random":
            raise InputError("--student guides the choice of text, so it does not go with --choose random")
        if self.max_words is not None and self.max_words < 1:
            raise InputError(f"--max-words is {self.max_words}, but must be 1 or more")


def _own_component(teacher: Path) -> str | None:
    """The name of the teacher's entity component, if it is one that `train` makes."""
    if not is_pipeline(teacher):
        return None
    return last_component(base_config(teacher), [model.factory for model in MODELS.values()])


def known_labels(teacher: Path) -> list[str]:
    """The teacher's labels, where they can be told without running it."""
    name = _own_component(teacher)
    return load_meta(teacher / "meta.json")["labels"][name] if name else []


def _usual_model(lang: str | None) -> str:
    flat = [model for model in MODELS.values() if model.flat]
    for_characters = [model for model in flat if model.lang == lang == "zh"]
    return (for_characters or flat)[0].name


def _like_teacher(job: TrainingJob, teacher: Path, name: str) -> TrainingJob:
    config = base_config(teacher).interpolate()
    block = config["components"][name]
    kind = next(model for model in MODELS.values() if model.factory == block["factory"])
    job = replace(job, model=job.model or kind.name, base=job.base or config["paths"].get("base") or "none")
    spans_key = GOLD_KEY if kind.flat else block["spans_key"]
    if spans_key != GOLD_KEY and job.model == kind.name:
        job.overrides = {f"components.{kind.factory}.spans_key": spans_key} | job.overrides
    gold = gold_beside(teacher)
    if job.train == NO_GOLD and gold:
        job.train = gold[0]
        if job.dev is None:
            job.dev = gold[1]
            job.gold_key = None if spans_key == GOLD_KEY else spans_key
    return job


def _student_settings(job: TrainingJob) -> dict[str, float]:
    if job.model == "tcaa" and job.train != NO_GOLD:
        return _TCAA_STUDENT_SETTINGS
    return _STUDENT_SETTINGS | (_NORG_STUDENT_SETTINGS if job.model == "norg" else {})


def student_job(job: TrainingJob, teacher: Path) -> TrainingJob:
    """Fill in what the job leaves open (an empty `model`, `train` as NO_GOLD) from the teacher."""
    teacher = teacher.resolve()
    if teacher == (job.output / BEST).resolve():
        raise InputError("holds the teacher: name another output folder", job.output)
    if not job.lang and is_pipeline(teacher):
        job = replace(job, lang=base_config(teacher)["nlp"]["lang"])
    if not job.lang:
        raise InputError("the teacher does not say its language: give --lang", teacher)
    name = _own_component(teacher)
    job = (
        _like_teacher(job, teacher, name) if name else replace(job, model=job.model or _usual_model(job.lang))
    )
    check_choice("--model", job.model, tuple(MODELS))
    if job.description.reads_grammar and job.config != "stock":
        # A parser would take most of the student's time.
        job.grammar = job.grammar or "none"
    if job.config == "default":
        job.overrides = _student_settings(job) | job.overrides
    job.check()
    return job
