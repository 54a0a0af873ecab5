"""A model's features as JSON, and back. Their tables are stored apart."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ...errors import InputError
from ..features.chinese import ChineseFeatures, ChineseSettings, MatchFeatures
from ..features.grammar import GrammarFeatures, SubtreeFeatures
from ..features.reader import ContextFeatures, FeatureReader
from ..features.words import WordFeatures, WordSettings
from ..windows import Windowing


def describe_features(reader: FeatureReader) -> dict[str, Any]:
    """What `restore_features` needs beside the tables."""
    described: dict[str, Any] = {"windowing": asdict(reader.windowing), "reads_words": reader.reads_words}
    for part in filter(None, (reader.own, reader.context)):
        if type(part) is WordFeatures:
            described |= {"words": asdict(part.settings), "sizes": part.sizes}
        elif type(part) is ChineseFeatures:
            described["chinese"] = asdict(part.settings)
        elif type(part) is GrammarFeatures:
            described["grammar"] = part.required
        elif type(part) is SubtreeFeatures:
            described["subtrees"] = True
        elif type(part) is MatchFeatures:
            described["matches"] = True
        else:
            raise InputError(f"a model that reads {type(part).__name__} cannot be exported")
    return described


def restore_features(described: dict[str, Any], tables: dict[str, np.ndarray]) -> FeatureReader:
    """The reader that `describe_features` was given."""
    own: WordFeatures | ChineseFeatures
    context: ContextFeatures | None = None
    if "chinese" in described:
        own = ChineseFeatures(ChineseSettings(**described["chinese"]), tables)
        if "matches" in described and own.lexicon:
            context = MatchFeatures(own.lexicon)
    else:
        own = WordFeatures(WordSettings(**described["words"]), described["sizes"], tables)
        if "grammar" in described:
            context = GrammarFeatures(described["grammar"])
        elif "subtrees" in described:
            context = SubtreeFeatures()
    return FeatureReader(Windowing(**described["windowing"]), own, context, described["reads_words"])
