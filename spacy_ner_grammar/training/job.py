"""From annotation files to a trained pipeline: what `ner-grammar train` and the workflows both run."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch, registry
from thinc.api import Config

from ..errors import InputError, check_choice
from ..files import replacing
from ..formats import write_docs
from ..formats.splitting import MARKED_LABELS
from ..pipeline.loading import find_pipeline
from ..pipeline.soft import SOFT_KEY
from ..runtime.entities import GOLD_KEY, discontinuous_key
from . import configs
from .checkpoint import remove_leftovers
from .corpus import has_grammar
from .data import check_data, count_labels, read_splits, sentences_of
from .loop import BEST, CHECKPOINT, HISTORY, run_training
from .upstream import base_config, credits, find_base, grammar_components

GRAMMARS = ("pretrained", "treebank", "gold", "none")
_FINGERPRINT = "fingerprint"
_TAKEN = "already holds a model: pass --resume or --overwrite, or name another"


@dataclass
class TrainingJob:
    """The options of `ner-grammar train`, and last, what the workflows and `ner-grammar distill` add.

    `taught` gives further training Docs, from a blank pipeline and the two gold splits. `parser` is the
    folder for the parser of `--grammar treebank`, where several jobs share one.
    """

    train: Path
    dev: Path | None
    output: Path
    model: str
    lang: str | None
    config: str = "default"
    base: str | None = None
    grammar: str | None = None
    from_model: str | None = None
    format: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    gpu_id: int = -1
    resume: bool = False
    overwrite: bool = False
    meta: dict[str, Any] = field(default_factory=dict)
    gold_key: str | None = None
    taught: Callable[[Language, list[Doc], list[Doc]], list[Doc]] | None = None
    parser: Path | None = None
    extra: list[Path] = field(default_factory=list)


def _fingerprint(config: Config, splits: list[list[Doc]]) -> str:
    digest = hashlib.sha256(config.to_str(interpolate=False).encode())
    for doc in (doc for docs in splits for doc in docs):
        spans = [(span.start, span.end, span.label) for group in doc.spans.values() for span in group]
        spans += doc.spans[SOFT_KEY].attrs["scores"] if SOFT_KEY in doc.spans else ()
        digest.update(doc.to_array(["ORTH", "SPACY", "ENT_IOB", "LEMMA", "POS", "HEAD", "DEP"]).tobytes())
        digest.update(repr((spans, doc.user_data.get(MARKED_LABELS))).encode())
    return digest.hexdigest()


def _epoch_lengths(config: Config, docs: list[Doc], nlp: Language) -> list[int]:
    """The length of each example that the config's reader gives in one epoch."""
    settings = config.interpolate()
    if settings["corpora"]["train"]["@readers"] != "spacy_ner_grammar.Corpus.v1":
        return [len(doc) for doc in docs]
    corpus = registry.resolve({"corpus": settings["corpora"]["train"]})["corpus"]
    seed = settings["training"].get("seed") or 0
    return [len(example) for example in corpus.draw(corpus.make_examples(nlp, docs, seed), seed, 0)]


def _run_stage(
    job: TrainingJob, config: Config, splits: list[list[Doc]], output: Path, nlp: Language, meta: dict
) -> Path:
    """Train one config into `output`, unless that is already done."""
    paths = [output.resolve() / "corpus" / name for name in ("train.spacy", "dev.spacy")]
    config["paths"].update(train=str(paths[0]), dev=str(paths[1]))
    lengths = _epoch_lengths(config, splits[0], nlp)
    configs.fit_schedule(config, lengths, job.overrides if output == job.output else {})
    fingerprint, stamp = _fingerprint(config, splits), output / _FINGERPRINT
    same = stamp.exists() and stamp.read_text() == fingerprint
    if job.resume and same and (output / HISTORY).exists() and (output / BEST).exists():
        print(f"{output / BEST} is already trained.")
        return output / BEST
    if not (job.resume and same and (output / BEST).exists()):
        if (output / BEST).exists() and not job.overwrite:
            changed = "was trained with other data or settings, so it cannot be resumed"
            raise InputError(changed if job.resume else _TAKEN, output)
        for name in CHECKPOINT, HISTORY:
            (output / name).unlink(missing_ok=True)
        for docs, path in zip(splits, paths, strict=True):
            write_docs(docs, path)
        with replacing(stamp) as temporary:
            temporary.write_text(fingerprint)
    remove_leftovers(output)
    best = run_training(config, output, gpu_id=job.gpu_id, meta=meta)
    gold = " with gold grammar" if config["corpora"]["dev"].get("given") == "grammar" else ""
    print(f"Saved {output / BEST}: {100 * best['score']:.2f} on dev{gold}, at step {best['step']}.")
    return output / BEST


def _require_grammar(job: TrainingJob, splits: list[list[Doc]]) -> list[list[Doc]]:
    parsed = [list(filter(has_grammar, sentences_of(docs))) for docs in splits]
    if not all(parsed):
        raise InputError(
            f"--grammar {job.grammar} needs lemmas, parts of speech and a parse (CoNLL-U)", job.train
        )
    return parsed


