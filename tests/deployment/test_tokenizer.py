import re
from itertools import product

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokenizer import Tokenizer
from spacy.vocab import Vocab

from spacy_ner_grammar.deployment.tokenizer import skip_plain_words

PARTS = [
    "Oslo",
    "dont",
    "km",
    "US",
    "bl",
    "a",
    "ÆRE",
    "кг",
    "5",
    "$",
    ".",
    ",",
    "-",
    "'s",
    "/",
    ":)",
    " ",
    "\n",
]


@pytest.mark.parametrize("lang", ["nb", "en"])
def test_the_tokens_do_not_change(lang):
    plain, quick = spacy.blank(lang).tokenizer, spacy.blank(lang).tokenizer
    skip_plain_words(quick)
    assert quick.token_match("Tromsø") and not quick.token_match("Tromsø\n")

    @given(st.lists(st.sampled_from(PARTS), min_size=20, max_size=80).map("".join))
    def check(text):
        assert [token.text for token in quick(text)] == [token.text for token in plain(text)]

    check()


@pytest.mark.parametrize(
    ("pattern", "splits_letters"),
    [
        (r"(?<=[a-z])(?=[A-Z])", True),
        (r"-|(?:ing|,)$", True),
        (r"[^0-9]", True),
        (r"-?\w", True),
        (r"(?<!\d)x", True),
        ("(?i:\u212a)", True),  # The Kelvin sign matches k.
        (r"(?<=[0-9])(?:km|m)$", False),
        (r"US\$|\.\.+|[\d\s]", False),
        (r"(?<=\S)-(?=\S)", False),
    ],
)
def test_a_rule_that_can_split_letters_is_left_to_do_so(pattern, splits_letters):
    tokenizer = Tokenizer(Vocab(), infix_finditer=re.compile(pattern).finditer)
    skip_plain_words(tokenizer)
    assert (tokenizer.token_match is None) == splits_letters


@pytest.mark.parametrize(
    ("pattern", "steps_over_letters"),
    [
        (r"(?<=[0-9])(?:km|m)|\.+|(?<=[a-z])-(?=[a-z])", True),
        (r"(?<=[a-z]\.)(?=[A-Z])", True),
        (r"US\$|-", False),
        (r"(?<=[0-9][a-z])m", False),
        (r"(?<!-)m|-", False),
        (r"-*m", False),
        (r"(?:-|)(?=m\.)", False),
        (r"(?u)-", False),
    ],
)
def test_a_search_steps_over_letters_only_if_it_finds_the_same(pattern, steps_over_letters):
    plain = re.compile(pattern).finditer
    tokenizer = Tokenizer(Vocab(), infix_finditer=plain)
    skip_plain_words(tokenizer)
    assert (tokenizer.infix_finditer != plain) == steps_over_letters
    for text in map("".join, product(["US", "$", "k", "m", "5", ".", "-"], repeat=4)):
        assert [each.span() for each in tokenizer.infix_finditer(text)] == [
            each.span() for each in plain(text)
        ]
