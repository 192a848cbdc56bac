import shutil
from unittest.mock import patch

import pytest
from allennlp.common.checks import ConfigurationError
from allennlp.training import GradientDescentTrainer

from bimpm_runtime import Pair
from reproduction import own_data, own_data_tables, report, schedule
from reproduction.runs import Run
from reproduction.schedule import Records, complete
from reproduction.searching import Collection
from tests.support import FORMATS, ROOT, evaluate, metrics_of, read_json_lines


def record(config, seed, accuracy, pairs=76_838):
    scores = {"accuracy": accuracy}
    fixed = {"benchmark": "Quora", "parameters": 10**6, "dev": scores, "test": scores}
    return {"config": config, "seed": seed, "training_pairs": pairs, **fixed}


@pytest.fixture
def snli(tmp_path, monkeypatch):
    """Makes runs on a tiny local SNLI, in this process."""
    (tmp_path / "data/snli").mkdir(parents=True)
    for part in ("train", "dev", "test"):
        shutil.copy(FORMATS / "snli.jsonl", tmp_path / f"data/snli/{part}.jsonl")
    (tmp_path / "vectors.txt").write_text("the" + " 0.5" * 300 + "\n")
    monkeypatch.setattr(
        schedule, "_in_processes", lambda work, runs, *_: ((run, work(run)) for run in runs)
    )
    monkeypatch.setattr("logging.root.handlers", [])
    places = (tmp_path / name for name in ("models", "data", "vectors.txt"))
    return lambda name, seed, places=tuple(places): Run(name, seed, *places)


def test_runs_are_recorded_once_and_other_data_is_refused(snli, tmp_path):
    records = Records(tmp_path / "records.jsonl")
    assert complete([snli("snli_ensemble", 1), snli("snli", 2)], records, 1) == []
    assert list(records.read()) == [*(("snli", n) for n in (1, 2, 3, 4)), ("snli_ensemble", 1)]
    run = snli("snli", 2)
    measured = evaluate(run.archive, run.test_file, tmp_path)["accuracy"]
    assert records.read()["snli", 2]["test"]["accuracy"] == pytest.approx(measured, abs=1e-5)
    assert records.read()["snli_ensemble", 1]["pairs_per_second"] > 0

    before = records.path.read_text()
    shutil.rmtree(tmp_path / "models")
    complete([snli("snli", 1)], records, 1)
    assert (records.path.read_text(), (tmp_path / "models").exists()) == (before, False)
    with open(tmp_path / "data/snli/train.jsonl", "a") as file:
        file.write('{"sentence1": "a", "sentence2": "b", "gold_label": "neutral"}\n')
    with pytest.raises(ConfigurationError, match="other settings or data"):
        complete([snli("strong/snli", 1)], records, 1)


def test_an_interrupted_run_is_resumed_and_never_serves_other_data(snli, tmp_path):
    def interrupt(trainer, epoch):
        if epoch == 1:
            raise KeyboardInterrupt
        return train_epoch(trainer, epoch)

    run, train_epoch = snli("strong/snli", 1), GradientDescentTrainer._train_epoch
    with (
        patch.object(GradientDescentTrainer, "_train_epoch", interrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        run.finish()
    assert run.archive.exists()
    records = [run.finish()]
    assert metrics_of(run.archive)["epoch"] == 7
    assert "`strong/snli`" in report.tables(records)

    (tmp_path / "vectors.txt").write_text("a" + " 0.5" * 300 + "\n")
    with pytest.raises(ConfigurationError, match="other settings or data: move it"):
        snli("strong/snli", 1).finish()


def test_tables_give_mean_deviation_noise_and_the_share_of_data(tmp_path):
    records = [record("quora", n, x) for n, x in enumerate([0.82, 0.83, 0.84])]
    records += [record("ablations/quora_plain_cosine", 1, 0.80, pairs=384_348)]
    records += [record("ablations/quora_perspectives_5", 1, 0.82)]
    text = report.tables([*records, record("quora_large", 1, 0.85)])
    assert "| `quora_large` | **20% of train** | 1 | 85.0 |" in text
    assert "| `quora` | **20% of train** | 3 | 83.0 ± 1.0 | 88.17 |" in text
    assert "| 0 | all | 1 | 80.0 | -3.0 |" in text
    assert "| 82.0 | -1.0, within noise |" in text
    assert "| 10 |  | 0 | not run |" in text
    assert "Table 2" not in text
    report.plot_perspectives(records, tmp_path / "plot.svg")
    assert "Perspectives" in (tmp_path / "plot.svg").read_text()


def test_noise_is_judged_from_the_seeds_of_every_row():
    steady = [record("quora", n, x) for n, x in enumerate([0.829, 0.830, 0.831])]
    steady += [record("baselines/ldc", 1, 0.82)]
    assert "| 82.0 | -1.0 |" in report.tables(steady)
    varied = [record("baselines/siamese_cnn", n, x) for n, x in enumerate([0.79, 0.80, 0.81])]
    assert "| 82.0 | -1.0, within noise |" in report.tables(steady + varied)
    assert "| 82.0 | -1.1, noise unknown |" in report.tables(steady[2:])


def test_the_results_page_shows_the_kept_records():
    tables = report.tables(read_json_lines(ROOT / "docs/results/records.jsonl")).split("### ")
    page = (ROOT / "docs/results.md").read_text()
    assert [table.strip() in page for table in tables[1:]] == [True] * 5


def test_the_results_page_shows_the_kept_records_of_the_own_data_recipes():
    for table in own_data_tables.tables(read_json_lines(ROOT / "docs/results/own_data.jsonl")):
        assert table in (ROOT / "docs/results.md").read_text()


@pytest.mark.parametrize("system", [*own_data.PEERS, "no_matcher", "fast"])
def test_each_system_is_scored_on_the_test_file(system, tmp_path, monkeypatch, tiny_bert):
    monkeypatch.setattr("reproduction.peers.LEARNING_RATE", 0.03)
    monkeypatch.setattr(own_data, "ENCODER", str(tiny_bert))
    monkeypatch.setattr("logging.root.handlers", [])
    (tmp_path / "mrpc").mkdir()
    rows = [("a", "a", 1), ("a", "why to see", 0)] * 40
    for part, flip in ("train", 0), ("dev", 0), ("test", 1):
        lines = (f"{x}\t{y}\t{label ^ flip}\n" for x, y, label in rows)
        (tmp_path / f"mrpc/{part}.tsv").write_text("text1\ttext2\tlabel\n" + "".join(lines))
    record = own_data.Trial(system, "mrpc", 1, tmp_path).finish()
    assert (record["config"], record["test"]) == (f"{system}/mrpc", 0)


def test_a_collection_is_scored_by_chains_of_matches_and_not_on_learnt_pairs():
    pairs = [Pair("a", "b", "1"), Pair("b", "c", "1"), Pair("d", "e", "0"), Pair("f", "g", "1")]
    collection = Collection(pairs, [Pair("c", "d", "0"), Pair("g", "f", "1")], pooled=True)
    assert collection.queries == ["a", "b"]
    assert collection.top_1([["a", "c", "d"], ["e", "a"]]) == 1 / 2
    found = [("a", "c"), ("b", "a"), ("a", "b"), ("d", "e"), ("c", "d"), ("f", "g")]
    assert collection.f1(found) == 2 * 2 / (3 + 3)
    assert collection.best_threshold(dict(zip(found, [9, 7, 7, 5, 8, 1], strict=True))) == 7
