import pytest
from tokenizers import Tokenizer, models

from spacy_ner_grammar.deployment.vocabulary import cut_vocabulary

PIECES = ["<unk>", "▁Oslo", "▁Москва", "М", "東京", "カメラ", "2024", "▁5км"]
UNIGRAM = Tokenizer(models.Unigram([(piece, -1.0) for piece in PIECES], unk_id=0)).to_str()


@pytest.mark.parametrize(
    ("words", "dropped"),
    [
        (["og", "på"], {"▁Москва", "東京", "カメラ", "▁5км"}),
        (["или"], {"東京", "カメラ"}),
        (["これ"], {"▁Москва", "▁5км"}),
    ],
)
def test_latin_single_letters_and_the_languages_own_scripts_stay(words, dropped):
    cut, old_ids = cut_vocabulary(UNIGRAM, words, padding_id=0)
    new_ids = Tokenizer.from_str(cut).get_vocab()
    assert set(PIECES) - set(new_ids) == dropped
    assert all(PIECES[old_ids[new]] == piece for piece, new in new_ids.items())


def test_a_language_with_no_known_words_keeps_every_piece():
    assert cut_vocabulary(UNIGRAM, [], padding_id=0) == (UNIGRAM, None)
