import numpy as np
import pytest
import tiny

from spacy_ner_grammar.runtime.learned import Calibration


def test_the_fit_recovers_a_known_distortion():
    generator, truth = np.random.default_rng(0), Calibration(0.5, -0.7)
    raw = generator.beta(0.5, 0.3, size=8000).tolist()
    fitted = Calibration.fit(raw, [generator.random() < truth(p) for p in raw])
    assert fitted == pytest.approx(truth, abs=0.08)
    assert fitted.inverse(fitted(0.3)) == pytest.approx(0.3)


def test_with_no_evidence_scores_stay_as_they_are():
    assert Calibration.fit([], []) == pytest.approx((1, 0))


def test_scores_fall_when_dev_shows_the_model_to_be_wrong(nlp, factory):
    text = tiny.texts(factory)[0]
    pipe = nlp.get_pipe(factory)
    pipe.cfg["threshold"] = 0.0
    before = max(tiny.scores(tiny.run(nlp, text), factory))
    wrong = tiny.examples(nlp, factory)[0]
    wrong.reference = tiny.gold_doc(nlp, text, [])
    pipe.calibrate([wrong] * 50)
    assert max(tiny.scores(tiny.run(nlp, text), factory)) < 0.5 < before
