"""The HTML report: one page that needs no network."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..figures import Evaluation
from . import wording
from .confusion import confusion_matrix
from .excerpts import MAX_OF_A_SORT, excerpts
from .reliability import reliability_plot


def render_report(evaluation: Evaluation, *, model: str, data: str, other: str | None = None) -> str:
    """`model`, `data` and `other` are what the page calls the pipeline, the gold and the second pipeline."""
    figures = evaluation.figures
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=wording.percent, interval=wording.interval, counted=wording.counted)
    environment.filters["number"] = "{:,}".format
    # The filters refer to labels by number, so any string can be a label.
    environment.globals["label_ids"] = {None: ""} | {label: i for i, label in enumerate(figures["by_label"])}
    return environment.get_template("evaluation.html").render(
        figures=figures,
        model=model,
        data=data,
        other=other,
        wording=wording,
        matrix=confusion_matrix(figures),
        plot=figures["calibration"] and reliability_plot(figures["calibration"]["bins"]),
        excerpts=list(excerpts(evaluation.mistakes)),
        max_of_a_sort=MAX_OF_A_SORT,
        style=_asset("page.css"),
        script=_asset("filters.js"),
    )


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text(encoding="utf-8"))
