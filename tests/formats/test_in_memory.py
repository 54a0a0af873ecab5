import numpy as np
import pytest
from formats.gold_view import entities
from spacy.training import Example

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import to_docs


def test_every_kind_of_item_becomes_a_doc_in_its_place(blank):
    nlp = blank("xx")
    example = Example.from_dict(nlp("Ola sover"), {"entities": [(0, 3, "PER")]})
    items = [
        ("🎉 abcdef", {"entities": [(np.int64(4), 6, "X")]}),
        example,
        {"tokens": np.array(["i", "Bodø"]), "tags": ["O", "B-LOC"]},
        example.predicted,
        {"text": "Hei", "spans": []},
    ]
    docs, report = to_docs(iter(items), nlp)
    assert [entities(doc) for doc in docs[::2]] == [[("cd", "X")], [("Bodø", "LOC")], []]
    assert docs[1] is example.reference
    assert docs[3] is example.predicted
    assert [origin.line for origin in report.origins] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("item", "cause"), [(7, "has a int"), (("Ola", {"entities": [(0, 9, "PER")]}), "does not fit")]
)
def test_a_bad_item_is_named_by_its_number(blank, item, cause):
    with pytest.raises(InputError, match=f"<gold>:2: .*{cause}"):
        to_docs([("Kari", {"entities": []}), item], blank("xx"))
