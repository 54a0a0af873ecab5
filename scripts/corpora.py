"""The public corpora: whom to credit, how each is trained on, and its conversion to DocBins."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.files import locked_folder
from spacy_ner_grammar.formats import read_docs, write_docs

from .assets import checksum, get_asset
from .writing import write_text

SPLITS = "train", "dev", "test"


class Credit(NamedTuple):
    """An item of `sources` in a pipeline's meta.json."""

    name: str
    author: str
    license: str


class FineTuning(NamedTuple):
    """How a corpus's transformer is trained."""

    epochs: int = 5
    grammar: str = "none"
    together_with: str | None = None
    """Another corpus, whose training split is trained on too."""
    same_as: str | None = None
    """Another corpus, whose pipeline was trained on this corpus too, and serves as it is."""
    teaches_alone: bool = True
    """False where the transformer is no better than the default model, so that they teach together."""


@dataclass(frozen=True)
class Corpus:
    """What the workflows know of a corpus."""

    model: str
    lang: str
    credit: Credit
    files: str | None = None
    """Its assets, with {} for the split. A licensed corpus has none: the user brings it."""
    xml: str | None = None
    """An asset that is read in place of `files`, which then only say how it is split."""
    grammar: str | None = None
    on_own_tokens: bool = False
    """Whether its tokens are cut at gold boundaries, so that it is trained and scored on them too."""
    types: tuple[str, ...] = ()
    """If given, a label such as `PER:Individual` becomes its type, and other types are left out."""
    fine_tuning: FineTuning = FineTuning()  # noqa: RUF009  # A tuple cannot change.
    unlabelled: tuple[str, ...] = ()
    """The collections of text to distil on."""
    related: str | None = None
    """A corpus whose training text is close enough to distil on."""


_BY_SA = "CC BY-SA 4.0"
_LDC = "the Linguistic Data Consortium", "LDC user agreement"
_BY_NORNE = (
    "Jørgensen et al. 2020",
    "CC0 (entities), CC BY-SA 4.0 (treebank); the texts may not be republished on their own",
)
_BY_GENIA = (
    "the GENIA Project (Kim et al. 2003)",
    "CC BY 3.0 (annotations); the abstracts are under PubMed's terms",
)
_GENIA = Corpus(
    "tcaa",
    "en",
    Credit("GENIA 3.02", *_BY_GENIA),
    "genia/{}.jsonl",
    grammar="none",
    on_own_tokens=True,
    fine_tuning=FineTuning(epochs=1, teaches_alone=False),
    unlabelled=("bio",),
)

# A model's first corpus is its default. Danish and Nynorsk text is scarce, so Bokmål is added to it.
CORPORA = {
    "norne-nob": Corpus(
        "norg",
        "nb",
        Credit("NorNE Bokmål", *_BY_NORNE),
        "norne-nob/{}.conllu",
        grammar="pretrained",
        fine_tuning=FineTuning(epochs=2, together_with="norne-nno"),
        unlabelled=("nb",),
        related="norne-nno",
    ),
    "norne-nno": Corpus(
        "norg",
        "nn",
        Credit("NorNE Nynorsk", *_BY_NORNE),
        "norne-nno/{}.conllu",
        grammar="treebank",
        fine_tuning=FineTuning(same_as="norne-nob"),
        unlabelled=("nn", "nb"),
        related="norne-nob",
    ),
    "dane": Corpus(
        "norg",
        "da",
        Credit("DaNE", "Hvingelby et al. 2020", _BY_SA),
        "dane/{}.conllu",
        grammar="pretrained",
        fine_tuning=FineTuning(epochs=4),
        unlabelled=("da", "nb"),
        related="norne-nob",
    ),
    "turku": Corpus(
        "norg",
        "fi",
        Credit("Turku NER", "Luoma et al. 2020", _BY_SA),
        "turku/{}.tsv",
        grammar="pretrained",
        fine_tuning=FineTuning(epochs=3),
        unlabelled=("fi",),
    ),
    "weibo": Corpus(
        "bem",
        "zh",
        Credit("Weibo NER", "Peng and Dredze 2015, revised by He and Sun 2017", "CC BY-SA 3.0"),
        "weibo/{}.conll",
        fine_tuning=FineTuning(epochs=3),
        unlabelled=("zh",),
        related="uner-zh",
    ),
    "uner-zh": Corpus(
        "bem",
        "zh",
        Credit("Universal NER, Chinese GSDSimp", "the Universal NER project", _BY_SA),
        "uner-zh/{}.iob2",
        unlabelled=("zh",),
        related="weibo",
    ),
    "ontonotes": Corpus("bem", "zh", Credit("OntoNotes 5, Chinese", *_LDC)),
    "genia": _GENIA,
    "genia-discontinuous": replace(
        _GENIA,
        credit=Credit("GENIA 3.02 with its coordinated terms", *_BY_GENIA),
        xml="genia/GENIAcorpus3.02.tgz",
    ),
    "litbank": Corpus(
        "tcaa",
        "en",
        Credit("LitBank entities", "Bamman et al. 2019", "CC BY 4.0"),
        "litbank/{}",
        grammar="pretrained",
        fine_tuning=FineTuning(epochs=3, grammar="pretrained"),
    ),
    "ace": Corpus(
        "tcaa",
        "en",
        Credit("ACE", *_LDC),
        grammar="none",
        on_own_tokens=True,
        types=("PER", "ORG", "GPE", "LOC", "FAC", "VEH", "WEA"),
    ),
}


