import gzip
import json
import random
import shutil
import socket
import subprocess
import sys
import zipfile

import pytest
import torch
from allennlp.common import Params
from allennlp.predictors import Predictor

from bimpm_allennlp import InputError
from tests.support import (
    FORMATS,
    SAMPLE,
    VECTORS,
    allennlp,
    config,
    evaluate,
    metrics_of,
    read_json_lines,
    train,
    train_params,
)


def test_the_demo_clearly_beats_chance_on_unseen_topics(demo, tmp_path):
    assert evaluate(demo, SAMPLE / "test.tsv", tmp_path)["accuracy"] > 0.8


def test_the_stored_threshold_gives_the_validation_figures(demo, predictor, tmp_path):
    assert predictor.model.decision.threshold != 0
    again, best = evaluate(demo, SAMPLE / "dev.tsv", tmp_path), metrics_of(demo)
    assert [again[x] for x in ("accuracy", "f1")] == [
        best[f"best_validation_{x}"] for x in ("accuracy", "f1")
    ]
    pairs = list(predictor.reader.read_pairs(str(SAMPLE / "dev.tsv")))
    results = predictor.predict_file(SAMPLE / "dev.tsv")
    right = sum(x.label == y["label"] for x, y in zip(pairs, results, strict=True))
    assert right / len(pairs) == again["accuracy"]


def test_a_test_set_does_not_choose_the_threshold(tmp_path):
    file = SAMPLE / "test.tsv"
    archive = train("demo", tmp_path, tiny=False, test_data_path=file, evaluate_on_test=True,
                    trainer__num_epochs=1, dataset_reader__max_instances=200)  # fmt: skip
    assert metrics_of(archive)["test_accuracy"] == evaluate(archive, file, tmp_path)["accuracy"]


def test_data_and_vectors_are_downloaded(server, tmp_path):
    folder, address = server
    shutil.copy(FORMATS / "quora.tsv", folder)
    with zipfile.ZipFile(folder / "glove.zip", "w") as archive:
        archive.write(VECTORS, "glove.txt")
    overrides = {
        "train_data_path": f"{address}/quora.tsv",
        "validation_data_path": f"{address}/quora.tsv",
        "model.embedder.pretrained_file": f"{address}/glove.zip",
        "model.embedder.embedding_dim": 8,
        "trainer.num_epochs": 1,
    }
    run = tmp_path / "run"
    allennlp("train", "training_configs/quora.jsonnet", "-s", run, "-o", json.dumps(overrides))
    assert "walrus" in (run / "vocabulary/word_vectors.txt").read_text().split()


