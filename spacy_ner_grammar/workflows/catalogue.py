"""The corpora that the workflows know: where each comes from, whom to credit, and how it is used."""

from dataclasses import dataclass, field
from typing import NamedTuple

SPLITS = ("train", "dev", "test")


class Download(NamedTuple):
    """The checksum of the bytes at an address, by hashlib's name for the algorithm, and their number."""

    algorithm: str
    digest: str
    size: int | None = None


class Part(NamedTuple):
    """A file or folder of a corpus. `path` is its place under `assets/` or `NER_GRAMMAR_CORPORA`.

    With `member`, the address is a zip archive, and the pattern picks its files. `sha256` holds for any
    copy. `download` holds only for what the address gives, so a local copy may be an equivalent one.
    """

    path: str
    url: str
    sha256: str | None = None
    member: str | None = None
    download: Download | None = None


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
    """`parts` start with train, dev and test. A licensed corpus has none: the user brings it.

    `related` names a corpus whose training text is close enough to distil on. With `types`, a label such
    as `PER:Individual` becomes its type, and those of any other type are left out.
    """

    model: str
    lang: str
    title: str
    credit: str
    licence: str
    parts: tuple[Part, ...] = ()
    grammar: str | None = None
    on_own_tokens: bool = False
    related: str | None = None
    fine_tuning: FineTuning = field(default_factory=FineTuning)
    types: tuple[str, ...] = ()

    @property
    def source(self) -> dict[str, str]:
        """As an item of a meta.json's `sources`."""
        return {"name": self.title, "author": self.credit, "license": self.licence}


def _parts(path: str, url: str, *checksums: str | None, member: str | None = None) -> tuple[Part, ...]:
    return tuple(
        Part(path.format(split), url.format(split), sha256, member and member.format(split))
        for split, sha256 in zip(SPLITS, checksums or (None,) * 3, strict=True)
    )


def _downloaded_as(parts: tuple[Part, ...], *downloads: Download | None) -> tuple[Part, ...]:
    return tuple(part._replace(download=download) for part, download in zip(parts, downloads, strict=True))


_GITHUB = "https://raw.githubusercontent.com"
_NORNE = f"{_GITHUB}/ltgoslo/norne/bd311de55b5a7fc1255aee7b088364f8271c2330/ud"
_NORNE_LICENCE = "CC0 (entities), CC BY-SA 4.0 (treebank); the texts may not be republished on their own"
_GENIA_CREDIT = "the GENIA Project (Kim et al. 2003)"
_GENIA_LICENCE = "CC BY 3.0 (annotations); the abstracts are under PubMed's terms"
_GENIA = _downloaded_as(
    _parts(
        "genia/{}.jsonl",
        f"{_GITHUB}/yhcc/CNN_Nested_NER/d1c9fae196e2d7692f3d5afd86694dd933b08d71"
        "/preprocess/outputs/genia/{}.jsonlines",
    ),
    None,
    Download("sha256", "18deb63b0f86623c2881b1c91297b3cb86d60414b2b1acc60e0a97cc573cc8b1"),
    Download("sha256", "d20ea84b8dfc707e9350196156af95581d0b53530d3bfbb842ac87eaf9005b6b"),
)
_GENIA_ARCHIVE = Part(
    "genia/GENIAcorpus3.02.tgz",
    "https://www.nactem.ac.uk/GENIA/current/GENIA-corpus/Term/GENIAcorpus3.02.tgz",
    "85b2aede313308c33783ba508d054d0af0ff9c7e48490f0db5168a9f88d74d1c",
)
# As DaNLP's download.py gives them.
_DANE_ARCHIVE = Download("md5", "b087c3a525f1cdc868b3f0a2e437a04d", 1_209_710)
_DANE = _downloaded_as(
    _parts("dane/{}.conllu", "https://danlp-downloads.alexandra.dk/datasets/ddt.zip", member="*.{}.conllu"),
    *[_DANE_ARCHIVE] * len(SPLITS),
)
_LDC = "the Linguistic Data Consortium", "LDC user agreement"
_ACE_TYPES = "PER", "ORG", "GPE", "LOC", "FAC", "VEH", "WEA"

