"""The vectors and the segmenter of BEM-NER's `paper` rows."""

import numpy as np
import pytest
import spacy
import srsly

from scripts import chinese_vectors
from scripts.chinese_vectors import VECTORS, dictionary, join_vectors, train_vectors


def test_the_dictionary_has_common_words_and_characters_but_no_latin_letter():
    assert dictionary([["北京", "OK"]] * 10 + [["京东", "x1", "!"]] * 9) == [
        "!",
        "OK",
        "东",
        "京",
        "北",
        "北京",
    ]


def test_joined_vectors_keep_the_order_of_words_and_the_angles_of_both_tables():
    vocab = spacy.blank("zh").vocab
    vocab.reset_vectors(shape=(3, 3))
    for word, vector in zip("一二三", 5 * np.eye(3, dtype="f")[[0, 1, 0]], strict=True):
        vocab.set_vector(word, vector)
    joined = join_vectors(vocab, ["四", "二", "一"], np.array([[0, 1], [0, 1], [1, 0]], "f"))
    assert [vocab.strings[key] for key in joined] == list("一二三四") and joined.shape[1] == 3
    rows = np.array([joined[vocab.strings[word]] for word in "一二四"])
    np.testing.assert_allclose(rows @ rows.T, [[2, 0, 0], [0, 2, 1], [0, 1, 1]], atol=1e-5)
    np.testing.assert_allclose(rows @ joined[vocab.strings["三"]], [1, 0, 0], atol=1e-5)


@pytest.mark.slow
def test_the_trained_base_has_new_words_and_cuts_rare_ones_into_characters(pretrained, tmp_path, monkeypatch):
    pretrained("zh_core_web_md")
    srsly.write_jsonl("zh.jsonl", [{"text": "我们喜欢北京𠀀"}] * 12 + [{"text": "我们喜欢上海"}])
    monkeypatch.setattr(
        chinese_vectors, "public_text", lambda _: ([tmp_path / "zh.jsonl"], [{"name": "Ours"}])
    )
    train_vectors()
    nlp = spacy.load(VECTORS)
    assert [token.text for token in nlp("北京喜欢上海")] == ["北京", "喜欢", "上", "海"]
    assert nlp.vocab.get_vector("𠀀").any() and nlp.vocab.vectors_length == 300 and not nlp.pipe_names
    assert (
        nlp.meta["sources"][0]["name"].startswith("zh_core_web_md")
        and {"name": "Ours"} in nlp.meta["sources"]
    )
