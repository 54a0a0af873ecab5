"""The distillation workflows: the public text that a teacher labels, and the student's run."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import spacy

from spacy_ner_grammar import distill
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.training.result import BEST

from .assets import download, local_corpora, members_of, read_assets
from .corpora import CORPORA, Corpus, Credit, converted, prepare_corpus
from .runs import Run
from .writing import write_jsonl


def _whole_file(content: str) -> Iterable[str]:
    return [content]


def _squad_contexts(content: str) -> Iterable[str]:
    return (each["context"] for article in json.loads(content)["data"] for each in article["paragraphs"])


def _text_column(content: str) -> Iterable[str]:
    return (row["text"] for row in csv.DictReader(io.StringIO(content)) if row["text"])


def _after_id(content: str) -> Iterable[str]:
    return (line.partition(" ")[2] for line in content.splitlines())


class Archive(NamedTuple):
    """An asset that holds unlabelled text: which of its files do, and how to get the texts out of one."""

    asset: str
    members: str
    read: Callable[[str], Iterable[str]] = _whole_file


_NOREC = Credit(
    "NoReC", "Velldal et al. 2018", "CC BY-NC 4.0; models made from it are free for commercial use"
)
_NORQUAD = Credit("NorQuAD", "Ivanova et al. 2023", "CC0")
_LEIPZIG = Credit("Leipzig Corpora Collection", "Leipzig University", "CC BY")
_NCBI = Credit("NCBI disease corpus", "NCBI", "public domain")
_BC2GM = Credit("BC2GM", "Tanabe, Smith and Wilbur", "public domain")
_NTREX = Credit("NTREX", "Federmann et al. 2022", "CC BY-SA 4.0")
_LINGUA = Credit("Lingua's test sentences", "Leipzig Corpora Collection", "Apache-2.0")
_NOT_STATED = "not stated"

ARCHIVES = {
    _NOREC: Archive("unlabelled/norec.zip", "*/data/*/*.txt"),
    _NORQUAD: Archive("unlabelled/norquad.zip", "*/data/annotation/*/answers_[12].json", _squad_contexts),
    _LEIPZIG: Archive("unlabelled/lcc-sentiment.zip", "*/dan_*_10K-sentences.csv", _text_column),
    _NCBI: Archive("unlabelled/ncbi-disease.zip", "*/standoff/*/*.txt"),
    _BC2GM: Archive("unlabelled/bc2gm-corpus.zip", "*/combined-data/*/*.in", _after_id),
}
# What each local collection, unlabelled/NAME.jsonl.xz, holds. Without it, those in ARCHIVES are downloaded.
COLLECTIONS = {
    "nb": [_NORQUAD, _NOREC],
    "nn": [_NOREC, _NTREX, _LINGUA],
    "da": [_LEIPZIG, _NTREX, _LINGUA, Credit("New Year speeches", "Statsministeriet", _NOT_STATED)],
    "fi": [
        Credit("Finnish news corpus", "Neea Rusch; Iltalehti", "MIT; none from the publisher"),
        Credit("FinCORE", "Laippala et al. 2019", _NOT_STATED),
        Credit("FiNER's Wikipedia text", "Ruokolainen et al. 2019", "CC BY-SA 3.0"),
    ],
    "zh": [
        Credit("Chinese Rumor Dataset", "Song et al. 2018", _NOT_STATED),
        Credit("WeiboSentiment", "dengxiuqi", _NOT_STATED),
        Credit("SMP2020-EWECT", "SMP2020", _NOT_STATED),
    ],
    "bio": [
        _NCBI,
        _BC2GM,
        Credit("BioNLP shared tasks", "GENIA Project, NaCTeM, KISTI", "PubMed's terms"),
        Credit("Hallmarks of Cancer", "Baker et al. 2016", "GPL-3.0"),
        Credit("CRAFT", "the CRAFT project", "each article's own"),
    ],
}


def _downloaded_text(archive: Archive) -> Path:
    asset = read_assets()[archive.asset]
    path = Path(asset["dest"]).with_suffix(".jsonl")
    if not path.exists():
        try:
            with zipfile.ZipFile(download(asset)) as files:
                names = members_of(files, archive.members)
                contents = (files.read(name).decode("utf-8-sig") for name in names)
                write_jsonl(path, ({"text": text} for each in contents for text in archive.read(each)))
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            Path(asset["dest"]).unlink(missing_ok=True)
            message = f"cannot get the text ({error}). Give yours with --vars.text"
            raise InputError(message, asset["url"]) from None
    return path


def get_collection(name: str) -> tuple[list[Path], list[Credit]]:
    """A collection's files and their credits: local if `NER_GRAMMAR_CORPORA` is set, and else downloaded."""
    if local := local_corpora():
        files = sorted((local / "unlabelled").glob(f"{name}.jsonl*"))[:1]
        return files, COLLECTIONS[name] if files else []
    credits = [credit for credit in COLLECTIONS[name] if credit in ARCHIVES]
    return [_downloaded_text(ARCHIVES[credit]) for credit in credits], credits


def _training_text(name: str) -> Path:
    """The sentences of a corpus's training split, without their labels."""
    prepare_corpus(name)
    gold = converted(name, "train")
    sentences, _ = read_docs(gold, spacy.blank(CORPORA[name].lang), sentences=True)
    path = gold.with_name("train-texts.jsonl")
    write_jsonl(path, ({"text": sentence.text} for sentence in sentences))
    return path


def public_text(corpus: Corpus) -> tuple[list[Path], list[dict[str, str]]]:
    """The files of text for a corpus, and their entries for `sources` in the student's meta.json."""
    files: list[Path] = []
    credits: list[Credit] = []
    for paths, sources in map(get_collection, corpus.unlabelled):
        files += paths
        credits += [source._replace(name=f"{source.name} (unlabelled text)") for source in sources]
    if corpus.related:
        files.append(_training_text(corpus.related))
        credits.append(CORPORA[corpus.related].credit)
    return list(dict.fromkeys(files)), [credit._asdict() for credit in dict.fromkeys(credits)]


def teaching_runs(teacher: Run) -> list[Run]:
    """The runs whose probabilities are averaged for the silver labels."""
    if teacher.config != "transformer" or teacher.corpus.fine_tuning.teaches_alone:
        return [teacher]
    return [teacher, Run(teacher.model, teacher.corpus_name)]


def train_student(teacher: Run, seed: int, *, text: Path | None, words: int | None, gpu_id: int = -1) -> Run:
    """Train a student of finished `teaching_runs`, on `text` or else public text. Its seeds share labels."""
    own_credit = [{"name": f"{text.name} (unlabelled text)"}] if text else []
    files, credits = ([text], own_credit) if text else public_text(teacher.corpus)
    student = replace(teacher, config="distilled", seed=seed)
    options = student.options()
    options["meta"]["sources"] += credits
    distill(
        [run.output / BEST for run in teaching_runs(teacher)],
        files,
        train=student.data("train"),
        # A parser takes most of a student's time, so it stays only where even the transformer needs one.
        grammar="pretrained" if teacher.corpus.fine_tuning.grammar == "pretrained" else None,
        max_words=words,
        labels_folder=student.stem,
        weigh_silver=False,  # A record of this run is of a student, whatever dev says.
        gpu_id=gpu_id,
        **options,
    )
    return student
