"""Choosing the transformers and the amount of text for `train`, and estimating how long they take."""

import time
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import torch

from ..errors import InputError
from ..layers.transformer import has_fast_bfloat16
from ..training.config import (
    ENCODERS,
    MULTILINGUAL_ENCODER,
    SMALL_DATA_TOKENS,
    encoder_settings,
    encoder_shape,
)

# Smaller encoders for when time is short, the best first. On small data the last joins an ensemble.
_SMALLER = {"en": ["distilbert/distilroberta-base", "sentence-transformers/all-MiniLM-L6-v2"]}
_SMALLER_MULTILINGUAL = [
    "distilbert/distilbert-base-multilingual-cased",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]
_KEPT_LAYERS = 10
_WORDS_A_STEP = 430
_PIECES_A_WORD = 1.45
_LEAST_STEPS = 200
_MOST_WORDS = 1_000_000
LEAST_WORDS = 20_000
"""With less unlabelled text, a student has too little to learn from."""

# The small networks are not bound by arithmetic, so their costs are given as the GFLOP that take as long.
_SMALL_STEP, _STUDENT_WORD, _OVERHEAD = 5.0, 0.045, 3500.0
# Refitting every model, and exporting its first run too for the scores, multiplies the cost by this.
_WITH_REFIT = 1.35
# A processor with bfloat16 trains a transformer this many times as fast. It has VNNI too, for labelling.
_WITH_BFLOAT16 = 2.0


class Encoder(NamedTuple):
    """A transformer to fine-tune: its name, the layers that are kept and their width, and its steps."""

    name: str
    depth: int
    width: int
    n_frozen: int
    steps: int

    @property
    def layer_gflop(self) -> float:
        """The cost of one word in one layer, which has 12 × width² weights, on this processor."""
        gain = _WITH_BFLOAT16 if has_fast_bfloat16(torch.device("cpu")) else 1
        return 2 * 12 * self.width**2 * _PIECES_A_WORD / 1e9 / gain

    @property
    def training_gflop(self) -> float:
        """A layer that trains costs three times as much as one that is frozen."""
        layers = 3 * self.depth - 2 * self.n_frozen
        return self.steps * (_SMALL_STEP + _WORDS_A_STEP * layers * self.layer_gflop)


class Plan(NamedTuple):
    """What `train` will do beside the small model. `notes` say why it is less than was asked for."""

    encoders: list[Encoder]
    n_words: int
    """The words of unlabelled text to distil on, or 0 for no student."""
    minutes: float
    notes: list[str]

    def __str__(self) -> str:
        steps = ["train the small model", *(f"fine-tune {encoder.name}" for encoder in self.encoders)]
        if self.n_words:
            steps += [f"label {self.n_words:,} words with them", "distil a student"]
        lines = [f"The plan: {', '.join(steps)}, and export. That takes about {ceil(self.minutes)} minutes."]
        return "\n".join([*self.notes, *lines])


def gflop_a_minute() -> float:
    """How fast this processor multiplies a transformer's matrices, on all of PyTorch's threads."""
    words, weights = torch.ones(512, 768), torch.ones(768, 3072)
    seconds = []
    for _ in range(6):
        started = time.process_time()
        words @ weights
        seconds.append((time.process_time() - started) / torch.get_num_threads())
    # A whole layer reaches about three quarters of the rate of its products.
    return 0.75 * 60 * 2 * words.numel() * weights.shape[1] / 1e9 / max(min(seconds), 1e-4)


def _steps(n_gold_words: int) -> int:
    """Six epochs of a small corpus and two of a large one, but never so few steps that it cannot learn."""
    epoch = n_gold_words / _WORDS_A_STEP
    return ceil(max(_LEAST_STEPS, min(6 * epoch, max(900, 2 * epoch))))


def _encoder(name: str, steps: int, *, is_default: bool) -> Encoder:
    depth, width = encoder_shape(name)
    n_frozen = int(encoder_settings(depth, width)["frozen_layers"])
    return Encoder(name, min(depth, _KEPT_LAYERS) if is_default else depth, width, n_frozen, steps)


def _available(lang: str, own: str | None, steps: int, notes: list[str]) -> list[Encoder]:
    """The user's encoder, or those of the language's that can be had, from the best to the cheapest."""
    if own:
        return [_encoder(own, steps, is_default=False)]
    names = [ENCODERS.get(lang, MULTILINGUAL_ENCODER), *_SMALLER.get(lang, _SMALLER_MULTILINGUAL)]
    encoders = []
    for name in names:
        try:
            encoders.append(_encoder(name, steps, is_default=True))
        except InputError:
            notes.append(f"{name} cannot be downloaded, so it is left out.")
    return encoders


def _choices(encoders: list[Encoder], *, in_pairs: bool) -> Iterator[list[Encoder]]:
    """The ensembles to try, from the best to the cheapest."""
    for encoder in encoders:
        if in_pairs and encoder != encoders[-1]:
            yield [encoder, encoders[-1]]
        yield [encoder]


def make_plan(
    lang: str,
    n_gold_words: int,
    n_text_words: int,
    *,
    encoder: str | None,
    minutes: float | None,
    transformers: bool,
) -> Plan:
    """The best plan that fits in `minutes`. Less text is tried before a smaller encoder.

    n_text_words: the unlabelled words that a student could learn from, or 0 for no student.
    encoder: the user's own choice of transformer.
    transformers: whether any is wanted.
    """
    notes: list[str] = []
    speed, wanted = gflop_a_minute(), min(n_text_words, _MOST_WORDS)
    small = 2 * _OVERHEAD + _SMALL_STEP * max(300, 15 * n_gold_words / _WORDS_A_STEP)
    if not transformers:
        return Plan([], 0, small / speed, notes)
    encoders = _available(lang, encoder, _steps(n_gold_words), notes)
    # A second transformer and a refit pay on small data, but not through a student.
    is_ensemble = n_gold_words < SMALL_DATA_TOKENS and not wanted
    for chosen in _choices(encoders, in_pairs=is_ensemble):
        fixed = small + sum(2 * _OVERHEAD + each.training_gflop for each in chosen) + bool(wanted) * _OVERHEAD
        if is_ensemble:
            fixed *= _WITH_REFIT
        # Labelling is in 8-bit integers, which are about twice as fast.
        per_word = _STUDENT_WORD + sum(each.depth * each.layer_gflop / 2 for each in chosen)
        n_words = wanted if minutes is None else min(wanted, int((minutes * speed - fixed) / per_word))
        # A student of a weaker teacher on much text beats that of a stronger one on very little.
        least = min(wanted, LEAST_WORDS if chosen == encoders[-1:] else 10 * LEAST_WORDS)
        if n_words >= least:
            return Plan(chosen, n_words, (fixed + n_words * per_word) / speed, notes)
    reason = (
        f"{minutes:g} minutes are too few for any transformer" if encoders else "No transformer can be had"
    )
    return Plan([], 0, small / speed, [*notes, f"{reason}, so the result is the small model."])
