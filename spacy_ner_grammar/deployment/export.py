"""`export`: convert a pipeline to ONNX, check it against the trained one, and write it and its wheel."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from spacy.language import Language

from ..errors import InputError
from ..evaluation.bootstrap import estimate_f1, estimate_f1_gain
from ..evaluation.gold import GoldSource
from ..files import locked_folder, replacing_folder
from ..pipeline.loading import find_pipeline, load_pipeline
from ..runtime.saving import save_pipeline
from ..runtime.scoring import Counts
from ..runtime.thresholds import ThresholdSetting
from .arguments import check_export_arguments, normal_version
from .assembly import export_pipeline, has_trained_component
from .card import (
    NO_VERSION,
    Measurement,
    disown_borrowed_meta,
    entity_pipes,
    given_in_training,
    own_labels,
    read_measurements,
    record_measurements,
    threshold_of,
)
from .held_out import (
    HeldOut,
    Predictions,
    inherit_provenance,
    predict,
    provenances_of,
    read_held_out,
    reusable,
)
from .wheel import build_exported_wheel

# In F1, beyond noise: the loss at which "auto" turns from int8 to floats, and that which is refused.
_MOST_INT8_LOSS = 0.002
_MOST_LOSS = 0.005
# Noise is three standard errors, where a 95% interval has two. Dev chose the checkpoint as the luckiest of
# many, so any small change of the weights tends to cost a little there.
_NOISE_OVER_INTERVAL = 1.5
# Rounding turns up to 3% of a transformer's entities. An export that turns over 10% is broken.
_LEAST_AGREEMENT = 0.9
_MOST_SENTENCES_WITHOUT_GOLD = 1000


class Check(NamedTuple):
    """The export against the trained pipeline. Scores are strict, and from 0 to 1.

    `agreement` is the F1 of one against the other. The other scores are None if no text was held out.
    """

    agreement: float
    trained_f1: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    speed_up: float


@dataclass(frozen=True)
class ExportResult:
    """What `export` wrote. `print` gives a summary."""

    path: Path
    precision: str
    check: Check | None
    """None if there was no text to check on, or the pipeline was exported already."""
    measurement: Measurement | None
    """The first scores on the model card, which say how they were measured."""
    words_per_second: float | None
    """In CPU time, on sentences that the pipeline has read once before. None if there was no text."""
    wheel: Path | None
    warnings: list[str]

    @property
    def f1(self) -> float | None:
        """The F1 on the model card, from 0 to 1."""
        return self.measurement.f1 if self.measurement else None

    def load(self) -> Language:
        """The exported pipeline."""
        return load_pipeline(self.path)

    def __str__(self) -> str:
        lines = [f"Warning: {warning}" for warning in self.warnings]
        check, measurement = self.check, self.measurement
        if check and check.f1 is not None and check.trained_f1 is not None:
            lines.append(f"F1: {100 * check.trained_f1:.2f} trained, {100 * check.f1:.2f} exported.")
        elif measurement:
            metric = "F1" if measurement.is_gold else "Agreement with the teacher"
            when = ", before the refit" if measurement.before_refit else ""
            lines.append(f"{metric} on {measurement.data}{when}: {100 * measurement.f1:.2f}.")
        if check:
            lines.append(f"Agreement: {100 * check.agreement:.2f}% of the trained pipeline's entities.")
            lines.append(f"Speed-up: {check.speed_up:.1f}×, in CPU time on sentences that both have seen.")
        if self.words_per_second:
            lines.append(f"Speed: {self.words_per_second:,.0f} words a CPU second.")
        lines.append(f"Wrote {self.path} ({self.precision})")
        return "\n".join([*lines, f"Wrote {self.wheel}"] if self.wheel else lines)


def export(
    model: Language | str | Path,
    output: str | Path,
    *,
    wheel: str | Path | None = None,
    name: str | None = None,
    version: str | None = None,
    threshold: ThresholdSetting | None = None,
    check: GoldSource | bool = True,
    precision: str = "auto",
    overwrite: bool = False,
) -> ExportResult:
    """Write a pipeline that gives the same entities faster, on ONNX Runtime and with no PyTorch.

    model: a pipeline, or its name or folder. One that is exported already is copied.
    output: the folder to write, which `spacy.load` opens.
    wheel: a folder to write a wheel to, which needs neither PyTorch nor this package.
    name: the exported pipeline's name. Its wheel loads as LANG_NAME.
    version: its version. By default the pipeline's own, or 1.0.0 if it has none.
    threshold: the least score of an entity, as in 0.6 or "0.5,ORG=0.7". By default the pipeline's own.
    check: gold data on which to compare the two pipelines; True for the model's dev split, or False.
    precision: "int8", "float", or "auto" for int8 unless the check shows a loss beyond noise.
    overwrite: whether to replace a pipeline in `output`.
    """
    output, wheels = Path(output), None if wheel is None else Path(wheel)
    check = check if isinstance(check, bool) else reusable(check)
    source = _source_folder(model)
    check_export_arguments(
        source,
        output,
        wheel=wheels,
        check=check,
        precision=precision,
        version=version,
        threshold=threshold,
        overwrite=overwrite,
    )
    nlp = _own_copy(model) if isinstance(model, Language) else load_pipeline(model)
    earlier = read_measurements(nlp, source)
    data, warnings = _data_to_check_on(nlp, source, check)
    disown_borrowed_meta(nlp)

    with locked_folder(output), _at_threshold(nlp, threshold):
        if has_trained_component(nlp):
            exported, precision, run, checked = _export_checked(nlp, precision, data, warnings)
            earlier = [measurement._replace(before_export=True) for measurement in earlier]
            exported.meta["export"] = {"precision": precision, "given": given_in_training(nlp)}
        else:
            exported, precision, checked = nlp, _precision_of_export(nlp, precision), None
            run = data and _run(nlp, nlp, data)
        measurements = _choose_measurements(exported, data, run, earlier)
        record_measurements(exported, measurements)
        _describe(exported, source, name, version)
        # The wheel is built first, so that a full disk leaves an earlier export as it was.
        with replacing_folder(output) as folder:
            save_pipeline(exported, folder)
            built = wheels and build_exported_wheel(exported, folder, wheels, exported.meta["version"])
    speed = run.words_per_second if run else None
    return ExportResult(output, precision, checked, next(iter(measurements), None), speed, built, warnings)


def _source_folder(model: Language | str | Path) -> Path | None:
    if not isinstance(model, Language):
        return find_pipeline(model)
    return model.path if model.path and (model.path / "meta.json").is_file() else None


def _own_copy(nlp: Language) -> Language:
    """The same components with another meta, so that the caller's stays as it is."""
    own = copy.copy(nlp)
    own.meta = copy.deepcopy(nlp.meta)
    return own


