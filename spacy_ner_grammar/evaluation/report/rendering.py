"""What the pages of `evaluate` and `audit` share: the templates, the style and the filters' script."""

from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from . import wording


def render_page(template: str, labels: Iterable[str], **values: Any) -> str:
    """One page that needs no network. `labels` are those that its filters offer."""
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
    label_ids = {None: ""} | {label: i for i, label in enumerate(labels)}
    environment.globals.update(label_ids=label_ids, wording=wording)
    return environment.get_template(template).render(
        style=_asset("page.css"), script=_asset("filters.js"), **values
    )


def in_frame(page: str) -> str:
    """The page for a notebook, in a frame that keeps its style and script apart from the notebook's."""
    style = "width: 100%; height: 800px; border: 0"
    return f'<iframe title="Report" sandbox="allow-scripts" style="{style}" srcdoc="{escape(page)}"></iframe>'


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text(encoding="utf-8"))
