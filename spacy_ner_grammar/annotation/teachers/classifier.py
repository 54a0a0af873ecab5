"""A Hugging Face token classifier as a teacher: from its tags for word pieces to candidate spans.

Its tags can be read without PyTorch or spaCy, so those are imported only when a model is loaded.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...errors import InputError
from ...formats.passages import Extent, word_extents

if TYPE_CHECKING:
    from ...runtime.candidates import Candidates

BEGIN, INSIDE, END, SINGLE = range(4)
_ROLES = {"B": BEGIN, "I": INSIDE, "M": INSIDE, "E": END, "L": END, "S": SINGLE, "U": SINGLE}
# B-PER, PER-B, and a bare B.
_SCHEMES = [
    re.compile(r"(?P<role>[BIMELSU])[-_](?P<label>.+)", re.IGNORECASE),
    re.compile(r"(?P<label>.+)[-_](?P<role>[BIMELSU])", re.IGNORECASE),
    re.compile(r"(?P<role>[BIMELSU])(?P<label>)", re.IGNORECASE),
]
_DEFAULT_LABEL = "ENTITY"
# The tag for words outside any entity is the first of these that a model has.
_OUTSIDE = [re.compile(name, re.IGNORECASE) for name in ("([BI][-_])?O", "0", "OUT(SIDE)?", "NONE", "OTHER")]
# Tags that some models were given for padding, special tokens and the later pieces of a word.
_FILLER = re.compile(r"\[\w+\]|<\w+>|PAD|X")
_UNNAMED = re.compile(r"(LABEL_)?\d+")
# Thai, Lao, Burmese and Khmer have no spaces between words, so there each piece is tagged by itself.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
_LONGEST_WINDOW = 512
_BATCH_WINDOWS = 8


class Tag(NamedTuple):
    """A label, and the word's place in its entity: BEGIN, INSIDE, END or SINGLE."""

    label: str
    role: int


def read_tags(folder: Path) -> dict[int, Tag]:
    """The tags that mark entities, by their number among the classifier's outputs."""
    path = folder / "config.json"
    try:
        config = json.loads(path.read_bytes())
        names = {int(number): str(name).strip() for number, name in config.get("id2label", {}).items()}
    except (ValueError, AttributeError) as error:
        raise InputError(f"not the config of a Hugging Face model: {error}", path) from error
    if not any("TokenClassification" in name for name in config.get("architectures") or ()):
        raise InputError(f"it is {config.get('architectures')}, with no layer that tags tokens", folder)

    outside = next((name for name in _OUTSIDE if any(map(name.fullmatch, names.values()))), None)
    marking = {n: name for n, name in names.items() if outside and not outside.fullmatch(name)}
    if not marking or any(map(_UNNAMED.fullmatch, marking.values())):
        shown = ", ".join(list(names.values())[:10]) or "LABEL_0, LABEL_1"
        raise InputError(
            f"the tags ({shown}) do not say which words are in an entity. "
            "Name them in `id2label`, as in O, B-PER and I-PER.",
            path,
        )
    for scheme in _SCHEMES:
        matches = {n: match for n, name in marking.items() if (match := scheme.fullmatch(name))}
        # Among plain labels, one such as E-MAIL only looks as if it had a role.
        if len(matches) == len(marking) or any(match["role"].upper() == "B" for match in matches.values()):
            tags = {n: Tag(name, INSIDE) for n, name in marking.items() if not _FILLER.fullmatch(name)}
            return tags | {
                n: Tag(match["label"] or _DEFAULT_LABEL, _ROLES[match["role"].upper()])
                for n, match in matches.items()
            }
    return {n: Tag(name, INSIDE) for n, name in marking.items()}


def span_probabilities(tags: np.ndarray, floor: float) -> Iterator[tuple[int, int, float]]:
    """The first word, last word and probability of one label's spans, if each word's tag is drawn alone.

    `tags` is (n_words, 4): begin, inside, end and single. As in CoNLL, a span may open with inside.
    """
    begin, inside, end, single = tags.T
    none_open = 1 - np.append(0, (begin + inside)[:-1])
    none_follows = 1 - np.append((inside + end)[1:], 0)
    for first in np.flatnonzero(tags.sum(axis=1) >= floor).tolist():
        still_open = begin[first] + inside[first] * none_open[first]
        closed = single[first] + end[first] * none_open[first]
        for last in range(first, len(tags)):
            probability = closed + still_open * none_follows[last]
            if probability >= floor:
                yield first, last, min(float(probability), 1.0)
            if still_open < floor or last + 1 == len(tags):
                break
            closed, still_open = still_open * end[last + 1], still_open * inside[last + 1]


class _Pieces(NamedTuple):
    """A text's word pieces, and for each word, its place in the text and the index of its first piece."""

    ids: list[int]
    words: list[Extent]
    firsts: list[int]


