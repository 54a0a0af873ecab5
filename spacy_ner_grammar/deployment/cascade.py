"""`cascade`: join a fast and a slow pipeline, and fit on dev when the first escalates to the second."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ..errors import InputError
from ..evaluation.bootstrap import Estimate, estimate_f1_gain
from ..evaluation.gold import GoldSource
from ..files import locked_folder, replacing_folder
from ..pipeline.loading import find_pipeline, load_pipeline
from ..pipeline.provenance import Provenance
from ..progress import progress_bar
from ..runtime.candidates import LEAST_PROBABILITY
from ..runtime.cascading import Cascade, Dispute, choose_excerpts, find_disputes
from ..runtime.entities import Entity
from ..runtime.learned import Calibration
from ..runtime.saving import save_pipeline
from ..runtime.scoring import Counts
from .arguments import check_cascade_arguments
from .assembly import assemble
from .card import Measurement, disown_borrowed_meta, own_labels, record_measurements
from .held_out import (
    HeldOut,
    Predictions,
    inherit_provenance,
    load_before_refit,
    predict,
    provenances_before_refit,
    provenances_of,
    read_held_out,
    reusable,
)

CURVE_SHARES = 0.0, 0.05, 0.1, 0.2, 0.3, 1.0
PLOT = "cascade.png"
NEVER = 1e9
"""A threshold that no uncertainty reaches."""


class Point(NamedTuple):
    """A cascade on dev at one threshold of uncertainty. `share` is of the tokens that it escalated."""

    doubt_threshold: float
    share: float
    f1: float
    words_per_second: float


@dataclass(frozen=True)
class CascadeResult:
    """What `cascade` wrote. `print` gives the curve as a table."""

    path: Path
    chosen: Point
    curve: list[Point]
    """From the least escalated to the most. It includes `chosen`."""
    gain: Estimate
    """Dev F1 minus that of the fast pipeline alone, with its paired 95% interval."""
    measurement: Measurement
    """The scores on the model card, which say how they were measured."""
    warnings: list[str]

    @property
    def f1(self) -> float:
        """The dev F1 of the saved cascade, from 0 to 1."""
        return self.chosen.f1

    @property
    def words_per_second(self) -> float:
        """The speed of the saved cascade on dev, in CPU time."""
        return self.chosen.words_per_second

    @property
    def has_gain(self) -> bool:
        """Whether dev shows the cascade to be better than the fast pipeline alone, beyond noise."""
        return self.gain.low > 0

    def load(self) -> Language:
        """The cascade's pipeline."""
        return load_pipeline(self.path)

    def __str__(self) -> str:
        lines = [f"Warning: {warning}" for warning in self.warnings]
        lines.append(f"{'Escalated':>9}  {'Dev F1':>6}  {'Words a CPU second':>18}  doubt_threshold")
        for point in self.curve:
            mark = "  <- saved" if point == self.chosen else ""
            lines.append(
                f"{point.share:>9.1%}  {100 * point.f1:>6.2f}  {point.words_per_second:>18,.0f}  "
                f"{point.doubt_threshold:.3g}{mark}"
            )
        if self.measurement.before_refit:
            lines.append("These figures are from the runs that held dev out, before the refit.")
        verdict = "" if self.has_gain else " Dev shows no gain beyond noise."
        lines.append(f"F1 over the fast pipeline alone: {self.gain:+}.{verdict}")
        return "\n".join([*lines, f"Wrote {self.path}, with this curve in {PLOT}."])


