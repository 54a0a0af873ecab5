"""Putting pipelines together: an export from a trained pipeline, and a cascade from two stages."""

import copy
import tempfile
from pathlib import Path
from typing import Any

from spacy.language import Language
from thinc.api import Config

from ..errors import InputError
from ..pipeline.base import EntityPipe
from ..runtime.candidates import candidate_pipe
from ..runtime.cascading import DEFAULT_CONFIG, Cascade
from ..runtime.cascading import FACTORY as CASCADE_FACTORY
from ..runtime.decoding.decoders import DecodingPipe
from ..runtime.entities import extending_component
from ..runtime.exported.component import FACTORY
from ..runtime.features.grammar import GrammarFeatures
from .component import export_component, exported_config
from .tokenizer import skip_plain_words

_MARK_SENTENCES = {"parser", "beam_parser", "senter", "sentencizer"}
# Components whose only part in finding entities is to feed ours.
_UPSTREAM = _MARK_SENTENCES | {
    "attribute_ruler",
    "lemmatizer",
    "morphologizer",
    "tagger",
    "tok2vec",
    "trainable_lemmatizer",
    "transformer",
}
_NEED_NO_VECTORS = {"entity_ruler", "merge_entities", "sentencizer", "span_ruler"}
# A transformer spends as long on fetching its weights as on one excerpt, and reads excerpts of one length
# together. The more texts a batch has, the more excerpts share a fetch.
_CASCADE_BATCH = 1000


def _ours(nlp: Language) -> dict[str, EntityPipe]:
    return {name: pipe for name, pipe in nlp.pipeline if isinstance(pipe, EntityPipe)}


def find_cascade(nlp: Language) -> Cascade | None:
    """The pipeline's cascade component, if it has one."""
    return next((pipe for _, pipe in nlp.pipeline if isinstance(pipe, Cascade)), None)


def has_trained_component(nlp: Language) -> bool:
    """Whether the pipeline, or a stage of its cascade, runs a component of ours that is not exported."""
    cascade = find_cascade(nlp)
    in_stage = cascade is not None and (
        isinstance(cascade.first, EntityPipe) or has_trained_component(cascade.second)
    )
    return in_stage or bool(_ours(nlp))


def _other_components(nlp: Language) -> dict[str, str]:
    """The factory of each component that stays beside ours, by name."""
    ours = _ours(nlp)
    others = {name: nlp.get_pipe_meta(name).factory for name in nlp.pipe_names if name not in ours}
    readers = [pipe.features for pipe in ours.values()]
    reads_grammar = any(isinstance(reader.context, GrammarFeatures) for reader in readers)
    reads_sentences = not all(reader.windowing.whole_documents for reader in readers)
    # A ruler's patterns, or a user's own component, may read anything. An extended pipeline stays whole.
    if reads_grammar or extending_component(nlp) or not _UPSTREAM.issuperset(others.values()):
        return others
    if reads_sentences and _MARK_SENTENCES.intersection(others.values()):
        return others
    return {}


def _empty_like(nlp: Language, *, same_vocab: bool) -> Language:
    config = Config({"nlp": nlp.config.interpolate()["nlp"]})
    config["nlp"].update(pipeline=[], disabled=[])
    new = type(nlp).from_config(config, vocab=nlp.vocab if same_vocab else True)
    _copy_state(nlp.tokenizer, new.tokenizer)
    skip_plain_words(new.tokenizer)
    new.max_length = nlp.max_length
    new.meta = copy.deepcopy(nlp.meta)
    # They would be the trained pipeline's. The check gives the exported one its own scores.
    for key in "performance", "requirements":
        new.meta.pop(key, None)
    return new


def _copy_state(old: Any, new: Any) -> None:
    """By way of the disk, since an entity ruler loses its phrases in `from_bytes`."""
    if hasattr(old, "to_disk"):
        with tempfile.TemporaryDirectory() as folder:
            old.to_disk(Path(folder, "component"), exclude=["vocab"])
            new.from_disk(Path(folder, "component"), exclude=["vocab"])


