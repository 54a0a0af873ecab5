"""A Hugging Face token classifier, read in overlapping windows so that no text is cut off."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from spacy.util import minibatch
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer

from ...errors import InputError
from ...formats.texts.passages import word_extents
from ...layers.transformer import has_fast_bfloat16
from ...runtime.candidates import Candidates
from ...runtime.entities import Entity

_TAG = re.compile(r"(?:([BIESLUM])[-_])?(.+)")
# The tags of every scheme as one of four: begin, inside, end and single. A bare label is inside.
_ROLES = {"B": 0, "I": 1, "M": 1, None: 1, "E": 2, "L": 2, "S": 3, "U": 3}
_LONGEST_WINDOW = 512
_BATCH_WINDOWS = 8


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


class TokenClassifier:
    """Gives candidates for texts. A word takes the tag of its first piece, as such models are trained."""

    def __init__(self, folder: Path, gpu_id: int) -> None:
        try:
            config = AutoConfig.from_pretrained(folder)
            if not any("TokenClassification" in name for name in config.architectures or ()):
                raise ValueError(f"it is {config.architectures}, with no layer that tags tokens")
            self._tokenizer = AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
            self._model = AutoModelForTokenClassification.from_pretrained(folder, dtype=torch.float32)
        except (OSError, ValueError) as error:
            raise InputError(f"not a token classifier that can be loaded: {error}", folder) from error
        self._model.to(f"cuda:{gpu_id}" if gpu_id >= 0 else "cpu").eval()
        # RoBERTa's positions start at 2.
        positions = getattr(config, "max_position_embeddings", _LONGEST_WINDOW) - 2
        self._window = min(self._tokenizer.model_max_length, positions, _LONGEST_WINDOW)
        self._roles: dict[str, np.ndarray] = {}
        for index, tag in config.id2label.items():
            match = _TAG.fullmatch(tag)
            if match and tag != "O":
                roles = self._roles.setdefault(match[2], np.zeros((config.num_labels, 4)))
                roles[index, _ROLES[match[1]]] = 1
        self.labels = sorted(self._roles)

    def __call__(self, texts: list[str], floor: float) -> list[Candidates]:
        extents = [word_extents(text) for text in texts]
        words = [
            [text[start:end] for start, end in found] for text, found in zip(texts, extents, strict=True)
        ]
        results = []
        for places, tags in zip(extents, self._tag(words), strict=True):
            results.append(
                {
                    Entity(((places[first][0], places[last][1]),), label): probability
                    for label, roles in self._roles.items()
                    for first, last, probability in span_probabilities(tags @ roles, floor)
                }
            )
        return results

    def _tag(self, texts: list[list[str]]) -> list[np.ndarray]:
        """Each word's tag probabilities, from the window in which it is furthest from an edge."""
        tags = [np.zeros((len(words), self._model.config.num_labels)) for words in texts]
        margins = [np.full(len(words), -1) for words in texts]
        filled = [i for i, words in enumerate(texts) if words]
        if not filled:
            return tags
        windows = self._tokenizer(
            [texts[i] for i in filled],
            is_split_into_words=True,
            truncation=True,
            max_length=self._window,
            stride=self._window // 4,
            return_overflowing_tokens=True,
        )
        for window, probabilities in self._run(windows["input_ids"]):
            text = filled[windows["overflow_to_sample_mapping"][window]]
            word_ids = windows.word_ids(window)
            for piece, word in enumerate(word_ids):
                margin = min(piece, len(word_ids) - piece)
                is_first_piece = word is not None and (piece == 0 or word_ids[piece - 1] != word)
                if is_first_piece and margin > margins[text][word]:
                    tags[text][word], margins[text][word] = probabilities[piece], margin
        return tags

    def _run(self, windows: list[list[int]]) -> Iterator[tuple[int, np.ndarray]]:
        """Each window's number and its pieces' tag probabilities. Windows of like length share a batch."""
        by_length = sorted(range(len(windows)), key=lambda i: len(windows[i]))
        for batch in minibatch(by_length, _BATCH_WINDOWS):
            pieces = {"input_ids": [windows[i] for i in batch]}
            inputs = self._tokenizer.pad(pieces, padding_side="right", return_tensors="pt")
            device = self._model.device
            half_precision = torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))
            with torch.inference_mode(), half_precision:
                logits = self._model(**inputs.to(device)).logits.float()
            yield from zip(batch, logits.softmax(-1).cpu().numpy(), strict=True)
