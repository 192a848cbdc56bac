import pytest

from bimpm_allennlp.training import bfloat16
from tests.support import metrics_of, train


@pytest.mark.parametrize(
    ("available", "name"), [(False, "bimpm_bfloat16"), (True, "bimpm_allennlp.Bfloat16Trainer")]
)
def test_only_a_processor_with_bfloat16_changes_the_loss_and_only_slightly(
    available, name, quora, tmp_path, monkeypatch
):
    monkeypatch.setattr(bfloat16, "processor_has_bfloat16", lambda: available)
    archive = train("quora", tmp_path, trainer__type=name)
    loss, in_float32 = (metrics_of(x)["validation_loss"] for x in (archive, quora))
    assert loss == pytest.approx(in_float32, abs=0.02)
    assert (loss != in_float32) == available
