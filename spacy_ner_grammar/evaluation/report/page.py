"""The HTML pages of `evaluate` and `audit`. Each is one file that needs no network."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ..figures import Evaluation
from ..gold import Sentence
from ..mistakes import Mistake
from ..scores import Figures
from ..suspects import KIND_MEANINGS, Suspect
from . import text
from .excerpts import mistake_excerpts, suspect_excerpts

MAX_OF_A_SORT = 500
MAX_MATRIX_LABELS = 30
MAX_SUSPECTS = 1000


def render_report(evaluation: Evaluation, *, model: str, data: str, other: str | None = None) -> str:
    """An evaluation's page. `model`, `other` and `data` are what it calls the two pipelines and the gold."""
    from .plots import reliability_plot, threshold_plot  # Importing matplotlib takes a second.

    figures, mistakes, changes = evaluation
    broke = {mistake.key for mistake in changes.broke}
    # The two kinds have a limit each, so that many old errors do not hide the few new ones.
    listed = _most_telling(mistakes, group=lambda mistake: (mistake.cell, mistake.key in broke))
    fixed = _most_telling(changes.fixed, group=lambda mistake: mistake.cell)
    return _render(
        "evaluation.html",
        labels=(figures["comparison"] or figures)["by_label"],
        figures=figures,
        model=model,
        data=data,
        other=other,
        matrix=_confusion_matrix(figures),
        reliability_plot=figures["calibration"] and reliability_plot(figures["calibration"]["bins"]),
        threshold_plot=figures["thresholds"] and threshold_plot(figures["thresholds"]["rows"]),
        listed=list(mistake_excerpts(listed)),
        fixed=list(mistake_excerpts(fixed)),
        broke=broke,
        max_of_a_sort=MAX_OF_A_SORT,
    )


def _most_telling(mistakes: list[Mistake], group: Callable[[Mistake], Hashable]) -> list[Mistake]:
    """The most confident first, and those with no score last, in the order of the data.

    Each `group` has a limit of its own, so that frequent mistakes do not crowd out rare ones.
    """
    counts: Counter[Hashable] = Counter()
    kept = []
    for mistake in sorted(mistakes, key=lambda m: 1 if m.score is None else -m.score):
        counts[group(mistake)] += 1
        if counts[group(mistake)] <= MAX_OF_A_SORT:
            kept.append(mistake)
    return kept


class _Matrix(NamedTuple):
    """`cells` maps (kind, gold label, predicted label) to a count, with None for any label or none."""

    labels: list[str]
    cells: Counter[tuple[str, str | None, str | None]]
    largest: int


def _confusion_matrix(figures: Figures) -> _Matrix:
    """Keeps the labels with the most errors, if there are too many to show."""
    cells: Counter[tuple[str, str | None, str | None]] = Counter()
    for row in figures["confusion"]:
        if row["kind"] == "wrong_boundary":
            cells[row["kind"], row["gold"], None] += row["count"]
            cells[row["kind"], None, row["predicted"]] += row["count"]
        else:
            cells[row["kind"], row["gold"], row["predicted"]] += row["count"]
    errors = Counter(
        {k: s["gold"] + s["predicted"] - 2 * s["correct"] for k, s in figures["by_label"].items()}
    )
    labels = sorted(label for label, _ in errors.most_common(MAX_MATRIX_LABELS))
    return _Matrix(labels, cells, max(cells.values(), default=1))


def render_audit(
    suspects: list[Suspect], sentences: list[Sentence], *, data: str, method: str, warnings: list[str]
) -> str:
    """An audit's page. `data` is what it calls the gold, and `method` says what was checked, and how."""
    shown = suspects[:MAX_SUSPECTS]
    counts = Counter(suspect.kind for suspect in shown)
    labels = {entity.label for each in shown for entity in (each.annotated, each.suggested) if entity}
    return _render(
        "audit.html",
        labels=sorted(labels),
        data=data,
        method=method,
        warnings=warnings,
        rows=list(suspect_excerpts(shown, sentences)),
        n_suspects=len(suspects),
        counts={kind: counts[kind] for kind in KIND_MEANINGS},
        meanings=KIND_MEANINGS,
    )


def _render(template: str, labels: Iterable[str], **values: object) -> str:
    """`labels` are those that the page's filters offer."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=text.percent, interval=text.interval, counted=text.counted)
    environment.filters["number"] = "{:,}".format
    # The filters refer to labels by number, so any string can be a label.
    label_ids = {None: ""} | {label: i for i, label in enumerate(labels)}
    environment.globals.update(label_ids=label_ids, wording=text)
    return environment.get_template(template).render(
        style=_asset("page.css"), script=_asset("filters.js"), **values
    )


def in_frame(page: str) -> str:
    """The page for a notebook, in a frame that keeps its style and script apart from the notebook's."""
    style = "width: 100%; height: 800px; border: 0"
    return f'<iframe title="Report" sandbox="allow-scripts" style="{style}" srcdoc="{escape(page)}"></iframe>'


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text(encoding="utf-8"))
