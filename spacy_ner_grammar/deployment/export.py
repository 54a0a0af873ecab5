"""`export`, which the command of that name calls too."""

from dataclasses import dataclass
from pathlib import Path

from spacy.language import Language

from ..errors import InputError, check_choice
from ..evaluation.sources import Gold, read_gold
from ..files import check_pipeline_output, locked_folder, replacing_folder
from ..pipeline.loading import dev_beside, find_pipeline, load_pipeline
from .assembly import export_pipeline
from .card import trained_on
from .check import Check, Checker
from .wheel import build_exported_wheel

PRECISIONS = "auto", "int8", "float"
# In points of F1: where "auto" turns from int8 to float, and where any export is refused.
_MOST_INT8_LOSS = 0.2
_MOST_LOSS = 0.5
# Rounding turns a close call or two either way, which on a small split is more than _MOST_INT8_LOSS.
_CHANCE_ENTITIES = 2


@dataclass(frozen=True)
class ExportResult:
    """`check` is None if there was no data to check on. `print` gives a summary."""

    path: Path
    precision: str
    check: Check | None
    wheel: Path | None
    warnings: list[str]

    def load(self) -> Language:
        """The exported pipeline."""
        return load_pipeline(self.path)

    def __str__(self) -> str:
        lines = [f"Warning: {warning}" for warning in self.warnings]
        if self.check:
            lines += [
                f"F1: {100 * self.check.trained_f1:.2f} trained, {100 * self.check.f1:.2f} exported.",
                f"Agreement: {100 * self.check.agreement:.2f}% of the entities.",
                f"Speed-up: {self.check.speed_up:.1f}×, in CPU time on sentences that both have seen.",
            ]
        lines.append(f"Wrote {self.path} ({self.precision})")
        return "\n".join([*lines, f"Wrote {self.wheel}"] if self.wheel else lines)


def _check_output(output: Path, source: Path | None, wheel: Path | None, *, overwrite: bool) -> None:
    check_pipeline_output(output, [source] if source else [], overwrite=overwrite)
    if wheel and wheel.resolve().is_relative_to(output.resolve()):
        raise InputError("the wheel cannot go inside the pipeline that it holds: name another folder", wheel)
    if wheel and wheel.is_file():
        raise InputError("this is a file, and a folder is needed", wheel)


def int8_tolerance(n_entities: int) -> float:
    """The points of F1 that "auto" lets int8 lose on data with this many entities."""
    return min(max(_MOST_INT8_LOSS, 100 * _CHANCE_ENTITIES / n_entities), _MOST_LOSS)


def _export_checked(
    nlp: Language, precision: str, checker: Checker | None, warnings: list[str]
) -> tuple[Language, str, Check | None]:
    """The exported pipeline, the precision that it got, and its check."""
    exported = export_pipeline(nlp, int8=precision != "float")
    check = checker(exported) if checker else None
    if checker and check and precision == "auto" and check.loss > int8_tolerance(checker.n_entities):
        warnings.append(f"int8 lost {check.loss:.2f} F1, so the export is in floats, which are slower.")
        return _export_checked(nlp, "float", checker, warnings)
    if check and check.loss > _MOST_LOSS:
        advice = " Try --precision float." if precision == "int8" else ""
        raise InputError(
            f"nothing was written: F1 falls from {100 * check.trained_f1:.2f} to {100 * check.f1:.2f}, "
            f"by more than {_MOST_LOSS}.{advice}"
        )
    return exported, "float" if precision == "float" else "int8", check


def export(
    model: Language | str | Path,
    output: str | Path,
    *,
    wheel: str | Path | None = None,
    name: str | None = None,
    check: Gold | bool = True,
    precision: str = "auto",
    overwrite: bool = False,
) -> ExportResult:
    """Write a pipeline that gives the same entities faster, on ONNX Runtime and with no PyTorch.

    model: a trained pipeline, or its name or folder.
    output: the folder to write, which `spacy.load` opens.
    wheel: a folder to write a wheel to, which needs neither PyTorch nor this package.
    name: the exported pipeline's name. Its wheel loads as LANG_NAME.
    check: gold data on which to compare the two pipelines; True for the dev split beside the model, or False.
    precision: "int8", "float", or "auto" for int8 unless the check shows a loss (docs/export.md).
    overwrite: whether to replace a pipeline in `output`.
    """
    check_choice("precision", precision, PRECISIONS)
    output, wheels = Path(output), None if wheel is None else Path(wheel)
    source = model.path if isinstance(model, Language) else find_pipeline(model)
    _check_output(output, source, wheels, overwrite=overwrite)
    nlp = model if isinstance(model, Language) else load_pipeline(model)
    warnings: list[str] = []
    data = None if isinstance(check, bool) else check
    if check is True and source:
        data = dev_beside(source.resolve())
    if data is None and check is True:
        warnings.append("the export is unchecked: there is no dev split beside the model. Give --check DATA.")
    gold = None if data is None else read_gold(data, nlp, sentences=True)
    checker = None if gold is None else Checker(nlp, gold.docs, trained_on(nlp))

    with locked_folder(output):
        exported, precision, checked = _export_checked(nlp, precision, checker, warnings)
        exported.meta["name"] = name or exported.meta["name"]
        exported.meta["export"] = {
            "precision": precision,
            "given": trained_on(nlp),
            "data": gold and Path(gold.name).stem,
            "check": checked and checked._asdict(),
        }
        with replacing_folder(output) as folder:
            exported.to_disk(folder)
    version = "1.0.0" if exported.meta["version"] == "0.0.0" else exported.meta["version"]
    built = None if wheels is None else build_exported_wheel(exported, output, wheels, version)
    return ExportResult(output, precision, checked, built, warnings)
