"""GLiNER as a teacher: a local model that finds entities from the names of their labels alone."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import InputError
from ...formats.label_files import GlinerFile
from ...formats.passages import cut_passages

if TYPE_CHECKING:
    from ...runtime.candidates import Candidates


class Gliner:
    """Gives candidates for texts. It reads them in passages, since GLiNER drops the end of a long text."""

    def __init__(self, file: GlinerFile, path: Path, gpu_id: int) -> None:
        try:
            from gliner import GLiNER
        except ImportError:
            message = 'GLiNER needs the gliner extra: `pip install ".[gliner]"` in the project\'s folder'
            raise InputError(message, path) from None
        device = f"cuda:{gpu_id}" if gpu_id >= 0 else "cpu"
        try:
            self._model = GLiNER.from_pretrained(file.gliner, map_location=device)
        except (OSError, ValueError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{file.gliner} is no GLiNER model that can be loaded: {reason}", path
            ) from error
        self._labels = {description: label for label, description in file.labels.items()}

    def __call__(self, texts: list[str], floor: float) -> list["Candidates"]:
        """Each text's spans whose probability reaches the floor. None overlaps a likelier one."""
        from ...runtime.entities import Entity

        places = [(i, start, end) for i, text in enumerate(texts) for start, end in cut_passages(text)]
        passages = [texts[i][start:end] for i, start, end in places]
        answers = self._model.inference(passages, list(self._labels), threshold=floor) if passages else []
        found: list[Candidates] = [{} for _ in texts]
        for (i, start, _), spans in zip(places, answers, strict=True):
            for span in spans:
                fragment = start + span["start"], start + span["end"]
                found[i][Entity((fragment,), self._labels[span["label"]])] = float(span["score"])
        return found