def export_pipeline(nlp: Language, *, int8: bool) -> Language:
    """A new pipeline with an exported component in the place of each trained one. Disabled ones are left."""
    if not has_trained_component(nlp):
        raise InputError("the pipeline has no trained norg, bem_ner or tcaa component to export")
    cascade = find_cascade(nlp)
    return _export_cascade(nlp, cascade, int8=int8) if cascade else _export_components(nlp, int8=int8)


def _export_cascade(nlp: Language, cascade: Cascade, *, int8: bool) -> Language:
    """Export each stage on its own, and join them again."""
    nlp.enable_pipe(cascade.first.name)
    try:
        with nlp.select_pipes(disable=cascade.name):
            fast = _export_components(nlp, int8=int8)
    finally:
        nlp.disable_pipe(cascade.first.name)
    slow = cascade.second
    if has_trained_component(slow):
        slow = export_pipeline(slow, int8=int8)
    assemble(fast, slow, **{key: cascade.cfg[key] for key in DEFAULT_CONFIG})
    return fast


def _export_components(nlp: Language, *, int8: bool) -> Language:
    ours, others = _ours(nlp), _other_components(nlp)
    # Floret vectors are made from a word's letters, by spaCy's own code.
    floret = nlp.vocab.vectors.mode == "floret" and any(pipe.learned.vectors for pipe in ours.values())
    same_vocab = floret or bool(extending_component(nlp)) or not _NEED_NO_VECTORS.issuperset(others.values())
    new = _empty_like(nlp, same_vocab=same_vocab)
    if others:
        new.vocab.lookups = nlp.vocab.lookups
    configs = nlp.config.interpolate()["components"]
    for name, pipe in nlp.pipeline:
        if name in ours:
            exported = new.add_pipe(FACTORY, name, config=exported_config(ours[name]))
            exported.set_parts(export_component(ours[name], int8=int8, own_vectors=not same_vocab))  # type: ignore[attr-defined]
        elif name in others:
            config = {key: value for key, value in configs[name].items() if key != "factory"}
            _copy_state(pipe, new.add_pipe(others[name], name, config=config))
    return new


def _stage(nlp: Language, role: str) -> Any:
    name = candidate_pipe(nlp)
    if name is None:
        raise InputError(f"the {role} pipeline needs a norg, bem_ner or tcaa, and has only {nlp.pipe_names}")
    return nlp.get_pipe(name)


def assemble(fast: Language, slow: Language, **settings: Any) -> Cascade:
    """Change `fast` so that a cascade stands in for its norg, bem_ner or tcaa, and return the cascade."""
    first, second = _stage(fast, "fast"), _stage(slow, "slow")
    if not isinstance(first, DecodingPipe):
        raise InputError(
            "the fast pipeline is a cascade already. For three stages, give a cascade as the slow one."
        )
    if set(first.labels) != set(second.labels):
        only_fast = ", ".join(sorted(set(first.labels) - set(second.labels))) or "none"
        only_slow = ", ".join(sorted(set(second.labels) - set(first.labels))) or "none"
        raise InputError(
            f"the two stages must have the same labels. Only the fast one has: {only_fast}. "
            f"Only the slow one has: {only_slow}."
        )
    fast.disable_pipe(first.name)
    inherited = {
        "first": first.name,
        "spans_key": first.cfg["spans_key"],
        "threshold": first.cfg["threshold"],
    }
    cascade = fast.add_pipe(CASCADE_FACTORY, "cascade", after=first.name, config=inherited | settings)
    assert isinstance(cascade, Cascade)
    cascade.second = slow
    fast.batch_size = fast.config["nlp"]["batch_size"] = max(fast.batch_size, _CASCADE_BATCH)
    for key in "sources", "requirements":
        own = fast.meta.get(key, [])
        fast.meta[key] = own + [item for item in slow.meta.get(key, []) if item not in own]
    return cascade