def cascade(
    fast: str | Path,
    slow: str | Path,
    output: str | Path,
    *,
    share: float = 0.15,
    dev: GoldSource | None = None,
    curve: Sequence[float] = CURVE_SHARES,
    overwrite: bool = False,
    quiet: bool = False,
) -> CascadeResult:
    """Write one pipeline in which `fast` reads everything, and escalates its most uncertain spans to `slow`.

    fast, slow: pipelines with the same labels, trained or exported, by name or folder.
    output: the folder to write, which `spacy.load` opens.
    share: the share of dev's tokens to escalate, from which a fixed threshold of uncertainty is found.
    dev: gold data, as paths, Docs or Examples. The default is the dev split of `fast` or `slow`.
    curve: the other shares to measure. `slow` reads that share of dev for each.
    overwrite: whether to replace a pipeline in `output`.
    quiet: whether to hide the progress bar.
    """
    output, dev = Path(output), None if dev is None else reusable(dev)
    check_cascade_arguments(fast, slow, output, share=share, dev=dev, overwrite=overwrite)
    folders = [find_pipeline(fast), find_pipeline(slow)]
    with locked_folder(output):
        nlp, second = stages = [load_pipeline(folder) for folder in folders]
        for stage, folder in zip(stages, folders, strict=True):
            inherit_provenance(stage, folder)
        disown_borrowed_meta(nlp)
        data, before_refit = _find_dev(nlp, folders, dev)
        tuned = list(map(load_before_refit, folders)) if before_refit else stages

        tuner = _Tuner(tuned[0], tuned[1], data)
        threshold = tuner.threshold_for(share)
        predictions, chosen = tuner.calibrate(threshold)
        others = sorted(set(map(tuner.threshold_for, curve)) - {threshold})
        points = [tuner.measure(each) for each in (others if quiet else progress_bar("Dev", " runs", others))]

        component = tuner.component if tuned[0] is nlp else assemble(nlp, second)
        component.second = second
        component.first.learned.calibration = tuner.calibration
        nlp.get_pipe_config(component.name)["doubt_threshold"] = threshold
        total = Counts.total(predictions.counts)
        measurement = Measurement(
            data.name,
            "text",
            *(total.precision, total.recall, total.f1),
            labels=sorted(tuner.labels),
            threshold=component.decoder.thresholds.setting,
            is_gold=data.is_gold,
            before_refit=before_refit,
        )
        gain = estimate_f1_gain(predictions.counts, tuner.fast_alone.counts)
        points = sorted([chosen, *points], reverse=True)
        result = CascadeResult(output, chosen, points, gain, measurement, data.warnings)
        _save(nlp, result)
    return result


def _find_dev(nlp: Language, folders: list[Path], dev: GoldSource | None) -> tuple[HeldOut, bool]:
    """The data to fit on, and whether only the stages from before their refit were not trained on it."""
    own, earlier = provenances_of(folders), provenances_before_refit(folders)
    options: list[tuple[GoldSource, list[Provenance]]]
    if dev is None:
        options = [(each.dev, earlier) for each in earlier if each.dev]
    else:
        options = [(dev, own), (dev, earlier)]
    for source, provenances in options:
        data = read_held_out(source, nlp, provenances)
        if not data.labels:
            continue
        if not data.is_gold:
            data.warnings.append(
                f"{source} holds a teacher's labels, so F1 measures agreement with it, and the scores are "
                "not calibrated. Give gold data with --dev."
            )
        return data, provenances != own
    if dev is not None:
        raise InputError("a stage was trained on the data of --dev: give gold that neither was trained on")
    raise InputError("there is no dev split that neither pipeline was trained on: give gold data with --dev")