class TokenClassifier:
    """Gives candidates for texts. A word takes the tag of its first piece, as such models are trained.

    A long text is read in overlapping windows. Words are cut into pieces one by one, so that a tokenizer
    that gives no offsets serves as well as one that does.
    """

    def __init__(self, folder: Path, gpu_id: int) -> None:
        tags = read_tags(folder)

        import torch
        from transformers import AutoModelForTokenClassification, AutoTokenizer

        try:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
            self._model = AutoModelForTokenClassification.from_pretrained(folder, dtype=torch.float32)
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"not a token classifier that can be loaded: {error}", folder) from error
        self._model.to(f"cuda:{gpu_id}" if gpu_id >= 0 else "cpu").eval()
        config = self._model.config

        framed = self._tokenizer("a", return_special_tokens_mask=True)
        ordinary = np.flatnonzero(np.logical_not(framed["special_tokens_mask"]))
        self._opening, self._closing = (
            framed["input_ids"][: ordinary[0]],
            framed["input_ids"][ordinary[-1] + 1 :],
        )
        # RoBERTa's positions start at 2.
        positions = getattr(config, "max_position_embeddings", _LONGEST_WINDOW) - 2
        longest = min(self._tokenizer.model_max_length, positions, _LONGEST_WINDOW)
        self._window = longest - len(self._opening) - len(self._closing)

        self.labels = sorted({tag.label for tag in tags.values()})
        # For each label, a matrix (n_tags, 4) from the probabilities of tags to those of roles.
        self._roles = {label: np.zeros((config.num_labels, 4)) for label in self.labels}
        for number, tag in tags.items():
            self._roles[tag.label][number, tag.role] = 1

    def __call__(self, texts: list[str], floor: float) -> list["Candidates"]:
        """Each text's spans whose probability reaches the floor."""
        from ...runtime.entities import Entity

        pieces = [self._cut(text) for text in texts]
        return [
            {
                Entity(((words[first][0], words[last][1]),), label): probability
                for label, roles in self._roles.items()
                for first, last, probability in span_probabilities(tags[firsts] @ roles, floor)
            }
            for (_, words, firsts), tags in zip(pieces, self._tag([each.ids for each in pieces]), strict=True)
        ]

    def _cut(self, text: str) -> _Pieces:
        pieces, extents = _Pieces([], [], []), word_extents(text)
        if not extents:
            return pieces
        # A soft hyphen is only a place where a line may break, so the model is not shown it.
        words = [[text[start:end].replace("\xad", "")] for start, end in extents]
        has_offsets = self._tokenizer.is_fast and bool(_UNSPACED.search(text))
        encoded = self._tokenizer(
            words,
            is_split_into_words=True,
            add_special_tokens=False,
            return_offsets_mapping=has_offsets,
            verbose=False,
        )
        for i, ((start, end), ids) in enumerate(zip(extents, encoded["input_ids"], strict=True)):
            if not ids:
                continue
            firsts = {start: 0}
            if has_offsets and _UNSPACED.search(text, start, end):
                for piece, (offset, _) in enumerate(encoded["offset_mapping"][i]):
                    if start + offset < end and not unicodedata.category(text[start + offset]).startswith(
                        "M"
                    ):
                        firsts.setdefault(start + offset, piece)
            pieces.words.extend(pairwise([*firsts, end]))
            pieces.firsts.extend(len(pieces.ids) + piece for piece in firsts.values())
            pieces.ids.extend(ids)
        return pieces

    def _tag(self, texts: list[list[int]]) -> list[np.ndarray]:
        """Each text's tag probabilities (n_pieces, n_tags). Windows overlap, and each keeps its half."""
        margin = self._window // 8
        windows = [
            (text, start, ids[start : start + self._window])
            for text, ids in enumerate(texts)
            for start in range(0, max(len(ids) - 2 * margin, bool(ids)), self._window - 2 * margin)
        ]
        tags = [np.zeros((len(ids), self._model.config.num_labels)) for ids in texts]
        # Windows of like length share a batch.
        windows.sort(key=lambda window: len(window[2]))
        for first in range(0, len(windows), _BATCH_WINDOWS):
            batch = windows[first : first + _BATCH_WINDOWS]
            for (text, start, ids), found in zip(batch, self._run([ids for *_, ids in batch]), strict=True):
                is_last = start + len(ids) == len(texts[text])
                low, high = margin if start else 0, len(ids) if is_last else len(ids) - margin
                tags[text][start + low : start + high] = found[low:high]
        return tags

    def _run(self, windows: list[list[int]]) -> np.ndarray:
        """The tag probabilities (n_windows, n_pieces, n_tags), from each window's first ordinary piece."""
        import torch

        from ...layers.transformer import has_fast_bfloat16

        framed = {"input_ids": [self._opening + ids + self._closing for ids in windows]}
        inputs = self._tokenizer.pad(framed, padding_side="right", return_tensors="pt")
        device = self._model.device
        half_precision = torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))
        with torch.inference_mode(), half_precision:
            logits = self._model(**inputs.to(device)).logits.float()
        return logits[:, len(self._opening) :].softmax(-1).cpu().numpy()