@contextmanager
def _at_threshold(nlp: Language, threshold: ThresholdSetting | None) -> Iterator[None]:
    """Give the pipeline's last component of ours this threshold, in its config too, while the block runs."""
    name, pipe = [*entity_pipes(nlp).items()][-1]
    places = pipe.cfg, nlp.get_pipe_config(name)
    before = [place["threshold"] for place in places]
    thresholds = pipe.decoder.thresholds.changed({} if threshold is None else threshold)
    thresholds.check_labels(pipe.labels)
    for place in places:
        place["threshold"] = thresholds.setting
    try:
        yield
    finally:
        for place, value in zip(places, before, strict=True):
            place["threshold"] = value


def _precision_of_export(nlp: Language, wanted: str) -> str:
    """The precision of a pipeline that is exported already, which cannot be changed."""
    precision = nlp.meta.get("export", {}).get("precision", "as exported")
    if wanted not in ("auto", precision):
        raise InputError(
            f"the pipeline is exported already ({precision}). For {wanted}, give the trained one."
        )
    return precision


def _describe(exported: Language, source: Path | None, name: str | None, version: str | None) -> None:
    """Set the name, version and provenance in the meta."""
    own_version = "1.0.0" if exported.meta["version"] == NO_VERSION else exported.meta["version"]
    exported.meta["version"] = normal_version(version) if version else own_version
    exported.meta["name"] = name or exported.meta["name"]
    if source:
        inherit_provenance(exported, source)


def _data_to_check_on(
    nlp: Language, source: Path | None, check: GoldSource | bool
) -> tuple[HeldOut | None, list[str]]:
    """The data, and warnings. After a refit it has no held-out entities, and can show only agreement."""
    if check is False:
        return None, []
    provenances, given = provenances_of([source] if source else []), given_in_training(nlp)
    if check is not True:
        data = read_held_out(check, nlp, provenances, given)
        if not data.labels:
            raise InputError(
                "the pipeline was trained on the data to check on. Give other data, or leave out --check."
            )
        return data, data.warnings

    splits = [each.dev or each.held_out_dev or each.train for each in provenances]
    trained_on = None
    for split in dict.fromkeys(filter(None, splits)):
        data = read_held_out(split, nlp, provenances, given)
        if data.labels and data.is_gold:
            return data, data.warnings
        if data.labels:
            return data, [*data.warnings, f"{split} holds a teacher's labels, so F1 is agreement with it."]
        trained_on = trained_on or data
    if trained_on or not has_trained_component(nlp):
        return trained_on, []
    return None, ["the export is unchecked: there is no dev split beside the model. Give --check DATA."]


