"""Cutting a multilingual transformer's vocabulary down to the scripts that one language is written in.

The table of word pieces is two thirds of XLM-R, and about half of it is in other scripts than Latin. Text in
the scripts that stay is cut into the same pieces as before. Any other is read a letter at a time.
"""

import json
import unicodedata
from collections.abc import Iterable
from functools import cache


@cache
def _script(letter: str) -> str:
    # Chinese, Japanese and Korean each mix several scripts, which are all wide.
    is_wide = unicodedata.east_asian_width(letter) == "W"
    return "WIDE" if is_wide else unicodedata.name(letter, "").partition(" ")[0]


def _is_foreign(piece: str, scripts: set[str]) -> bool:
    """Whether it has several letters, and none in these scripts."""
    found = [_script(character) for character in piece if character.isalpha()]
    return len(found) > 1 and scripts.isdisjoint(found)


def cut_vocabulary(tokenizer: str, words: Iterable[str], *, padding_id: int) -> tuple[str, list[int] | None]:
    """A tokenizer with only the pieces that the words' scripts and Latin need, and each piece's old id.

    `tokenizer` is JSON for the `tokenizers` library. It comes back unchanged, with no ids, if there are no
    words or it is not a Unigram tokenizer, as XLM-R's is.
    """
    from tokenizers import Tokenizer

    saved, scripts = json.loads(tokenizer), {_script(letter) for letter in "".join(words) if letter.isalpha()}
    if saved["model"].get("type") != "Unigram" or not scripts:
        return tokenizer, None
    scripts.add("LATIN")
    pieces, added = saved["model"]["vocab"], saved["added_tokens"]
    # Other settings name these pieces by id, so none up to the last of them may move.
    last_fixed = max(padding_id, saved["model"]["unk_id"] or 0, *Tokenizer.from_str(tokenizer).encode("").ids)
    added_ids = {token["id"] for token in added}
    kept = [
        old
        for old, (piece, _) in enumerate(pieces)
        if old <= last_fixed or old in added_ids or not _is_foreign(piece, scripts)
    ]
    saved["model"]["vocab"] = [pieces[old] for old in kept]
    kept += sorted(old for old in added_ids if old >= len(pieces))
    for token in added:
        token["id"] = kept.index(token["id"])
    return json.dumps(saved, ensure_ascii=False), kept
