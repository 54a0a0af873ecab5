from itertools import combinations, pairwise

import numpy as np
import pytest
import safetensors.numpy
import spacy
import tiny
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.models.words import fit_subword_embeddings
from spacy_ner_grammar.runtime.features.subwords import SubwordEmbeddings, pack_pieces

PIECES = ["▁", "a", "b", "▁a", "ab", "▁abb", "ba", "bab"]
SCORES = [-1.0, -2.1, -2.2, -2.4, -3.8, -6.6, -4.5, -5.0]
VECTORS = np.random.default_rng(0).normal(size=(len(PIECES), 3))
TABLE = SubwordEmbeddings(pack_pieces(PIECES, SCORES, VECTORS))


@given(st.text("ab", min_size=1, max_size=7), st.lists(st.text("ab▁?\0\n", max_size=4), max_size=3))
def test_a_word_takes_its_likeliest_pieces_among_any_others(word, others):
    text, scores = f"▁{word}", []
    for n_cuts in range(len(text)):
        for cuts in combinations(range(1, len(text)), n_cuts):
            parts = [text[start:stop] for start, stop in pairwise([0, *cuts, len(text)])]
            if set(parts) <= set(PIECES):
                scores.append(sum(SCORES[PIECES.index(part)] for part in parts))
    rows, edges = TABLE.segment([*others, word, *others])
    rows = rows[edges[len(others)] : edges[len(others) + 1]]
    assert "".join(PIECES[row] for row in rows) == text
    assert sum(SCORES[row] for row in rows) == pytest.approx(max(scores))


def test_a_word_has_its_first_its_last_and_their_sum_and_skips_unknown_characters():
    found, unknown = TABLE.look_up(["a?bab", "??"])
    first, last = VECTORS[PIECES.index("▁a")], VECTORS[PIECES.index("bab")]
    assert found == pytest.approx(np.concatenate([first, last, (first + last) / 2**0.5]), abs=0.04)
    assert unknown == pytest.approx(np.tile(VECTORS[0], 3), abs=0.04)


def save_transformer(folder, pieces):
    vocab = [(piece, -3.0) for piece in ["<unk>", "▁", *pieces]]
    tokenizer = Tokenizer(models.Unigram(vocab, unk_id=0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.save(str(folder / "tokenizer.json"))
    table = np.random.default_rng(0).normal(size=(len(vocab), 8))
    safetensors.numpy.save_file({"embeddings.word_embeddings.weight": table}, folder / "model.safetensors")


def test_a_name_that_no_word_uses_is_kept_if_it_is_in_the_languages_alphabet(tmp_path):
    save_transformer(tmp_path, ["A", "a", "b", "▁Abba", "▁abba", "▁Анна"])
    tables = fit_subword_embeddings(str(tmp_path), ["Aab"] * 20, n_pieces=10, width=2)
    assert sorted(tables["piece_names"].tobytes().decode().split()) == ["A", "a", "b", "▁", "▁Abba"]


@pytest.mark.parametrize("name", ["norg", "tcaa"])
def test_the_commonest_pieces_are_saved_with_the_model(name, tmp_path):
    save_transformer(tmp_path, ["中", *sorted(set("".join(tiny.texts(name))) - {" "})])
    words = {
        "pieces": str(tmp_path),
        "piece_width": 6,
        "n_pieces": 22,
        "attributes": [],
        "character_width": 0,
    }
    nlp = tiny.untrained(name, {"words": words} | ({"grammar": False} if name == "norg" else {}))
    tiny.train(nlp, tiny.examples(nlp, name), steps=40)
    assert nlp.get_pipe(name).model.shim.tables["piece_vectors"].shape == (22, 6)
    nlp.to_disk(tmp_path / "saved")
    (tmp_path / "model.safetensors").unlink()
    text, entities = tiny.CORPORA[name][0]
    assert tiny.found(spacy.load(tmp_path / "saved")(text), name) == sorted(entities)


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.mark.parametrize("name", ["FacebookAI/xlm-roberta-bsae", "./no/such/folder", "."])
def test_a_name_or_folder_with_no_transformer_is_an_error(name, offline):
    with pytest.raises(InputError, match="`pieces`"):
        tiny.overfit("norg", {"words": {"pieces": name}})


def test_a_default_transformer_is_downloaded_at_its_pinned_commit(monkeypatch, tmp_path):
    save_transformer(tmp_path, ["a", "b"])
    asked = set()

    def download(name, file, revision):
        asked.add((name, revision))
        return tmp_path / file

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert fit_subword_embeddings("FacebookAI/xlm-roberta-base", ["ab"], n_pieces=3, width=2)
    assert asked == {("FacebookAI/xlm-roberta-base", "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089")}


def test_offline_the_default_model_says_so_and_trains_without(offline, caplog):
    nlp = tiny.overfit("norg", {"words": {"pieces": "FacebookAI/xlm-roberta-base"}})
    assert "Training goes on without subword embeddings" in caplog.text
    text, entities = tiny.CORPORA["norg"][0]
    assert tiny.found(tiny.run(nlp, text), "norg") == sorted(entities)
