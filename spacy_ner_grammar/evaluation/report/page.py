"""The HTML report of an evaluation."""

from ..figures import Evaluation
from .confusion import confusion_matrix
from .excerpts import MAX_OF_A_SORT, excerpts, most_telling
from .plots import reliability_plot, threshold_plot
from .rendering import render_page


def render_report(evaluation: Evaluation, *, model: str, data: str, other: str | None = None) -> str:
    """`model`, `data` and `other` are what the page calls the pipeline, the gold and the second pipeline."""
    figures, mistakes, changes = evaluation
    broke = {mistake.key for mistake in changes.broke}
    # The two kinds have a limit each, so that many old errors do not hide the few new ones.
    listed = most_telling(mistakes, group=lambda mistake: (mistake.cell, mistake.key in broke))
    fixed = most_telling(changes.fixed, group=lambda mistake: mistake.cell)
    return render_page(
        "evaluation.html",
        labels=(figures["comparison"] or figures)["by_label"],
        figures=figures,
        model=model,
        data=data,
        other=other,
        matrix=confusion_matrix(figures),
        reliability_plot=figures["calibration"] and reliability_plot(figures["calibration"]["bins"]),
        threshold_plot=figures["thresholds"] and threshold_plot(figures["thresholds"]["rows"]),
        excerpts=excerpts(listed),
        fixed=excerpts(fixed),
        broke=broke,
        max_of_a_sort=MAX_OF_A_SORT,
    )
