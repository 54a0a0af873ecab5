"""The small corpora: six that a user brings, and two samples that are drawn from public corpora."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import spacy
import srsly
from spacy.tokens import Doc

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.files import replacing_folder
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.runtime.entities import GOLD_KEY

from .assets import get_asset, local_corpora
from .corpora import CORPORA

_N_SAMPLED_SENTENCES = 500
_SAMPLES = {"dane-500": CORPORA["dane"], "genia-500": CORPORA["genia"]}
SMALL_CORPORA = "fashion", "food", "tweets", "science", "maintenance", "recipes", *_SAMPLES


class NoDownload(InputError):
    """A corpus that only the user can bring is missing."""


def small_lang(name: str) -> str:
    """A small corpus's language."""
    return _SAMPLES[name].lang if name in _SAMPLES else "en"


def _row(doc: Doc) -> dict[str, Any]:
    spans = [
        {"start": each.start_char, "end": each.end_char, "label": each.label_} for each in doc.spans[GOLD_KEY]
    ]
    return {"text": doc.text, "spans": spans}


def _sample(name: str) -> Path:
    """A folder with a sample of a corpus's training sentences as gold, and the others as unlabelled text."""
    corpus = _SAMPLES[name]

    def rows(split: str) -> list[dict[str, Any]]:
        file = get_asset(str(corpus.files).format(split))
        return list(map(_row, read_docs(file, spacy.blank(corpus.lang), sentences=True)[0]))

    path = Path("corpus", "small", name)
    if not path.exists():
        sentences = rows("train")
        random.Random(0).shuffle(sentences)
        gold, others = sentences[:_N_SAMPLED_SENTENCES], sentences[_N_SAMPLED_SENTENCES:]
        with replacing_folder(path) as folder:
            folder.mkdir()
            srsly.write_jsonl(folder / "train.jsonl", gold)
            srsly.write_jsonl(folder / "unlabelled.jsonl", ({"text": row["text"]} for row in others))
            for split in "dev", "test":
                srsly.write_jsonl(folder / f"{split}.jsonl", rows(split))
    return path


def small_folder(name: str, splits: Sequence[str] = ("train", "test")) -> Path:
    """The folder that holds SPLIT.jsonl for each of the splits, and any unlabelled text."""
    if name in _SAMPLES:
        return _sample(name)
    local = local_corpora()
    if not local or not all((local / "small" / name / f"{x}.jsonl").is_file() for x in splits):
        raise NoDownload(
            f"the small corpora have no download. Set NER_GRAMMAR_CORPORA (now {local or 'unset'}) to a "
            f"folder that holds small/{name}/{'.jsonl and '.join(splits)}.jsonl: see docs/workflows.md"
        )
    return local / "small" / name
