import json
import os
import shutil
import signal
import threading

import numpy as np
import onnxruntime
import pytest
import spacy
import tiny
import torch
from spacy.tokens import Doc
from thinc.api import Adam, Model
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedTokenizerFast

from spacy_ner_grammar.deployment.onnx.graphs import find_transformer, transformer_graph
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.models import hub
from spacy_ner_grammar.models.table import MODELS
from spacy_ner_grammar.models.transformer import build_transformer
from spacy_ner_grammar.training.config import shipped_config


def settings(folder, **others):
    return {"tok2vec": {"@architectures": "spacy_ner_grammar.Transformer.v1", "name": str(folder), **others}}


@pytest.mark.slow
def test_it_is_fine_tuned_above_its_frozen_layers_and_loads_without_its_source(factory, tiny_bert, tmp_path):
    source = tmp_path / "bert"
    source.symlink_to(tiny_bert)
    nlp = tiny.untrained(factory, settings(source, frozen_layers=1, int8=True, learn_rate_scale=0.1))
    data = tiny.examples(nlp, factory)
    nlp.initialize(lambda: data)
    network = nlp.get_pipe(factory).model.tok2vec.shims[0].network
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    tiny.run(nlp, tiny.texts(factory)[0])  # What this packs into integers must not outlive training.
    tiny.train(nlp, data, steps=40, initialize=False)
    changed = {name for name, tensor in network.state_dict().items() if not tensor.equal(before[name])}
    assert changed == {name for name in before if ".layer.1." in name}
    nlp.to_disk(tmp_path / "saved")
    source.unlink()
    loaded = spacy.load(tmp_path / "saved")
    for text, entities in tiny.CORPORA[factory]:
        assert tiny.found(tiny.run(loaded, text), factory) == sorted(entities)
        assert tiny.scores(tiny.run(loaded, text), factory) == tiny.scores(tiny.run(nlp, text), factory)


def test_a_trained_pipeline_serves_as_the_encoder_of_another(tiny_bert, saved, tmp_path):
    nlp = tiny.overfit("norg", settings(tiny_bert))
    nlp.to_disk(tmp_path)
    docs = [nlp.make_doc("Kari bor i Bodø")]
    fine_tuned = nlp.get_pipe("norg").model.tok2vec.predict(docs)[0]
    assert build_transformer(str(tmp_path)).initialize().predict(docs)[0] == pytest.approx(
        fine_tuned, abs=1e-6
    )
    assert build_transformer(str(tiny_bert)).initialize().predict(docs)[0] != pytest.approx(
        fine_tuned, abs=0.01
    )
    shallow = build_transformer(str(tmp_path), n_layers=1).initialize()
    assert len(shallow.shims[0].network.encoder.encoder.layer) == 1
    with pytest.raises(InputError, match="this pipeline has no encoder"):
        build_transformer(str(saved / "norg")).initialize()


def test_each_word_is_given_its_own_pieces_however_long_the_text(tiny_bert):
    model = build_transformer(str(tiny_bert)).initialize()
    words = ["Kari", "bor", "i", "Bodø"] * 200
    docs = [Doc(spacy.vocab.Vocab(), words), Doc(spacy.vocab.Vocab(), ["\u200d"])]
    ids, mask, first, last = model.shims[0].reader.read(docs)
    pieces = (tiny_bert / "tokenizer.json").read_text(encoding="utf-8")
    names = {i: piece for piece, i in spacy.util.srsly.json_loads(pieces)["model"]["vocab"].items()}
    assert len(ids) >= 6 and mask.sum(axis=1).max() <= 512
    assert [names[i] for i in ids.ravel()[first[:-1]]] == [word[0] for word in words]
    assert [names[i][-1] for i in ids.ravel()[last[:-1]]] == [word[-1] for word in words]
    vectors = model.predict(docs)
    assert [len(array) for array in vectors] == [800, 1]
    assert np.abs(vectors[0]).sum(axis=1).min() > 0


