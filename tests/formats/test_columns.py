import pytest
from formats.gold_view import entities, notes

ROWS = [("Kari", "B-PER"), ("Nordmann", "I-PER"), ("i", "O"), ("Bodø", "B-LOC")]
FOUND = [("Kari Nordmann", "PER"), ("Bodø", "LOC")]


def lines(pattern, rows=ROWS):
    return "".join(pattern.format(word=w, tag=t, i=i) + "\n" for i, (w, t) in enumerate(rows, 1))


PLAIN = lines("{word}\t{tag}")


@pytest.mark.parametrize(
    "content",
    [
        lines("{word}   {tag}  "),
        lines("{word};{tag};"),
        lines('"{word}", "{tag}"'),
        lines('"{word}"\t"{tag}"'),
        lines("{word}\t{tag}\tchecked"),
        lines("{tag}\t{word}"),
        lines("{tag} O {word}"),
        lines("{i}.0\t{word}\t{tag}"),
        lines("{i}E+00\t{word}\t{tag}"),
        lines("{i}\t{word}\t{tag}").replace("1", "#N/A"),
        lines("{word} NN I-NP {tag}"),
        lines("{word}|NN|{tag}").replace("\n", " "),
        lines("{word}|{tag}"),
        ",word,tag\n" + lines("{i},{word},{tag}") + "5,,\n",
        "Word,Tag\n" + lines("{word},{tag}"),
        "tag,token,sentence_id\n" + lines("{tag},{word},1"),
        "sentence_id,token,tag\n" + lines("1,{word},{tag}").replace("B-PER\n", "B-PER\n,,\n"),
        "My corpus\n\ntoken\ttag\n" + PLAIN,
        "# text = Kari Nordmann i Bodø\n" + PLAIN,
        PLAIN.replace("\n", "\r"),
    ],
)
def test_ways_to_save_one_sentence(read, content):
    (doc,), _ = read("a.txt", content)
    assert (doc.text, entities(doc)) == ("Kari Nordmann i Bodø", FOUND)


@pytest.mark.parametrize(
    "mark", ["-DOCSTART-", "-DOCSTART-\tO", "-DOCSTART- -X- -X- O", "-docstart-", "DOCSTART O", "# newdoc"]
)
def test_document_marks(read, mark):
    docs, _ = read("a.txt", f"{mark}\n\n{PLAIN}\n{PLAIN}\n{mark}\n{PLAIN}", strict=True)
    assert [len(list(doc.sents)) for doc in docs] == [2, 1]
    assert entities(*docs) == FOUND * 3


def test_an_index_that_restarts_begins_a_sentence(read):
    docs, _ = read("a.tsv", lines("{i}\t{word}\t{tag}") * 2)
    assert [entities(doc) for doc in docs] == [FOUND, FOUND]


def test_broken_tag_sequences_are_repaired_at_their_lines(read):
    docs, report = read("a.txt", "a B-X\nb E-X\nc I-Y\nd E-Y\ne B-Z\nf O\n")
    assert entities(*docs) == [("a b", "X"), ("c d", "Y"), ("e", "Z")]
    assert notes(report) == [
        (3, "began an entity that has no B tag"),
        (5, "closed an entity that has no end tag"),
    ]


@pytest.mark.parametrize(
    "pattern", ["{word}\t{tag}", '"{word}","{tag}"', "{word}\t{tag}\tok", "{tag} {word}"]
)
def test_weibo_positions_are_not_part_of_the_text(read, pattern):
    rows = [("李0", "B-PER.NAM"), ("四1", "I-PER.NAM"), ("有0", "O"), ("10", "O"), ("01", "O")]
    (doc,), _ = read("a.conll", lines(pattern, rows), lang="zh")
    assert (doc.text, entities(doc)) == ("李四有10", [("李四", "PER.NAM")])


@pytest.mark.parametrize(
    "content",
    [
        lines("{word} {tag} B-NP"),
        "token,tag,predicted\n" + lines("{word},{tag},B-ORG"),
        lines("{i}\t{word}" + "\t_" * 8 + "\tB-NP\t{tag}"),
        lines("{i}\t{word}" + "\t_" * 7 + "\tname={tag}\tB-NP"),
        "# global.columns = ID FORM SEM:EVENT CORPUS:NE\n" + lines("{i}\t{word}\tB-ACT\t{tag}"),
    ],
)
def test_columns_of_other_tags_are_left_out_and_reported(read, content):
    docs, report = read("a.txt", content, strict=True)
    assert entities(*docs) == FOUND
    assert [message[:17] for _, message in notes(report)] == ["left out a column"]


@pytest.mark.parametrize("pattern", ["{word} {tag}", "{word} NN {tag}", "{word} -X- _ {tag}", "{word},{tag}"])
def test_labels_with_spaces(read, pattern):
    rows = [("Kari", "B-Name of person"), ("Dahl", "I-Name of person"), ("i", "O"), ("DNB", "B-Name of bank")]
    docs, _ = read("a.txt", lines(pattern, rows), strict=True)
    assert entities(*docs) == [("Kari Dahl", "Name of person"), ("DNB", "Name of bank")]


def test_words_after_a_tag_that_also_stands_alone_are_a_repair(read):
    docs, report = read("a.txt", "Kari B-PER check this\nog O\nOla B-PER\n")
    assert entities(*docs) == [("Kari", "PER"), ("Ola", "PER")]
    assert notes(report) == [(1, "dropped words after a tag; if they are its label's, use tabs")]