def converted(name: str, split: str) -> Path:
    """Where a split of a corpus is kept once it is converted."""
    return Path("corpus", name, f"{split}.spacy")


def _licensed_split(source: Path, split: str) -> Path:
    found = sorted(path for path in source.iterdir() if split in path.name.lower() and path.name[0] != ".")
    if len(found) != 1:
        names = ", ".join(path.name for path in found) or "none"
        raise InputError(f"needs one file or folder with {split!r} in its name, and has {names}", source)
    # The CoNLL-2012 release keeps three languages in each split.
    chinese = found[0] / "data" / "chinese"
    return chinese if chinese.is_dir() else found[0]


def _split_files(corpus: Corpus, source: Path | None) -> list[Path]:
    if corpus.files and source:
        raise InputError("--vars.source is for licensed corpora. For a public one, set NER_GRAMMAR_CORPORA")
    if corpus.files:
        return [get_asset(corpus.files.format(split)) for split in SPLITS]
    if source is None or not source.is_dir():
        raise InputError(f"{corpus.credit.name} is licensed: name your copy's folder with --vars.source")
    return [_licensed_split(source, split) for split in SPLITS]


def _read(path: Path, nlp: Language, types: tuple[str, ...] = ()) -> list[Doc]:
    docs, report = read_docs(path, nlp)
    if types:
        type_of = {label: re.split(r"[:.]", label)[0].upper() for label in report.labels}
        kept = {label: name for label, name in type_of.items() if name in types}
        if not kept:
            raise InputError(f"has none of the types {', '.join(types)}, only {sorted(report.labels)}", path)
        docs, report = read_docs(path, nlp, labels=kept)
    print(f"{path}\n{report}\n")
    return docs


def _split_like(docs: list[Doc], files: list[Path], nlp: Language) -> list[list[Doc]]:
    """For each file, those of the documents that it has too."""
    ids = ({doc.user_data["id"] for doc in read_docs(file, nlp)[0]} for file in files)
    return [[doc for doc in docs if doc.user_data["id"] in wanted] for wanted in ids]


def prepare_corpus(name: str, source: Path | None = None) -> None:
    """Get, check and convert a corpus, unless these same files are already converted."""
    corpus = CORPORA[name]
    files = _split_files(corpus, source)
    xml = [get_asset(corpus.xml)] if corpus.xml else []
    targets = [converted(name, split) for split in SPLITS]
    stamp = targets[0].with_name("checksums.json")
    checksums = json.dumps({"files": [checksum(path) for path in files + xml], "types": corpus.types})
    if all(path.exists() for path in (stamp, *targets)) and stamp.read_text() == checksums:
        print(f"{stamp.parent} is already converted.")
        return
    nlp = spacy.blank(corpus.lang)
    if xml:
        splits = _split_like(_read(xml[0], nlp), files, nlp)
    else:
        splits = [_read(path, nlp, corpus.types) for path in files]
    with locked_folder(stamp.parent):
        stamp.unlink(missing_ok=True)
        for docs, target in zip(splits, targets, strict=True):
            write_docs(docs, target)
        write_text(stamp, checksums)
