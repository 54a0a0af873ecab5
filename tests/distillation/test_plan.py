from pathlib import Path

import pytest

from spacy_ner_grammar.distillation.plan import NO_GOLD, student_job
from spacy_ner_grammar.training.options import TrainingJob


@pytest.mark.parametrize(
    ("model", "train", "weight_decay", "gold_finish"),
    [("tcaa", Path("gold"), None, 0.25), ("tcaa", NO_GOLD, 0.02, None), ("norg", Path("gold"), 0.02, None)],
)
def test_only_tcaa_with_gold_keeps_its_weight_decay_and_ends_on_more_gold(
    model, train, weight_decay, gold_finish, tmp_path
):
    job = TrainingJob(train=train, dev=None, output=tmp_path / "student", model=model, lang="en")
    overrides = student_job(job, tmp_path / "teacher").overrides
    assert overrides.get("training.optimizer.L2") == weight_decay
    assert overrides.get("corpora.silver.gold_finish") == gold_finish
