import numpy as np
import pytest
import srsly
from srsly.msgpack import msgpack_decoders, msgpack_encoders
from thinc.compat import has_cupy_gpu

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.process import find_codecs_once, use_gpu


def test_srsly_keeps_its_codecs_and_stops_searching_for_more(monkeypatch):
    find_codecs_once()
    for codecs in msgpack_encoders, msgpack_decoders:
        monkeypatch.setattr(codecs, "get_entry_points", lambda: pytest.fail("searched again"))
    assert srsly.msgpack_loads(srsly.msgpack_dumps(np.arange(3))).tolist() == [0, 1, 2]


@pytest.mark.skipif(has_cupy_gpu, reason="needs a machine with no GPU")
def test_a_missing_gpu_says_what_to_install():
    with pytest.raises(InputError, match=r"spacy-ner-grammar\[cuda13\]"):
        use_gpu(0)