def test_an_unreachable_address_shows_how_to_use_local_files(server, tmp_path, monkeypatch):
    monkeypatch.setattr("urllib3.util.retry.Retry.sleep", lambda *_: None)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for run, address in enumerate([server[1], f"http://127.0.0.1:{closed.getsockname()[1]}"]):
            with pytest.raises(
                InputError, match=r"(?s)cannot be downloaded.*-o '\{train_data_path"
            ):
                train("quora", tmp_path / str(run), train_data_path=f"{address}/train.tsv")


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_a_bad_file_gets_one_message_and_no_traceback(command, quora, tmp_path):
    (path := tmp_path / "bad.csv").write_text("q1,q2,label\na,b,1\nc,1\n")
    overrides = json.dumps({"train_data_path": str(path)})
    arguments = {
        "train": ["training_configs/demo.jsonnet", "-s", tmp_path / "run", "-o", overrides],
        "evaluate": [quora, path],
    }[command]
    result = subprocess.run(
        [sys.executable, "-m", "allennlp", command, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert (result.stdout + result.stderr).count("bad.csv, line 3: has 2 columns") == 1
    assert "Traceback" not in result.stdout + result.stderr


def test_the_same_seed_gives_the_same_model(quora, tmp_path):
    first, second = (torch.load(x.with_name("best.th")) for x in (quora, train("quora", tmp_path)))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_own_data_needs_only_its_path(tmp_path):
    rows = [
        f"海水{n}为什么是咸的？;为什么海水{n % 3}很咸？;{'Rot' if n % 3 else 'Blau'}"
        for n in range(30)
    ]
    (path := tmp_path / "pairs.csv.gz").write_bytes(
        gzip.compress("\n".join(["Text_A;Text_B;Label", *rows]).encode())
    )
    files = {"train_data_path": path, "validation_data_path": None}
    archive = train(
        "custom_words", tmp_path / "run", dataset_reader__tokenizer__language="zh", **files
    )
    assert {"validation_accuracy", "validation_f1"} <= set(metrics_of(archive))
    predictor = Predictor.from_path(archive)
    assert "咸" in predictor.model.vocab.get_token_to_index_vocabulary("words")
    assert set(predictor.predict("海", "水")["probabilities"]) == {"rot", "blau"}
    with pytest.raises(InputError, match="positive_label"):
        predictor.rank("海", ["水"])


@pytest.mark.parametrize("loss", ["pointwise", "listwise"])
def test_ranking_figures_choose_the_epoch_and_ignore_row_order(loss, tmp_path):
    archive = train("wikiqa", tmp_path, model__loss=loss, data_loader__keep_groups=True)
    assert metrics_of(archive)["validation_score"] == metrics_of(archive)["validation_map"]
    header, *rows = (FORMATS / "wikiqa.tsv").read_text().splitlines(keepends=True)
    random.Random(0).shuffle(rows)
    (tmp_path / "shuffled.tsv").write_text("".join([header, *rows]))
    trec = json.dumps({"model.trec_files": str(tmp_path / "out")})
    shuffled = evaluate(archive, tmp_path / "shuffled.tsv", tmp_path, "--batch-size", 2, "-o", trec)
    assert [shuffled[x] for x in ("map", "mrr")] == [
        metrics_of(archive)[f"validation_{x}"] for x in ("map", "mrr")
    ]
    assert len((tmp_path / "out.run").read_text().splitlines()) == 6


def test_a_constant_scorer_gains_nothing_from_right_answers_coming_first(tmp_path):
    rows = (f"q{n // 10},answer {n},{int(n % 10 == 0)}\n" for n in range(1000))
    (path := tmp_path / "qa.csv").write_text("".join(["question,answer,label\n", *rows]))
    archive = train(
        "demo",
        tmp_path / "run",
        train_data_path=FORMATS / "wikiqa.tsv",
        validation_data_path=path,
        model__initializer={"regexes": [["^output", {"type": "zero"}]]},
        trainer__no_grad=["^output"],
    )
    # A random order of ten gives 0.29.
    assert metrics_of(archive)["validation_map"] == pytest.approx(0.29, abs=0.08)


def test_our_readers_feed_allennlps_esim(tmp_path):
    def lstm(width):
        return {"type": "lstm", "input_size": width, "hidden_size": 2, "bidirectional": True}

    def dense(width, out):
        return {"input_dim": width, "num_layers": 1, "hidden_dims": out, "activations": "relu"}

    params = {
        "dataset_reader": {"type": "bimpm_wikiqa", "token_indexers": {"tokens": "single_id"}},
        "train_data_path": str(FORMATS / "wikiqa.tsv"),
        "data_loader": {"batch_size": 4},
        "model": {
            "type": "esim",
            "text_field_embedder": {"token_embedders": {"tokens": {"embedding_dim": 4}}},
            "encoder": lstm(4),
            "matrix_attention": "dot_product",
            "projection_feedforward": dense(16, 4),
            "inference_encoder": lstm(4),
            "output_feedforward": dense(16, 4),
            "output_logit": dense(4, 2),
        },
        "trainer": {"optimizer": "adam", "num_epochs": 1},
    }
    import allennlp_models.pair_classification  # noqa: F401

    archive, output = train_params(Params(params), tmp_path), tmp_path / "out.jsonl"
    allennlp(
        "predict", archive, FORMATS / "wikiqa.tsv", "--use-dataset-reader", "--output-file", output
    )
    assert [row["label"] in "01" for row in read_json_lines(output)] == [True] * 8


def test_allennlps_snli_reader_feeds_our_model(tmp_path):
    import allennlp_models.pair_classification  # noqa: F401

    reader = {
        "type": "snli",
        "tokenizer": "bimpm_words",
        "token_indexers": {"tokens": "bimpm_words"},
    }
    loader = {"batch_sampler": {"type": "bucket", "batch_size": 4}}
    params = config(
        "snli", dataset_reader=reader, data_loader=loader, validation_data_loader=loader
    )
    result = Predictor.from_path(train_params(params, tmp_path)).predict("A girl rows.", "A boat.")
    assert set(result["probabilities"]) == {"entailment", "neutral", "contradiction"}


@pytest.mark.parametrize("settings", [{}, {"trainer__callbacks": []}])
def test_a_listwise_models_probabilities_are_calibrated(settings, tmp_path):
    # One candidate in twenty is right. "good" marks four in five of those, and four wrong ones.
    # The questions read alike, because the loss leaves each one's own level free.
    rows = ["qid,question,answer,label\n"]
    for question in range(100):
        rows += [f"{question},why,{'good' if question % 5 else 'poor'} answer,1\n"]
        rows += [f"{question},why,{word} answer,0\n" for word in ["good"] * 4 + ["poor"] * 15]
    (path := tmp_path / "qa.csv").write_text("".join(rows))
    files = {"train_data_path": path, "validation_data_path": path}
    listwise = {"model__loss": "listwise", "data_loader__keep_groups": True}
    predictor = Predictor.from_path(
        train("demo", tmp_path / "run", **files, **listwise, **settings)
    )
    for word, truth in [("good", 0.8 / 4.8), ("poor", 0.2 / 15.2)]:
        answer = predictor.predict("why", f"{word} answer")
        assert answer["probabilities"]["1"] == pytest.approx(truth, abs=0.003)


def test_a_gpu_that_does_not_work_is_passed_over(tmp_path, monkeypatch):
    def fail(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.nn.Module, "cuda", fail)
    assert train("quora", tmp_path, trainer__use_amp=True).exists()
    assert "runs on the CPU: The NVIDIA driver" in (tmp_path / "out.log").read_text()