CORPORA = {
    "norne-nob": Corpus(
        "norg",
        "nb",
        "NorNE Bokmål",
        "Jørgensen et al. 2020",
        _NORNE_LICENCE,
        _parts(
            "norne-nob/{}.conllu",
            f"{_NORNE}/nob/no_bokmaal-ud-{{}}.conllu",
            None,
            "dba752ca6dc0c628f7cf12e9131b2627be0dff082bd96311bafce40590c46f9c",
            "ace6fa65758541333e6a64210fa8466145e024cbbab18a156e8757c8b21c103b",
        ),
        grammar="pretrained",
        related="norne-nno",
        fine_tuning=FineTuning(epochs=2, together_with="norne-nno"),
    ),
    "norne-nno": Corpus(
        "norg",
        "nn",
        "NorNE Nynorsk",
        "Jørgensen et al. 2020",
        _NORNE_LICENCE,
        _parts(
            "norne-nno/{}.conllu",
            f"{_NORNE}/nno/no_nynorsk-ud-{{}}.conllu",
            None,
            "6519a00c0ddc4f8ef2605d7c5326adcafb2dfa2df439e281c95e1a0ef218b928",
            "6b99cafd7019ed6d1eea1b51a0707df89cad597fe588b5987b9f278ffd87588c",
        ),
        grammar="treebank",
        fine_tuning=FineTuning(same_as="norne-nob"),
        related="norne-nob",
    ),
    "dane": Corpus(
        "norg",
        "da",
        "DaNE",
        "Hvingelby et al. 2020",
        "CC BY-SA 4.0",
        _DANE,
        grammar="pretrained",
        related="norne-nob",
        fine_tuning=FineTuning(epochs=4),
    ),
    "turku": Corpus(
        "norg",
        "fi",
        "Turku NER",
        "Luoma et al. 2020",
        "CC BY-SA 4.0",
        _parts(
            "turku/{}.tsv",
            f"{_GITHUB}/TurkuNLP/turku-ner-corpus/41856819d45580f1c4ce7100e75ea6b859fb75dc"
            "/data/conll/{}.tsv",
            "e271a8d926126ed908ffd4ff01819aa3271dd314e80a9ec7dbd03ab669daa66f",
            "53c74ef4185eaa45b403c1265a199bd64a6629098769d0935fb23c60403ffc0c",
            "b8940ba922bcd67809e862df611d5fb17f462d7c65d0ac60a15b09ad12bb704a",
        ),
        grammar="pretrained",
        fine_tuning=FineTuning(epochs=3),
    ),
    "weibo": Corpus(
        "bem",
        "zh",
        "Weibo NER",
        "Peng and Dredze 2015, revised by He and Sun 2017",
        "CC BY-SA 3.0",
        _parts(
            "weibo/{}.conll",
            f"{_GITHUB}/hltcoe/golden-horse/7a73c08e45ed94312af4ef2d97cc35a47d029e99"
            "/data/weiboNER_2nd_conll.{}",
            "4e8954c54ab33b0afc9a8abb85715c47422645cc6d1b49fdb24540f4a427e997",
            "e72730d83aac680505280b6301c879b3ba470d29ac308979d48cdc58ee4907cc",
            "faaf6c0ebde5348b935cfd5c89f0f22c9e0779d60667d8b5efbc647b6707d50e",
        ),
        related="uner-zh",
    ),
    "uner-zh": Corpus(
        "bem",
        "zh",
        "Universal NER, Chinese GSDSimp",
        "the Universal NER project",
        "CC BY-SA 4.0",
        _parts(
            "uner-zh/{}.iob2",
            f"{_GITHUB}/UniversalNER/UNER_Chinese-GSDSIMP/1f0307599dece7b83f4cba90ce9b63ef37a7b162"
            "/zh_gsdsimp-ud-{}.iob2",
            "a03b5260c3d960aa711ff5f12b797de5c7d7f412563593c173cd0e7135001db5",
            "8aeab3ac662468e258a65f887844c50cee8311cb080b60a421ff7aa8a05e8032",
            "f1d8faa790d914fe01a24627874c8e7fad9c40b54742f5aefab5ba3f7c8edede",
        ),
        related="weibo",
    ),
    "ontonotes": Corpus("bem", "zh", "OntoNotes 5, Chinese", *_LDC),
    "genia": Corpus(
        "tcaa",
        "en",
        "GENIA 3.02",
        _GENIA_CREDIT,
        _GENIA_LICENCE,
        _GENIA,
        grammar="none",
        on_own_tokens=True,
        fine_tuning=FineTuning(epochs=1, teaches_alone=False),
    ),
    "genia-discontinuous": Corpus(
        "tcaa",
        "en",
        "GENIA 3.02 with its coordinated terms",
        _GENIA_CREDIT,
        _GENIA_LICENCE,
        (*_GENIA, _GENIA_ARCHIVE),
        grammar="none",
        on_own_tokens=True,
        fine_tuning=FineTuning(epochs=1, teaches_alone=False),
    ),
    "litbank": Corpus(
        "tcaa",
        "en",
        "LitBank entities",
        "Bamman et al. 2019",
        "CC BY 4.0",
        _parts(
            "litbank/{}",
            "https://github.com/dbamman/litbank/archive/3e50db0ffc033d7ccbb94f4d88f6b99210328ed8.zip",
            "2e29411974263d896e7bcd631683d5195b681fdad51664e2c0835ae63f92dc11",
            "fbfdc9fb5da55759a05bb523423e358f9f9323ef7fc384a253eed14de7e404b8",
            "f481dab4d1f2f8f97e56434aeca18cd8bd18cfcde5ee3735c0eccd8efa7160f1",
            member="*/entities/tsv/*.tsv",
        ),
        grammar="pretrained",
        fine_tuning=FineTuning(epochs=3, grammar="pretrained"),
    ),
    "ace": Corpus("tcaa", "en", "ACE", *_LDC, grammar="none", on_own_tokens=True, types=_ACE_TYPES),
}
