"""No command loses an input, or an earlier output."""

import gzip
import io
import json
import shutil
import sys
import zipfile
from pathlib import Path

import pandas
import pytest
from allennlp.common.checks import ConfigurationError

from bimpm_allennlp import InputError, PairPredictor
from tests.support import (
    FORMATS,
    SAMPLE,
    allennlp,
    config,
    probabilities,
    read_json_lines,
    train,
    train_params,
)


@pytest.fixture
def folder(quora, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(quora, "model.tar.gz")
    shutil.copy(quora.with_name("best.th"), "best.th")
    shutil.copytree(quora.parent, "run")
    for name in ("data.tsv", "more.tsv"):
        shutil.copy(FORMATS / "quora.tsv", name)
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.write("data.tsv")
    Path("soft").symlink_to("data.tsv")
    Path("hard").hardlink_to("data.tsv")
    Path("earlier").write_text("earlier results")
    Path("bad.csv").write_text("left,right\n")
    Path("bad.csv.gz").write_bytes(gzip.compress(b"premise,hypothesis\n"))
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "predict model.tar.gz data.tsv --output-file run/../data.tsv",
        "predict model.tar.gz data.tsv --output-file soft",
        "predict model.tar.gz data.tsv --output-file hard",
        "predict model.tar.gz data.tsv --output-file model.tar.gz",
        "predict model.tar.gz data.zip!data.tsv --output-file data.zip",
        "predict model.tar.gz - --output-file data.tsv",
        "predict model.tar.gz data.tsv --weights-file best.th --output-file best.th",
        "predict run data.tsv --output-file run/config.json",
        "evaluate model.tar.gz data.tsv --output-file soft",
        "evaluate model.tar.gz data.tsv --predictions-output-file data.tsv",
        "evaluate model.tar.gz data.zip!data.tsv --output-file data.zip",
        "evaluate model.tar.gz data.tsv --output-file model.tar.gz",
        "evaluate model.tar.gz data.tsv,more.tsv --output-file more.tsv,new.json",
        "evaluate model.tar.gz data.tsv --output-file earlier --predictions-output-file earlier",
        "predict model.tar.gz bad.csv --output-file earlier",
        "predict model.tar.gz bad.csv.gz --output-file earlier",
        "predict model.tar.gz missing.csv --output-file earlier",
        "evaluate model.tar.gz bad.csv --predictions-output-file earlier",
    ],
)
def test_a_refused_command_changes_no_file(command, folder, monkeypatch):
    before = contents(folder)
    with open("data.tsv") as file, pytest.raises((SystemExit, InputError)) as refusal:
        monkeypatch.setattr(sys, "stdin", file)
        allennlp(*command.split())
    assert refusal.match("overwrite an input|two outputs|bad.csv|missing.csv")
    assert contents(folder) == before


def test_an_earlier_output_is_replaced_only_by_a_whole_one(folder):
    Path("half.csv").write_text("q1,q2\na,b\nc\n")
    with pytest.raises(SystemExit, match="line 3"):
        allennlp("predict", "model.tar.gz", "half.csv", "--output-file", "earlier")
    assert Path("earlier").read_text() == "earlier results"
    assert [len(read_json_lines(path)) for path in folder.glob("earlier.*.partial")] == [1]
    allennlp("predict", "model.tar.gz", "data.tsv", "--output-file", "earlier")
    assert len(read_json_lines("earlier")) == 8


def test_evaluate_prints_its_figures_and_writes_predictions_in_the_files_order(
    demo, predictor, tmp_path, capsys
):
    file, output = SAMPLE / "test.tsv", tmp_path / "predictions.jsonl"
    allennlp("evaluate", demo, file, "--predictions-output-file", output)
    rows = [line.split("\t") for line in file.read_text().splitlines()[1:]]
    written, expected = read_json_lines(output), predictor.predict_many(row[:2] for row in rows)
    assert [(x["line"], x["gold_label"]) for x in written] == [
        (line, row[2]) for line, row in enumerate(rows, start=2)
    ]
    assert probabilities(written) == pytest.approx(probabilities(expected), abs=1e-6)
    accuracy = sum(x["label"] == x["gold_label"] for x in written) / len(rows)
    assert json.loads(capsys.readouterr().out)["accuracy"] == pytest.approx(accuracy)


def test_evaluate_writes_a_table_under_a_tables_name(folder):
    for name in ("out.csv", "out.jsonl"):
        allennlp("evaluate", "model.tar.gz", "data.tsv", "--predictions-output-file", name)
    table, lines = pandas.read_csv("out.csv", dtype=str), read_json_lines("out.jsonl")
    assert list(table.premise) == list(pandas.read_table("data.tsv", header=None)[1])
    assert list(zip(table.line, table.id, strict=True)) == [
        (str(x["line"]), x["id"]) for x in lines
    ]
    assert list(table.label) == [x["gold_label"] for x in lines]
    assert list(table.predicted_label) == [x["label"] for x in lines]


@pytest.mark.parametrize("name", ["out.csv.gz", "out.jsonl.GZ", "out.zip", "out.xlsx"])
@pytest.mark.parametrize("way", ["predict --output-file", "evaluate --predictions-output-file"])
def test_no_output_is_written_under_the_name_of_another_format(way, name, folder):
    with pytest.raises((SystemExit, InputError), match="cannot be written"):
        allennlp(*way.split(), name, "model.tar.gz", "data.tsv")
    assert not Path(name).exists()


def test_evaluate_writes_predictions_for_standard_input(folder, monkeypatch):
    monkeypatch.setattr("bimpm_allennlp.files._copies_of_streams", {})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("data.tsv").read_bytes())))
    allennlp("evaluate", "model.tar.gz", "-", "--predictions-output-file", "earlier")
    assert len(read_json_lines("earlier")) == 8


def test_force_keeps_the_model_until_there_is_a_new_one(folder):
    def force(file):
        settings = {"train_data_path": file, "trainer.num_epochs": 1, "validation_data_path": None}
        allennlp("train", demo, "-fs", "run", "-o", json.dumps(settings))

    demo = FORMATS.parents[1] / "training_configs/demo.jsonnet"
    shutil.copy(FORMATS / "pairs.csv", "run/pairs.csv")
    before = contents(folder)
    for file, message in [("bad.csv", "no header"), ("run/pairs.csv", "is an input")]:
        with pytest.raises(InputError, match=message):
            force(file)
        assert contents(folder) == before
    force(str(FORMATS / "pairs.csv"))
    assert not {"pairs.csv", ".replaced"} & {path.name for path in Path("run").iterdir()}
    assert PairPredictor.from_path("run/model.tar.gz").model.embedder.character_encoder is None


@pytest.mark.parametrize("recover", [False, True])
@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        ("q1,q2,label\na,1\n", {}),
        ("q1,q2,label\na,1\n", {"distributed": {"cuda_devices": [-1, -1]}}),
        ("question,answer,label\na,b,red\na,c,blue\n", {}),
    ],
    ids=["while reading", "in two processes", "at the first batch"],
)
def test_after_a_bad_file_the_corrected_command_works(rows, settings, recover, tmp_path):
    (bad := tmp_path / "bad.csv").write_text(rows)
    with pytest.raises(InputError):
        train("quora", tmp_path / "run", train_data_path=bad, validation_data_path=bad, **settings)
    archive = train_params(config("quora"), tmp_path / "run", recover=recover)
    trained = archive.read_bytes()
    with pytest.raises(ConfigurationError, match="already exists"):
        train("quora", tmp_path / "run")
    assert archive.read_bytes() == trained