def _train_grammar(job: TrainingJob, splits: list[list[Doc]], nlp: Language, base: Path | None) -> Path:
    print("Training a tagger, lemmatizer and parser on the corpus's treebank.")
    config = configs.shipped_config("grammar")
    configs.use_base(config, str(nlp.lang), base)
    # The parser learns where sentences end only from Docs that hold several.
    parsed = _require_grammar(job, splits)
    join = partial(Doc.from_docs, exclude=["spans", "user_data"])  # type: ignore[call-arg]
    joined = [list(map(join, minibatch(docs, 5))) for docs in parsed]
    return _run_stage(job, config, joined, job.parser or job.output / "grammar", nlp, {}).resolve()


def _choose_grammar(
    job: TrainingJob, config: Config, splits: list[list[Doc]], nlp: Language, base: Path | None
) -> None:
    model = config["components"]["norg"]["model"]
    if job.grammar == "treebank":
        base = _train_grammar(job, splits, nlp, base)
        configs.use_base(config, str(nlp.lang), base)
    elif job.grammar == "gold":
        _require_grammar(job, splits)
        config["corpora"]["train"]["given"] = config["corpora"]["dev"]["given"] = "grammar"
    elif job.grammar == "none":
        model.update(configs.NO_GRAMMAR)
    elif base is None:
        raise InputError("norg needs grammar: give --base, or --grammar treebank, gold or none")
    elif not any("lemmatizer" in name for name in grammar_components(base)):
        print("The base pipeline has no lemmatizer, so norg goes without the lemma stamp.")
        model["lemma_stamp"] = False
    configs.use_upstream(config, None if job.grammar in ("gold", "none") else base)


def _move_gold(config: Config, splits: list[list[Doc]], key: str) -> None:
    """Converted gold is under "sc"; a tcaa with another spans_key wants it, and its score, under that."""
    for doc in (doc for docs in splits for doc in docs):
        for old, new in (GOLD_KEY, key), (discontinuous_key(GOLD_KEY), discontinuous_key(key)):
            doc.spans[new] = list(doc.spans.pop(old, []))
    weights = config["training"]["score_weights"]
    weights.update(dict.fromkeys(weights) | {f"spans_{key}_f": 1.0})


def _check_options(job: TrainingJob) -> None:
    check_choice("--model", job.model, tuple(configs.COMPONENTS))
    check_choice("--grammar", job.grammar or GRAMMARS[0], GRAMMARS)
    reader = configs.PEERS[job.model] if job.config == "stock" else job.model
    if job.grammar and reader != "norg":
        raise InputError(f"--grammar is for norg; {reader} reads none")
    if job.from_model and (job.base or job.grammar or job.config != "default"):
        raise InputError(
            "--from takes everything from that pipeline: leave out --base, --grammar and --config"
        )
    if not (job.lang or job.from_model):
        raise InputError("--lang is needed, unless --from names a pipeline")
    if (job.output / BEST).exists() and not (job.resume or job.overwrite):
        raise InputError(_TAKEN, job.output)


def train_pipeline(job: TrainingJob) -> Path:
    """Returns the folder of the best pipeline."""
    _check_options(job)
    trained = find_pipeline(job.from_model).resolve() if job.from_model else None
    if trained == (job.output / BEST).resolve():
        raise InputError("is the model being fine-tuned: name another output folder", job.output)
    lang = job.lang if trained is None else base_config(trained)["nlp"]["lang"]
    if job.lang not in (None, lang):
        raise InputError(f"is a pipeline for {lang!r}, not {job.lang!r}", trained)
    try:
        nlp = spacy.blank(lang or "")
    except ImportError as error:
        raise InputError(f"spaCy cannot make a tokenizer for --lang {lang}: {error}") from None
    base = trained or find_base(str(nlp.lang), job.base)
    splits = list(read_splits(job.train, job.dev, job.extra, nlp, job.format, job.gold_key))
    flat = job.model != "tcaa"
    for warning in check_data(*map(sentences_of, splits), flat=flat):
        print(f"Warning: {warning}")
    if trained:
        config = configs.fine_tuning_config(job.model, trained, sorted(count_labels(splits[0], flat=flat)))
    else:
        config = configs.shipped_config(job.model, job.config)
        if not config["components"].keys() & {configs.COMPONENTS[job.model], configs.PEERS[job.model]}:
            raise InputError(f"has no [components.{configs.COMPONENTS[job.model]}] block", job.config)
        configs.override(config, job.overrides)  # A bad override should fail before a parser is trained.
        configs.use_base(config, str(nlp.lang), base)
        if "norg" in config["components"]:
            _choose_grammar(job, config, splits, nlp, base)
    config = configs.override(config, job.overrides)
    if config["corpora"]["train"].get("@readers") != "spacy_ner_grammar.Corpus.v1":
        splits = [sentences_of(docs) for docs in splits]
    taught = job.taught(nlp, *map(sentences_of, splits)) if job.taught else []
    if taught and "training.max_epochs" not in job.overrides:
        configs.shorten_epochs(config, sum(map(len, splits[0])), sum(map(len, taught)))
    blocks = (base_config(trained) if trained else config)["components"]
    if not flat and (key := blocks.get("tcaa", {}).get("spans_key", GOLD_KEY)) != GOLD_KEY:
        _move_gold(config, splits, key)
    meta = {"name": job.model, "requirements": ["spacy-ner-grammar>=0.1.0"]} | job.meta
    sources = job.meta.get("sources", [{"name": path.name} for path in (job.train, *job.extra)])
    meta["sources"] = [*sources, *(credits(base) if base else [])]
    return _run_stage(job, config, [splits[0] + taught, splits[1]], job.output, nlp, meta)
