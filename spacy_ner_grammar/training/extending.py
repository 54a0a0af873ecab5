"""`train --from` a pipeline that has no component of ours: adding one, with new labels, beside the old.

The new component trains as it would alone, on the pipeline's vectors and tokens, and the old ones do not
change. Where its entity overlaps an old one, its `replace_threshold` decides, which is fitted on dev.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from thinc.api import Config

from ..models.table import MODELS
from ..pipeline.calibrating import USUAL_REPLACE_THRESHOLD
from ..runtime.entities import GOLD_KEY, extending_component, output_key, read_entities
from ..runtime.gold import Gold
from ..runtime.scoring import Counts
from .base import base_config
from .config import keep_components
from .options import TrainingOptions
from .splits import count_labels


def lacks_our_components(pipeline: Path) -> bool:
    """Whether the pipeline has no component of ours, not even a disabled one, as a cascade has."""
    factories = {block["factory"] for block in base_config(pipeline)["components"].values()}
    return factories.isdisjoint(model.factory for model in MODELS.values())


def fit_options(options: TrainingOptions, pipeline: Path) -> TrainingOptions:
    """The options of a component that can join any pipeline: it reads no grammar, and sets `doc.ents`."""
    blocks, name = base_config(pipeline)["components"].values(), options.component
    settings: dict[str, object] = {"replace_threshold": USUAL_REPLACE_THRESHOLD}
    if not options.description.flat:
        is_taken = any(block.get("spans_key") == GOLD_KEY for block in blocks)
        settings |= {"set_ents": True, "spans_key": name if is_taken else GOLD_KEY}
    overrides = {f"components.{name}.{key}": value for key, value in settings.items()}
    grammar = "none" if options.description.reads_grammar else None
    return replace(options, grammar=grammar, overrides={**overrides, **options.overrides})


def join_pipeline(config: Config, pipeline: Path, name: str) -> None:
    """Put the config's component `name` at the end of the pipeline, but before any merging of tokens."""
    old = base_config(pipeline)
    names = old["nlp"]["pipeline"]
    place = len(names)
    while place and old["components"][names[place - 1]]["factory"].startswith("merge_"):
        place -= 1
    keep_components(config, pipeline, [*names[:place], name, *names[place:]], name, is_extending=True)


@dataclass
class Changes:
    """What an added component changes in a pipeline's entities, on gold Docs."""

    before: dict[str, Counts] = field(default_factory=dict)
    """For each label of the gold, the counts of the pipeline without it."""
    after: dict[str, Counts] = field(default_factory=dict)
    old: Counter[str] = field(default_factory=Counter)
    """By label, the entities of the pipeline without it that overlap no gold one."""
    kept: Counter[str] = field(default_factory=Counter)
    """Those of `old` that the pipeline still finds with it."""
    replaced: Counter[str] = field(default_factory=Counter)
    """By label, the old entities that overlap a gold one and have given way."""

    def __str__(self) -> str:
        lines = []
        for label, counts in self.after.items():
            before = self.before[label]
            was = f", where the old components alone had {100 * before.f1:.1f}" * bool(before.predicted)
            lines.append(f"{label}: F1 {100 * counts.f1:.1f}{was}.")
        if self.old:
            lines.append(
                f"Of the {self.old.total():,} old entities that overlap no gold one, {self.kept.total():,} "
                f"are kept ({self.kept.total() / self.old.total():.1%})."
            )
        lists = {"Lost": self.old - self.kept, "Replaced, where they overlap a gold one": self.replaced}
        for heading, counts_by_label in lists.items():
            if items := ", ".join(f"{label} {n:,}" for label, n in counts_by_label.most_common()):
                lines.append(f"{heading}: {items}.")
        return "\n".join(lines)


def measure_changes(nlp: Language, gold_docs: Sequence[Doc]) -> Changes:
    """Run an extended pipeline on the Docs' text, with and without its added component."""
    name, key, texts = str(extending_component(nlp)), output_key(nlp), [doc.text for doc in gold_docs]
    labels = sorted(count_labels(gold_docs, flat=key is None))
    changes = Changes(dict.fromkeys(labels, Counts()), dict.fromkeys(labels, Counts()))
    runs = nlp.pipe(texts, disable=[name]), nlp.pipe(texts)
    for gold_doc, old_doc, new_doc in zip(gold_docs, *runs, strict=True):
        gold = Gold.read(gold_doc, key and GOLD_KEY)
        old, new = read_entities(old_doc, None), read_entities(new_doc, None)
        for totals, entities in (changes.before, old), (changes.after, read_entities(new_doc, key)):
            for label in labels:
                found = (entity for entity in entities if entity.label == label and gold.judges(entity))
                wanted = (entity for entity in gold.entities if entity.label == label)
                totals[label] = Counts.total([totals[label], Counts.of(found, wanted)])
        for entity in old:
            if any(map(entity.overlaps, gold.entities)):
                changes.replaced[entity.label] += entity not in new
            else:
                changes.old[entity.label] += 1
                changes.kept[entity.label] += entity in new
    changes.replaced = +changes.replaced  # Without the labels that count none.
    return changes
