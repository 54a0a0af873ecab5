"""Gold data as Python callers give it: paths, Docs or Examples."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ..errors import InputError
from ..formats import read_docs
from ..formats.origins import Origin
from ..formats.splitting import cut_document, cut_points

Gold = str | Path | Doc | Iterable[str | Path | Doc | Example]


class GoldData(NamedTuple):
    """`origins` has the Docs that came from files, and `warnings` one for each path that needed repairs."""

    name: str
    docs: list[Doc]
    origins: dict[Doc, Origin]
    warnings: list[str]


def read_gold(data: Gold, nlp: Language, *, sentences: bool = False, format: str | None = None) -> GoldData:
    """With `sentences`, each Doc is one marked sentence."""
    name = str(data) if isinstance(data, str | os.PathLike) else "the gold data"
    gold = GoldData(name, [], {}, [])
    for item in [data] if isinstance(data, str | os.PathLike | Doc | Example) else data:
        if isinstance(item, Doc | Example):
            doc = item.reference if isinstance(item, Example) else item
            gold.docs.extend(cut_document(doc, cut_points(doc), strip=True) if sentences else [doc])
        elif isinstance(item, str | os.PathLike):
            docs, report = read_docs(Path(item), nlp, sentences=sentences, format=format)
            gold.docs.extend(docs)
            gold.origins.update(zip(docs, report.origins, strict=True))
            if report.repairs:
                gold.warnings.append(
                    f"Repairs and losses in reading the gold: {len(report.repairs):,}, which "
                    f"`ner-grammar convert --sentences` lists. The first: {report.repairs[0]}"
                )
        else:
            raise InputError(f"gold data is paths, Docs or Examples, and this has a {type(item).__name__}")
    return gold
