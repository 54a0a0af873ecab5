"""WebAnno TSV, PubTator and BioC, on the points of their specifications that the small cases lack."""

import json

import pytest
from formats.gold_view import entities, notes

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs

CORE = "de.tudarmstadt.ukp.dkpro.core.api"
NAMED_ENTITY = f"{CORE}.ner.type.NamedEntity|identifier|value"


def webanno(layers, *rows):
    header = "".join(f"#T_SP={layer}\n" for layer in layers)
    return f"#FORMAT=WebAnno TSV 3.3\n{header}\n\n" + "".join(f"{row}\n" for row in rows)


def test_webanno_with_stacks_subtokens_escapes_and_utf16_offsets(read):
    content = webanno(
        [f"{CORE}.lexmorph.type.pos.POS|PosValue", NAMED_ENTITY],
        "#Sentence.id=s1",
        "#Text=😊 Bodø",
        r"#Text=Havn \[Oslofjorden",
        "1-1\t5-7\t😊\tX\t*\t*\t",
        "1-2\t8-12\tBodø\tN\t*[1]|*[2]\tORG[1]|big\\_city[2]\t",
        "1-3\t13-17\tHavn\tN\t*[1]\tORG[1]\t",
        "1-4\t18-19\t\\[\tX\t_\t_\t",
        "1-5\t19-30\tOslofjorden\tN\t_\t_\t",
        "1-5.1\t19-23\tOslo\t_\tQ585\tLOC\t",
    )
    (doc,), report = read("a.tsv", content)
    assert doc.text == "😊 Bodø\nHavn [Oslofjorden"
    assert entities(doc) == [("Bodø\nHavn", "ORG"), ("Bodø", "big_city"), ("Oslo", "LOC")]
    assert notes(report) == [
        (None, "left out the layer POS"),
        (9, "dropped a region that has no label"),
        (14, "split a token at an entity's edge"),
    ]


def test_webannos_custom_layers_are_chosen_by_name(read):
    content = webanno(
        ["webanno.custom.Flag|", "webanno.custom.Drug|kind"], "#Text=Salt", "1-1\t0-4\tSalt\t*\tfood"
    )
    with pytest.raises(InputError, match=r"Drug\.kind.*--spans-key"):
        read("a.tsv", content)
    for key in "Drug", "Drug.kind":
        assert entities(*read("a.tsv", content, spans_key=key)[0]) == [("Salt", "food")]


def test_an_inception_project_gives_the_curated_version_or_else_the_fullest(blank, tmp_path):
    def version(text, *labels):
        rows = [
            f"1-{i + 1}\t{2 * i}-{2 * i + 1}\t{text[2 * i]}\t_\t{label}" for i, label in enumerate(labels)
        ]
        return webanno([NAMED_ENTITY], f"#Text={text}", *rows)

    files = {
        "annotation/one.txt/kari.tsv": version("a b", "X", "X"),
        "curation/one.txt/CURATION_USER.tsv": version("a b", "_", "Y"),
        "annotation/two.txt/INITIAL_CAS.tsv": version("c d", "X", "X"),
        "annotation/two.txt/kari.tsv": version("c d", "Z", "_"),
        "annotation/two.txt/ola.tsv": webanno([], "#Text=c d", "1-1\t0-1\tc", "1-2\t2-3\td"),
        "source/one.txt": "a b",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert [entities(doc) for doc in read_docs(tmp_path, blank("xx"))[0]] == [[("b", "Y")], [("c", "Z")]]


def test_pubtator_with_several_articles_and_blanked_punctuation(read):
    content = '1|t|Tarn  plus \n1|a|\n1\t0\t11\tTarn "plus"\tDisease\n\n'
    content += "2|t|Title\n2|a|No rash.\n2\t9\t13\trash\tDisease\t-1\n"
    docs, report = read("a.txt", content)
    assert [(doc.user_data["id"], entities(doc)) for doc in docs] == [
        ("1", [("Tarn  plus", "Disease")]),
        ("2", [("rash", "Disease")]),
    ]
    assert notes(report)[0] == (3, "kept an entity whose punctuation differs from the text's")
    assert entities(read("a.txt", content.replace("Title", "Title  "))[0][1]) == [("rash", "Disease")]
    with pytest.raises(InputError, match=r"a\.txt:7: the text at 8 to 12 is ' ras'"):
        read("a.txt", content.replace("9\t13", "8\t12"))


def annotation(text, *locations):
    places = [{"offset": offset, "length": length} for offset, length in locations]
    return {"infons": {"type": "X"}, "text": text, "locations": places}


@pytest.mark.parametrize("wide", [0, 1], ids=["characters", "bytes"])
@pytest.mark.parametrize("wrapper", ["documents", "PubTator3"])
def test_bioc_json_in_either_unit_with_sentences_gaps_and_document_annotations(read, wide, wrapper):
    sentences = [
        {"offset": 100, "text": "B and T cells.", "annotations": [annotation("B cells", (100, 1), (108, 5))]},
        {"offset": 115, "text": "No β rash.", "annotations": []},
    ]
    document = {
        "id": "7",
        "infons": {},
        "passages": [
            {"offset": 0, "text": "α salt", "annotations": [annotation("salt", (2 + wide, 4))]},
            {"offset": 100, "text": "", "sentences": sentences},
        ],
        "annotations": [annotation("rash", (120 + wide, 4))],
    }
    docs, _ = read("a.json", json.dumps({"source": "", wrapper: [document]}), sentences=True, strict=True)
    assert [(doc.text, entities(doc)) for doc in docs] == [
        ("α salt", [("salt", "X")]),
        ("B and T cells.", [("B ... cells", "X")]),
        ("No β rash.", [("rash", "X")]),
    ]


def test_a_wrong_bioc_offset_is_placed_by_line_and_document(read):
    content = """<collection><document><id>7</id><passage><offset>0</offset><text>No rash</text>
    <annotation><infon key="type">X</infon><location offset="2" length="4"/><text>rash</text></annotation>
    </passage></document></collection>"""
    with pytest.raises(InputError, match=r"a\.xml:2: .* but the entity says 'rash' \(id 7\)"):
        read("a.xml", content)