def test_only_weights_that_a_checkpoint_lacks_are_reported(tiny_bert, tmp_path, caplog):
    build_transformer(str(tiny_bert)).initialize()
    assert not caplog.text
    deeper = shutil.copytree(tiny_bert, tmp_path / "bert")
    config = json.loads((deeper / "config.json").read_text())
    (deeper / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    build_transformer(str(deeper)).initialize()
    assert "lacks 16 weights, such as encoder.layer.2." in caplog.text


def test_a_transformer_that_cannot_be_loaded_is_named(tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path}: cannot load this transformer"):
        build_transformer(str(tmp_path)).initialize()


def test_a_pinned_encoder_and_its_tokenizer_are_asked_for_at_that_commit(tiny_bert, monkeypatch):
    asked = []
    for loader in AutoModel, AutoTokenizer:

        def load(name, *, revision, real=loader.from_pretrained, **options):
            asked.append((name, revision))
            return real(tiny_bert, **options)

        monkeypatch.setattr(loader, "from_pretrained", load)
    build_transformer("FacebookAI/roberta-base").initialize()
    assert asked == 2 * [("FacebookAI/roberta-base", hub.REVISIONS["FacebookAI/roberta-base"])]


def paper_tcaa(**changes):
    """The initialised encoder of TCAA's `paper` config, which is spacy-transformers'."""
    encoder = shipped_config("tcaa", "paper")["components"]["tcaa"]["model"]["tok2vec"]
    nlp = tiny.untrained("tcaa", {"tok2vec": encoder | changes})
    nlp.initialize(lambda: tiny.examples(nlp, "tcaa"))
    return nlp.get_pipe("tcaa").model.tok2vec


@pytest.mark.parametrize("own", [{}, {"revision": "a-branch"}], ids=["pinned", "the config's own"])
def test_the_papers_bert_is_asked_for_at_one_commit_weights_and_all(tiny_bert, monkeypatch, own):
    asked = {}
    for loader in AutoModel, AutoTokenizer, AutoConfig:

        def load(name, *, loader=loader, real=loader.from_pretrained, **options):
            asked[loader, name] = options.pop("revision", None)
            return real(tiny_bert, **options)

        monkeypatch.setattr(loader, "from_pretrained", load)
    paper_tcaa(transformer_config=own)
    name = "google-bert/bert-base-cased"
    found = [asked[loader, name] for loader in (AutoModel, AutoTokenizer, AutoConfig)]
    assert found == 3 * [own.get("revision", hub.REVISIONS[name])]


def test_the_papers_word_is_the_mean_of_its_pieces(tiny_bert):
    """TCAA's equation 1, up to the BiLSTM. The tiny BERT has a piece for each character."""
    doc = spacy.blank("en")(tiny.texts("tcaa")[0])
    (found,) = paper_tcaa(name=str(tiny_bert)).predict([doc])
    inputs = AutoTokenizer.from_pretrained(tiny_bert)(doc.text, return_tensors="pt")
    pieces = AutoModel.from_pretrained(tiny_bert)(**inputs).last_hidden_state[0, 1:-1].detach()
    for row, own in zip(found, pieces.split([len(token) for token in doc]), strict=True):
        np.testing.assert_allclose(row, own.mean(dim=0), atol=1e-5)


def test_the_encoder_of_every_model_is_pinned():
    assert {model.transformer for model in MODELS.values()} <= set(hub.REVISIONS)


# Other kinds of encoder: those of MiniLM, DistilBERT, distilroberta and ModernBERT.

KINDS = {
    "bert": {},
    "distilbert": {"hidden_dim": 16},
    "roberta": {"max_position_embeddings": 514},
    "modernbert": {"local_attention": 8, "cls_token_id": 0, "sep_token_id": 2},
}
DOCS = list(spacy.blank("nb").pipe(["Kari bor i Bodø nå, sa Ola.", "Nei"]))


def save_encoder(folder, kind):
    """Three random layers. The tokenizer has a piece for each byte, and pads and cuts as MiniLM's does."""
    pieces = ["<s>", "<pad>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.enable_padding(length=16)
    tokenizer.enable_truncation(16)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
    tokens = {"vocab_size": len(pieces), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = AutoConfig.for_model(kind, initializer_range=0.2, **sizes, **tokens, **KINDS[kind])
    AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n_layers", "n_kept"), [(1, 1), (2, 2), (10, 3)])
def test_any_encoder_keeps_only_its_own_layers_trains_the_top_one_and_reloads(
    kind, n_layers, n_kept, tmp_path
):
    name, options = save_encoder(tmp_path, kind), {"n_layers": n_layers, "frozen_layers": 4, "int8": True}
    model = build_transformer(name, **options).initialize()
    encoder, pretrained = model.shims[0].network.encoder, AutoModel.from_pretrained(name).state_dict()
    for key, tensor in encoder.state_dict().items():
        assert tensor.equal(pretrained[key].to(tensor.dtype))

    def layers(keys):
        return {int(part) for key in keys for part in key.split(".") if part.isdigit()}

    before = {key: tensor.clone() for key, tensor in encoder.state_dict().items()}
    assert layers(before) == set(range(n_kept))
    vectors, backprop = model.begin_update(DOCS)
    backprop([np.sin(array) for array in vectors])
    model.finish_update(Adam(0.01))
    assert layers(key for key, new in encoder.state_dict().items() if not new.equal(before[key])) == {
        n_kept - 1
    }
    loaded = build_transformer("gone", **options).from_bytes(model.to_bytes())
    np.testing.assert_array_equal(loaded.predict(DOCS[:1])[0], model.predict(DOCS)[0])


@pytest.mark.parametrize("setting", ["n_layers", "frozen_layers"])
def test_a_negative_number_of_layers_is_refused(setting):
    with pytest.raises(InputError, match=f"{setting} is -1"):
        build_transformer("any", **{setting: -1})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["roberta", "modernbert"])
def test_other_encoders_export_for_any_length(kind, tmp_path):
    model = build_transformer(save_encoder(tmp_path, kind), n_layers=2).initialize()
    encoder = find_transformer(model).encoder
    session = onnxruntime.InferenceSession(transformer_graph(encoder, int8=True))
    for shape in (1, 3), (3, 40):  # Shorter and longer than ModernBERT's local attention.
        ids = torch.randint(3, 200, shape)
        found = torch.from_numpy(session.run(None, {"ids": ids.numpy()})[0])
        assert torch.cosine_similarity(found, encoder(input_ids=ids).last_hidden_state, dim=2).min() > 0.995


# In a server


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_is_forked_while_a_thread_is_in_the_encoder_can_read_a_text(tiny_bert):
    nlp = tiny.untrained("norg", settings(tiny_bert))
    nlp.initialize(lambda: tiny.examples(nlp, "norg"))
    model, text = nlp.get_pipe("norg").model, tiny.texts("norg")[0]
    encoder, inside, forked = model.tok2vec, threading.Event(), threading.Event()

    def linger(_, docs, is_train):
        if not inside.is_set():
            inside.set()
            forked.wait(0.2)
        return encoder(docs, is_train)

    def serve():
        tiny.run(nlp, text)
        # A thread that ends takes a lock inside MKL, after Python is done with it. No fork can wait for that.
        forked.wait()

    model.layers[0] = Model("lingering", linger)
    thread = threading.Thread(target=serve)
    thread.start()
    inside.wait()
    child = os.fork()
    if not child:
        signal.alarm(30)
        try:
            tiny.run(nlp, text)
            os._exit(0)
        finally:
            os._exit(1)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


ON_A_READ_ONLY_DISK = """
import errno, os, sys

def refuse_writes(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[0] != os.devnull
    if writes or event == "os.mkdir" and not os.path.isdir(arguments[0]):
        raise OSError(errno.EROFS, "Read-only file system")

os.environ.pop("TORCHINDUCTOR_CACHE_DIR", None)
sys.addaudithook(refuse_writes)
import spacy
print(list(spacy.load(sys.argv[1])("Kari bor i Bodø").spans))
"""


@pytest.mark.slow
def test_it_loads_and_reads_where_nothing_can_be_written(tiny_bert, tmp_path):
    nlp = tiny.untrained("norg", settings(tiny_bert) | {"grammar": False})
    nlp.initialize(lambda: tiny.examples(nlp, "norg"))
    nlp.to_disk(tmp_path)
    assert tiny.python("-B", "-c", ON_A_READ_ONLY_DISK, tmp_path) == "['norg']\n"
