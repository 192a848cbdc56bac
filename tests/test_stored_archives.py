"""Archives and exports of each format. They are never regenerated, and must always answer alike."""

import pytest

import bimpm_runtime
from bimpm_allennlp import PairPredictor
from tests.support import FORMAT_1, read_json_lines

NAMES = sorted(path.name.removesuffix(".tar.gz") for path in FORMAT_1.glob("*.tar.gz"))


def test_every_kind_of_model_is_kept():
    assert len(NAMES) == 14


@pytest.mark.parametrize("name", NAMES)
def test_a_format_1_archive_gives_its_stored_predictions(name):
    predictor = PairPredictor.from_path(FORMAT_1 / f"{name}.tar.gz", import_plugins=False)
    check_answers(predictor, name)


@pytest.mark.parametrize("name", ["large", "strong", "transformer_joint", "transformer_words"])
def test_a_format_1_export_gives_its_archives_stored_predictions(name):
    check_answers(bimpm_runtime.load(FORMAT_1.with_name("export_1") / name), name)


def check_answers(predictor, name):
    *pairs, ranked = predictor.predict_many(read_json_lines(FORMAT_1 / "requests.jsonl"))
    *stored_pairs, stored_ranked = read_json_lines(FORMAT_1 / f"{name}.jsonl")
    for now, then in zip(pairs, stored_pairs, strict=True):
        assert now == {**then, "probabilities": pytest.approx(then["probabilities"], abs=1e-5)}
    assert ranked["ranking"] == [pytest.approx(hit, abs=1e-5) for hit in stored_ranked["ranking"]]
