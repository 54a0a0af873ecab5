"""Counts against those published with the corpora."""

import gc

import pytest
from spacy.vocab import Vocab

from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.formats.reading import parse_files
from spacy_ner_grammar.formats.source import Options, Report, Source

pytestmark = pytest.mark.slow

# Sentences (documents for LitBank) and entities. Weibo's 14 extra entities begin with an I tag.
COUNTS = {
    "norne-nob": [(15_696, 11_403), (2_410, 1_688), (1_939, 1_383)],
    "norne-nno": [(14_174, 11_668), (1_890, 1_254), (1_511, 1_010)],
    "dane": [(4_383, 4_003), (564, 480), (565, 558)],
    "turku": [(12_217, 9_380), (1_364, 1_063), (1_555, 1_005)],
    "weibo": [(1_350, 1_885 + 10), (270, 389), (270, 414 + 4)],
    "uner-zh": [(3_997, 6_118), (500, 753), (500, 763)],
    "genia": [(15_038, 46_203), (1_765, 4_714), (1_732, 5_119)],
    "litbank": [(80, 11_155), (10, 1_444), (10, 1_313)],
}


@pytest.fixture(autouse=True, scope="module")
def no_cycle_collection():
    """A corpus is millions of small objects with no cycles, which the collector would keep scanning."""
    gc.disable()
    yield
    gc.enable()


def parsed(path):
    """Without building Docs, which takes most of the time."""
    report = Report()
    found, _ = parse_files(Source(path, Options(), report), Vocab())
    return [document for document, _ in found], report


@pytest.mark.parametrize("name", COUNTS)
@pytest.mark.parametrize(("index", "split"), list(enumerate(["train", "dev", "test"])))
def test_counts(corpora, name, index, split):
    (path,) = (corpora / name).glob(f"{split}*")
    documents, report = parsed(path)
    size = report.formats.total() if path.is_dir() else sum(len(d.sentence_starts) for d in documents)
    assert (size, sum(len(d.mentions) for d in documents)) == COUNTS[name][index]


def test_the_genia_archive_holds_the_entities_of_the_jsonl_and_the_coordinated_terms(corpora, blank):
    articles, _ = parsed(corpora / "genia" / "GENIAcorpus3.02.tgz")
    mentions = [mention for article in articles for mention in article.mentions]
    assert (len(articles), sum(len(article.sentence_starts) for article in articles)) == (1_999, 18_535)
    assert (len(mentions), sum(len(m.fragments) > 1 for m in mentions)) == (58_219, 1_287)
    found = {(a.id, a.text[slice(*m.fragments[0])], m.label) for a in articles for m in a.mentions}
    dev, _ = read_docs(corpora / "genia" / "dev.jsonl", blank("en"))
    assert {(doc.user_data["id"], s.text, s.label_) for doc in dev for s in doc.spans["sc"]} <= found
