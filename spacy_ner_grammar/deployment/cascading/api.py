"""`cascade`, which the command of that name calls too."""

from dataclasses import dataclass, field
from pathlib import Path

from ...errors import InputError
from ...evaluation.gold import gold_sentences
from ...evaluation.sources import Gold, read_gold
from ...files import check_pipeline_output, locked_folder, replacing_folder
from ...pipeline.loading import dev_beside, find_pipeline, lacks_gold, load_pipeline
from ...progress import progress_bar
from ...runtime.calibration import Calibration
from .assembly import assemble
from .tuning import NEVER, Point, Tuner

CURVE_SHARES = 0.0, 0.05, 0.1, 0.2, 0.3, 1.0
PLOT = "cascade.png"
_SILVER_DEV = (
    "{} holds a teacher's labels, so F1 measures agreement with it, and the scores are not calibrated. "
    "Give gold data with --dev."
)


@dataclass(frozen=True)
class CascadeResult:
    """`curve` runs from the fast stage alone to rereading everything, and includes `chosen`."""

    path: Path
    chosen: Point
    curve: list[Point]
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"Warning: {warning}" for warning in self.warnings]
        lines.append(f"{'Reread':>7}  {'Dev F1':>6}  {'Words a CPU second':>18}  doubt_threshold")
        for point in self.curve:
            mark = "  <- saved" if point == self.chosen else ""
            lines.append(
                f"{point.share:>7.1%}  {100 * point.f1:>6.2f}  {point.words_per_second:>18,.0f}  "
                f"{point.doubt_threshold:.3g}{mark}"
            )
        return "\n".join([*lines, f"Wrote {self.path}, with this curve in {PLOT}."])


def _plot(result: CascadeResult, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    places = {point: (point.words_per_second, 100 * point.f1) for point in result.curve}
    axes.plot(*zip(*places.values(), strict=True), marker=".")
    axes.scatter(*places[result.chosen], color="C1", zorder=3, label="saved")
    for point, place in places.items():
        axes.annotate(f"{point.share:.0%}", place, xytext=(4, 4), textcoords="offset points")
    axes.set(
        xscale="log", xlabel="Words a CPU second", ylabel="Strict F1 on dev", title="By the share reread"
    )
    axes.legend()
    figure.savefig(path, dpi=110)


def _default_dev(folders: list[Path]) -> tuple[Path, list[str]]:
    """The dev split beside one of the pipelines, gold if there is any, and warnings."""
    for folder in sorted(folders, key=lacks_gold):
        if dev := dev_beside(folder):
            return dev, [_SILVER_DEV.format(dev)] if lacks_gold(folder) else []
    raise InputError("neither pipeline has a corpus folder beside it: give gold dev data with --dev")


def cascade(
    fast: str | Path,
    slow: str | Path,
    output: str | Path,
    *,
    share: float = 0.15,
    dev: Gold | None = None,
    overwrite: bool = False,
) -> CascadeResult:
    """Write one pipeline in which `slow` rereads the spans that `fast` doubts most.

    fast, slow: pipelines with the same labels, trained or exported, by name or folder.
    share: the share of dev's tokens to reread, from which a fixed threshold of doubt is found.
    dev: gold data, as paths, Docs or Examples. The default is the dev split beside `fast` or `slow`.
    """
    if not 0 <= share <= 1:
        raise InputError(f"--share is {share}, but must be from 0 to 1, as in 0.15")
    output = Path(output)
    folders = [find_pipeline(fast), find_pipeline(slow)]
    check_pipeline_output(output, folders, overwrite=overwrite)
    warnings: list[str] = []
    if dev is None:
        dev, warnings = _default_dev(folders)
    with locked_folder(output):
        nlp, second = map(load_pipeline, folders)
        component = assemble(nlp, second)
        tuner = Tuner(nlp, component, gold_sentences(read_gold(dev, nlp, sentences=True).docs))
        threshold = tuner.threshold_for(share)
        # The fit is of raw scores, and the curve is of the calibrated ones that the pipeline will write.
        component.first.learned.calibration = Calibration()
        _, component.first.learned.calibration = tuner.measure(threshold)
        thresholds = sorted({threshold, NEVER, *map(tuner.threshold_for, CURVE_SHARES)}, reverse=True)
        points = {each: tuner.measure(each)[0] for each in progress_bar("Dev", " thresholds", thresholds)}
        result = CascadeResult(output, points[threshold], list(points.values()), warnings)
        nlp.get_pipe_config(component.name)["doubt_threshold"] = threshold
        nlp.meta["performance"] = {}
        nlp.meta["cascade"] = {
            "chosen": result.chosen._asdict(),
            "curve": [point._asdict() for point in result.curve],
        }
        with replacing_folder(output) as folder:
            nlp.to_disk(folder)
            _plot(result, folder / PLOT)
    return result
