import io
import json
import shutil
import subprocess
import sys

import pandas
import pytest

from tests.support import (
    FORMATS,
    ROOT,
    allennlp,
    probabilities,
    read_json_lines,
    train,
    write_json_lines,
)

PAIR = {"premise": "Why is the sea salty?", "hypothesis": "What makes the sea salty?"}


def predict(archive, file, folder, *options):
    allennlp("predict", archive, file, "--output-file", folder / "out.jsonl", "--silent", *options)
    return read_json_lines(folder / "out.jsonl")


def test_pairs_and_queries_keep_their_order_and_ids(demo, predictor, tmp_path):
    query = {"query": PAIR["premise"], "candidates": ["Owls?", PAIR["hypothesis"]], "id": "q"}
    file = write_json_lines(tmp_path / "in.jsonl", [{**PAIR, "id": 7}, query, PAIR])
    first, ranked, last = predict(demo, file, tmp_path)
    assert list(first) == ["id", "label", "probabilities"]
    assert first == {"id": 7, **last} == {"id": 7, **predictor.predict(**PAIR)}
    assert (ranked["id"], [hit["index"] for hit in ranked["ranking"]]) == ("q", [1, 0])


@pytest.mark.parametrize(
    ("name", "file", "rows"),
    [
        ("wikiqa", "wikiqa.tsv", 8),
        ("trecqa", "trecqa.xml", 8),
        ("snli", "snli.txt", 7),
        ("quora", "pairs.csv", 5),
    ],
)
def test_every_row_of_a_table_is_predicted(name, file, rows, tmp_path):
    archive = train(name, tmp_path)
    results = predict(archive, FORMATS / file, tmp_path)
    assert len(results) == rows
    assert predict(archive, FORMATS / file, tmp_path, "--use-dataset-reader") == results


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"premise": "a"}, "'hypothesis' is missing"),
        ({**PAIR, "premise": None}, "'premise' must be a string, not null"),
        ({**PAIR, "hypothesis": 3}, "'hypothesis' must be a string, not 3"),
        ({**PAIR, "premise": "a " * 5000}, "the premise has more than 4096 tokens"),
        ({"query": "a"}, "'candidates' is missing"),
        ({"query": "a", "candidates": "b"}, "'candidates' must be a list"),
        ({"query": "a", "candidates": ["b", None]}, r"'candidates\[1\]' must be a string"),
    ],
)
def test_a_bad_line_is_named_and_the_results_above_it_are_kept(quora, tmp_path, bad, message):
    file = write_json_lines(tmp_path / "in.jsonl", [PAIR, PAIR, bad, PAIR])
    with pytest.raises(SystemExit, match=f"in.jsonl, line 3: {message}"):
        predict(quora, file, tmp_path)
    assert len(read_json_lines(tmp_path / "out.jsonl")) == 2


def test_standard_input_is_answered_on_the_console(quora, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(PAIR).encode())))
    allennlp("predict", quora, "-")
    assert 'prediction:  {"label": ' in capsys.readouterr().out


def test_a_stored_archive_predicts_as_ever_from_any_folder_with_no_plugins_file(tmp_path):
    shutil.copytree(ROOT / "fixtures/stored", tmp_path, dirs_exist_ok=True)
    command = "predict model.tar.gz pairs.jsonl --output-file out.jsonl --silent"
    subprocess.run([sys.executable, "-m", "allennlp", *command.split()], cwd=tmp_path, check=True)
    now, then = (read_json_lines(tmp_path / name) for name in ("out.jsonl", "predictions.jsonl"))
    assert [x["label"] for x in now] == [x["label"] for x in then]
    assert probabilities(now) == pytest.approx(probabilities(then), abs=1e-5)


def predict_table(archive, file, output):
    allennlp("predict", archive, file, "--output-file", output, "--silent")
    separator = "\t" if output.suffix == ".tsv" else ","
    return pandas.read_csv(output, sep=separator, dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    ("given", "written"), [("csv", "tsv"), ("parquet", "csv"), ("xlsx", "CSV")]
)
def test_a_table_has_the_inputs_columns_beside_the_answer(
    demo, predictor, tmp_path, given, written
):
    table = pandas.DataFrame([{"Note": 'café,\t"a"\nb', **PAIR}, {"Note": "-1.5", **PAIR}])
    save = getattr(table, f"to_{given}".replace("xlsx", "excel"))
    save(path := tmp_path / f"in.{given}", index=False)
    result, answer = (
        predict_table(demo, path, tmp_path / f"out.{written}"),
        predictor.predict(**PAIR),
    )
    assert result[table.columns].values.tolist() == table.values.tolist()
    assert list(result.predicted_label) == [answer["label"]] * 2
    for label, probability in answer["probabilities"].items():
        assert float(result[f"probability_{label}"][1]) == pytest.approx(probability)
    again = predict_table(demo, tmp_path / f"out.{written}", tmp_path / "again.csv")
    assert list(again.new_predicted_label) == list(again.predicted_label)


def test_a_table_holds_no_formula_and_loses_no_key_or_query(demo, tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-2+3", "+x", "\t=A1"]
    rows = [PAIR, {**PAIR, "=key": 3}, {"query": "a", "candidates": texts}]
    file = write_json_lines(tmp_path / "in.jsonl", [*rows, {"query": "b", "candidates": []}])
    result = predict_table(demo, file, tmp_path / "out.csv")
    assert list(result["'=key"][:2]) == ["", "3"]
    assert sorted(result.candidate[2:7]) == sorted(f"'{text}" for text in texts)
    assert list(result.predicted_rank) == ["", "", *"12345", ""]


def test_a_table_keeps_the_rows_above_a_bad_one(demo, tmp_path):
    file = write_json_lines(tmp_path / "in.jsonl", [PAIR, {"premise": "a"}])
    with pytest.raises(SystemExit, match="line 2"):
        predict_table(demo, file, tmp_path / "out.csv")
    assert len(pandas.read_csv(tmp_path / "out.csv")) == 1


def test_a_table_keeps_a_repeated_column_and_a_workbook_is_refused(demo, tmp_path):
    (file := tmp_path / "in.csv").write_text("text1,text2,note,note\na,b,first,second\n")
    assert list(predict_table(demo, file, tmp_path / "o.csv").iloc[0, 2:4]) == ["first", "second"]
    with pytest.raises(SystemExit, match=r"Name it \.csv"):
        predict_table(demo, file, tmp_path / "o.xlsx")
