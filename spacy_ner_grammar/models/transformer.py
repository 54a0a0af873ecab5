"""`Transformer.v1`: any Hugging Face encoder, fine-tuned under any of the models, on a CPU too."""

import copy
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import spacy
import torch
from spacy.tokens import Doc
from spacy.util import logger, registry
from thinc.api import Model, torch2xp, xp2torch

from ..errors import InputError
from ..layers.int8 import use_int8
from ..layers.transformer import WordTransformer
from ..runtime.features.word_pieces import PieceReader
from .adapter import Tables, TorchShim
from .hub import revision

# What the configs of different encoders call their dropouts.
_DROPOUTS = (
    "hidden_dropout_prob",
    "attention_probs_dropout_prob",
    "dropout",
    "attention_dropout",
    "embedding_dropout",
    "mlp_dropout",
)
_MOST_PIECES = 512


def _make(saved: dict[str, Any], **options: Any) -> WordTransformer:
    from transformers import AutoConfig, AutoModel

    encoder = AutoModel.from_config(AutoConfig.for_model(**saved["config"]), dtype=torch.float32)
    encoder.pooler = None
    return WordTransformer(encoder, **options)


class TransformerShim(TorchShim):
    """Holds the encoder. Its `cfg` has the encoder's config and tokenizer, so loading needs no model hub."""

    def __init__(self, make: Callable, *, int8: bool, averaging: float, learn_rate_scale: float) -> None:
        super().__init__(make, averaging=averaging, learn_rate_scale=learn_rate_scale)
        self._int8 = int8
        self._in_integers: WordTransformer | None = None

    def build(self, sizes: dict[str, Any], tables: Tables) -> None:
        """Make the tokenizer, and an encoder with random weights."""
        from tokenizers import Tokenizer

        super().build(sizes, tables)
        tokenizer = Tokenizer.from_str(sizes["tokenizer"])
        self.reader = PieceReader(tokenizer, max_pieces=sizes["max_pieces"], padding_id=sizes["padding_id"])

    def from_bytes(self, data: bytes) -> Self:
        """Build the encoder that `to_bytes` stored."""
        from transformers.initialization import no_init_weights

        # Drawing random weights that are about to be replaced takes most of a load.
        with no_init_weights():
            return super().from_bytes(data)

    @property
    def predictor(self) -> WordTransformer:
        """The module to predict with: the network, or with `int8` a copy that shares its weights."""
        if not self._int8:
            return self.network
        if self._in_integers is None:
            shared = {id(parameter): parameter for parameter in self.network.parameters()}
            predictor = copy.deepcopy(self.network, shared)
            use_int8(predictor.encoder)
            self._in_integers = predictor
        return self._in_integers

    def _weights_changed(self) -> None:
        self._in_integers = None


def _pretrained(name: str) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """A Hugging Face encoder's `cfg` for the shim, and its weights."""
    from transformers import AutoModel, AutoTokenizer, logging

    # transformers would print a table of the checkpoint's other heads, which are not wanted here.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        encoder, report = AutoModel.from_pretrained(
            name, revision=revision(name), dtype=torch.float32, output_loading_info=True
        )
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision(name))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load this transformer: {error}", name) from error
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        logger.warning(f"{name} lacks {len(missing)} weights, such as {missing[0]}, so those start at random")
    sizes = {
        "config": encoder.config.to_dict(),
        "tokenizer": tokenizer.backend_tokenizer.to_str(),
        "max_pieces": min(tokenizer.model_max_length, _MOST_PIECES),
        "padding_id": tokenizer.pad_token_id,
    }
    return sizes, encoder.state_dict()


def _fine_tuned(folder: str) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The `cfg` and the weights of the encoder inside a trained pipeline."""
    for _, pipe in spacy.load(folder).components:
        model = getattr(pipe, "model", None)
        for node in model.walk() if isinstance(model, Model) else ():
            for shim in node.shims:
                if isinstance(shim, TransformerShim):
                    return dict(shim.cfg), shim.network.encoder.state_dict()
    raise InputError("this pipeline has no encoder that `--config transformer` trained", folder)


def _adapted(config: dict[str, Any], *, n_layers: int | None, dropout: float) -> dict[str, Any]:
    """An encoder's config with this dropout, and with at most its lowest `n_layers` layers."""
    from transformers import CONFIG_MAPPING

    config = config | {key: dropout for key in _DROPOUTS if key in config}
    key = CONFIG_MAPPING[config["model_type"]].attribute_map.get("num_hidden_layers", "num_hidden_layers")
    config[key] = min(n_layers or config[key], config[key])
    if config.get("layer_types"):
        config["layer_types"] = config["layer_types"][: config[key]]
    return config


def _init(
    model: Model, X: object = None, Y: object = None, *, name: str, n_layers: int | None, dropout: float
) -> None:
    sizes, weights = _fine_tuned(name) if Path(name, "config.cfg").is_file() else _pretrained(name)
    config = _adapted(sizes["config"], n_layers=n_layers, dropout=dropout)
    shim = model.shims[0]
    assert isinstance(shim, TransformerShim)
    shim.build(sizes | {"config": config}, {})
    encoder = shim.network.encoder
    encoder.load_state_dict({key: weights[key] for key in encoder.state_dict()})
    model.set_dim("nO", shim.network.width, force=True)


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list, Callable]:
    shim = model.shims[0]
    assert isinstance(shim, TransformerShim)
    if not docs:
        return [], lambda _: docs
    network = shim.learner if is_train else shim.predictor
    device = next(network.parameters()).device
    pieces = [torch.from_numpy(array).to(device) for array in shim.reader.read(docs)]
    with torch.set_grad_enabled(is_train):
        vectors = network(*pieces)

    def backprop(gradients: list) -> list[Doc]:
        vectors.backward(torch.cat([xp2torch(gradient) for gradient in gradients]))
        return docs

    edges = list(accumulate(map(len, docs)))[:-1]
    return [torch2xp(part) for part in vectors.detach().tensor_split(edges)], backprop


@registry.architectures("spacy_ner_grammar.Transformer.v1")
def build_transformer(
    name: str,
    *,
    n_layers: int | None = None,
    frozen_layers: int = 0,
    dropout: float = 0.1,
    mixed_precision: bool = True,
    int8: bool = False,
    averaging: float = 0.0,
    learn_rate_scale: float = 1.0,
) -> Model:
    """A Hugging Face encoder, or a trained pipeline's, as a `tok2vec`. Its table of word pieces never trains.

    name: a name or folder. From a trained pipeline it takes the encoder alone, so the labels may differ.
    n_layers: the most layers to keep, from the lowest. Null keeps all.
    frozen_layers: how many of the lowest do not train. The top one always does.
    dropout: the encoder's own dropout.
    mixed_precision: whether to train in bfloat16 where the processor has it.
    int8: whether to predict in integers on an x86 CPU. The saved weights are floats.
    averaging: the decay of the moving average of its weights, or 0 for none.
    learn_rate_scale: its learning rate, as a multiple of the config's.
    """
    for setting, value in ("n_layers", n_layers or 0), ("frozen_layers", frozen_layers):
        if value < 0:
            raise InputError(f"{setting} is {value}, but must not be negative")
    make = partial(_make, frozen_layers=frozen_layers, mixed_precision=mixed_precision)
    shim = TransformerShim(make, int8=int8, averaging=averaging, learn_rate_scale=learn_rate_scale)
    init = partial(_init, name=name, n_layers=n_layers, dropout=dropout)
    return Model("transformer", _forward, init=init, dims={"nO": None}, shims=[shim])