def _run(nlp: Language, original: Language, data: HeldOut) -> Predictions:
    """The predictions of `original` or of its export, with the speed of a second reading."""
    sentences = data.sentences if data.labels else data.trained_on[:_MOST_SENTENCES_WITHOUT_GOLD]
    labels, given = data.labels.union(own_labels(original)), given_in_training(original)
    predictions = predict(nlp, sentences, labels, given)
    again = predict(nlp, predictions.worth_timing, labels, given)
    return predictions._replace(words_per_second=again.words_per_second)


def _export_checked(
    nlp: Language, precision: str, data: HeldOut | None, warnings: list[str]
) -> tuple[Language, str, Predictions | None, Check | None]:
    """The exported pipeline, the precision that it got, its predictions and its check."""
    is_int8 = precision != "float"
    if data is None:
        return export_pipeline(nlp, int8=is_int8), "int8" if is_int8 else "float", None, None
    trained = _run(nlp, nlp, data)
    has_gold = bool(data.labels)
    exported = export_pipeline(nlp, int8=is_int8)
    run = _run(exported, nlp, data)
    if precision == "auto" and (fault := find_fault(run, trained, _MOST_INT8_LOSS, has_gold=has_gold)):
        warnings.append(f"in int8 {fault}, so the export is in floats, which are slower.")
        is_int8, exported = False, export_pipeline(nlp, int8=False)
        run = _run(exported, nlp, data)
    if fault := find_fault(run, trained, _MOST_LOSS, has_gold=has_gold):
        raise InputError(f"nothing was written: {fault}.{' Try --precision float.' if is_int8 else ''}")

    agreement = _agreement(_agreement_counts(run, trained))
    check = Check(agreement, None, None, None, None, run.words_per_second / trained.words_per_second)
    if has_gold:
        total, trained_f1 = Counts.total(run.counts), Counts.total(trained.counts).f1
        check = Check(agreement, trained_f1, total.precision, total.recall, total.f1, check.speed_up)
    return exported, "int8" if is_int8 else "float", run, check


def _agreement_counts(exported: Predictions, trained: Predictions) -> list[Counts]:
    return list(map(Counts.of, exported.entities, trained.entities))


def _agreement(counts: Sequence[Counts]) -> float:
    """Two pipelines that both find nothing agree."""
    total = Counts.total(counts)
    return total.f1 if any(total) else 1.0


def find_fault(
    exported: Predictions, trained: Predictions, tolerance: float, *, has_gold: bool
) -> str | None:
    """Say how the export is worse than chance can explain, or return None if it is not.

    A large split shows a loss of F1 over `tolerance`. A small one cannot, but still shows a broken export,
    since that disagrees with the trained pipeline on many entities.
    """
    if has_gold:
        gain = estimate_f1_gain(exported.counts, trained.counts)
        if gain.value + _NOISE_OVER_INTERVAL * (gain.high - gain.value) < -tolerance:
            before, after = (Counts.total(each.counts).f1 for each in (trained, exported))
            return f"F1 falls from {100 * before:.2f} to {100 * after:.2f}"
    counts = [each for each in _agreement_counts(exported, trained) if any(each)]
    # One sentence cannot be resampled.
    if (estimate_f1(counts).high if len(counts) > 1 else _agreement(counts)) < _LEAST_AGREEMENT:
        return f"it agrees with the trained pipeline on only {_agreement(counts):.0%} of the entities"
    return None


def _choose_measurements(
    exported: Language, data: HeldOut | None, run: Predictions | None, earlier: list[Measurement]
) -> list[Measurement]:
    """The export's own scores if it has any, unless they are only agreement and earlier ones are on gold."""
    if not (data and data.labels and run) or (not data.is_gold and any(each.is_gold for each in earlier)):
        return earlier
    total = Counts.total(run.counts)
    labels = sorted(data.labels.union(own_labels(exported)))
    scores = total.precision, total.recall, total.f1
    return [
        Measurement(
            data.name, given_in_training(exported), *scores, labels, threshold_of(exported), data.is_gold
        )
    ]
