import io
import tarfile

import pytest
from formats.gold_view import entities, notes


def xml(*sentences, ids=("MEDLINE:1",)):
    body = "".join(f"<sentence>{sentence}</sentence>\n" for sentence in sentences)
    articles = (
        f"<article><articleinfo><bibliomisc>{name}</bibliomisc></articleinfo>{body}</article>" for name in ids
    )
    return f'<?xml version="1.0"?><!DOCTYPE set SYSTEM "gpml.dtd"><set>{"".join(articles)}</set>'


def coordination(lex, sem, text):
    """In `text`, [lex|words] stands for a part."""
    parts = text.replace("[", '<cons lex="').replace("|", '">').replace("]", "</cons>")
    return f'<cons lex="{lex}" sem="{sem.replace("X", "G#cell_type")}">{parts}</cons>'


@pytest.mark.parametrize(
    ("lex", "sem", "text", "expected"),
    [
        ("(AND Q_cell Z_cell)", "(AND X X)", "[Q*|Q] and [Z*|Z] [*cells|cells]", ["Q ... cells", "Z cells"]),
        (
            "(OR type_I_unit type_II_unit)",
            "(OR X X)",
            "[type*|type] [*I*|I] or [*II*|II] [*unit|units]",
            ["type I ... units", "type ... II units"],
        ),
        (
            "(BUT_NOT zym_a (OR zym_b zym_c))",
            "(BUT_NOT X (OR X X))",
            "[zym*|zym] [*a|a] but not [*b|b] or [*c|c]",
            ["zym ... c", "zym ... b", "zym a"],
        ),
    ],
)
def test_coordinated_terms(read, lex, sem, text, expected):
    docs, _ = read("a.xml", xml(coordination(lex, sem, text)), strict=True)
    assert sorted(entities(*docs)) == sorted((term, "cell_type") for term in expected)


def test_losses_are_reported(read):
    unspelled = coordination("(AND Q_cell Z_cell)", "(AND X X)", "[W*|W] and [Z*|Z] [*cell|cells]")
    docs, report = read("a.xml", xml('<cons sem="G#virus">Zedvirus</cons>', unspelled, ids=["1", "1"]))
    assert entities(*docs) == [("Z cells", "cell_type")]
    assert set(notes(report)) == {
        (1, "left out the G#virus terms, which are not of the five types"),
        (2, "dropped a coordinated term that its parts do not spell"),
        (3, "dropped a second article with the same id"),
        (4, "dropped a coordinated term that its parts do not spell"),
    }


def test_each_sentence_of_the_archive_has_the_id_of_its_article(read):
    data, file = xml('<cons sem="G#DNA_N/A">zed</cons>', "Yes.", ids=["A", "B"]).encode(), io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        member = tarfile.TarInfo("corpus/terms.xml")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    docs, _ = read("a.tgz", file.getvalue(), sentences=True)
    assert [doc.user_data["id"] for doc in docs] == ["A", "A", "B", "B"]
    assert entities(*docs) == [("zed", "DNA")] * 2