class _Tuner:
    """Joins two pipelines, and runs their cascade on dev, once for each threshold that is asked for."""

    def __init__(self, fast: Language, slow: Language, data: HeldOut) -> None:
        self._nlp = fast
        self._data = data
        self.labels = data.labels.union(own_labels(fast))
        self.fast_alone = predict(fast, data.sentences, self.labels)
        self.component: Cascade = assemble(fast, slow)
        self.calibration = Calibration()
        # A pipeline's first call opens its graphs, which is no part of its speed.
        slow(data.sentences[0].text[:100])

    @cached_property
    def _disputes(self) -> list[tuple[Doc, list[Dispute]]]:
        nlp, cascade = self._nlp, self.component
        later = nlp.pipe_names[nlp.pipe_names.index(cascade.name) :]
        every_doc = nlp.pipe((sentence.text for sentence in self._data.sentences), disable=later)
        return [
            (doc, find_disputes(doc, candidates, cascade.cfg["context"]))
            for docs in minibatch(every_doc, nlp.batch_size)
            for doc, candidates in zip(
                docs, cascade.first.likely_entities(docs, LEAST_PROBABILITY), strict=True
            )
        ]

    def _share_at(self, threshold: float) -> float:
        excerpts = (each for pair in self._disputes for each in choose_excerpts(*pair, threshold))
        return sum(map(len, excerpts)) / sum(len(doc) for doc, _ in self._disputes)

    def threshold_for(self, share: float) -> float:
        """The lowest threshold at which at most this share of the tokens is escalated."""
        if share >= 1:
            return 0.0
        uncertainties = {dispute.uncertainty for _, disputes in self._disputes for dispute in disputes}
        thresholds = sorted({0.0, *uncertainties, NEVER})
        index = bisect_left(thresholds, True, key=lambda threshold: self._share_at(threshold) <= share)
        if thresholds[index] in (0.0, NEVER):
            return thresholds[index]
        # Between two uncertainties, so that rounding cannot move one of them across.
        return math.sqrt(thresholds[index] * thresholds[index - 1]) or thresholds[index] / 2

    def _run(self, threshold: float) -> Predictions:
        self.component.cfg["doubt_threshold"] = threshold
        self.component.n_tokens = self.component.n_escalated = 0
        return predict(self._nlp, self._data.sentences, self.labels)

    def _point(self, threshold: float, predictions: Predictions) -> Point:
        f1 = Counts.total(predictions.counts).f1
        return Point(threshold, self.component.share, f1, predictions.words_per_second)

    def measure(self, threshold: float) -> Point:
        """The F1 and speed at a threshold of uncertainty."""
        return self._point(threshold, self._run(threshold))

    def calibrate(self, threshold: float) -> tuple[Predictions, Point]:
        """Fit the scores at a threshold of uncertainty, and return the results there with those scores.

        One reading serves both: it keeps every entity with its raw score, and the rest is arithmetic.
        """
        learned, settings = self.component.first.learned, self.component.cfg
        least_scores = self.component.decoder.thresholds
        learned.calibration, settings["threshold"] = Calibration(), 0.0
        raw = self._run(threshold)
        # A ruler's entities have no score.
        judged = [
            (score, entity in sentence.entities)
            for sentence, entities in zip(raw.sentences, raw.entities, strict=True)
            for entity, score in entities.items()
            if score is not None
        ]
        if self._data.is_gold:
            self.calibration = Calibration.fit([score for score, _ in judged], [right for _, right in judged])
        learned.calibration, settings["threshold"] = self.calibration, least_scores.setting

        def is_kept(entity: Entity, score: float | None) -> bool:
            return score is None or self.calibration(score) >= least_scores.of(entity.label)

        kept = [{each: s for each, s in entities.items() if is_kept(each, s)} for entities in raw.entities]
        predictions = raw._replace(entities=kept)
        if self.component.decoder.replace_threshold is not None:
            # The new scores also decide which earlier entities give way.
            predictions = self._run(threshold)
        return predictions, self._point(threshold, predictions)


def _save(nlp: Language, result: CascadeResult) -> None:
    record_measurements(nlp, [result.measurement])
    nlp.meta["cascade"] = {
        "chosen": result.chosen._asdict(),
        "curve": [point._asdict() for point in result.curve],
    }
    with replacing_folder(result.path) as folder:
        save_pipeline(nlp, folder)
        _plot(result, folder / PLOT)


def _plot(result: CascadeResult, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    places = {point: (point.words_per_second, 100 * point.f1) for point in result.curve}
    axes.plot(*zip(*places.values(), strict=True), marker=".")
    axes.scatter(*places[result.chosen], color="C1", zorder=3, label="saved")
    for point, place in places.items():
        axes.annotate(f"{point.share:.0%}", place, xytext=(4, 4), textcoords="offset points")
    metric = "Strict F1 on dev" if result.measurement.is_gold else "Agreement with the teacher on dev"
    axes.set(xscale="log", xlabel="Words a CPU second", ylabel=metric, title="By the share escalated")
    axes.legend()
    figure.savefig(path, dpi=110)
