import json
import re
import shlex
import shutil

import pandas as pd
import pytest

from tests.support import ROOT, allennlp


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_the_manuals_commands_take_questions_to_groups(
    demo, predictor, questions, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run").mkdir()
    shutil.copy(demo, "run")
    texts = [*questions[:30], "=1+1", "", "=1+1"]
    pd.DataFrame({"id": [f"q{n}" for n in range(33)], "question": texts}).to_csv(
        "questions.csv", index=False
    )
    pd.DataFrame({"text": [texts[4], "Zyxqvian"]}).to_csv("new_questions.csv", index=False)
    page = (ROOT / "docs/collections.md").read_text()
    for command in re.findall(r"^bimpm-allennlp ((?:index|search|dedupe) .*)", page, re.MULTILINE):
        allennlp(*shlex.split(command))

    index, groups = predictor.index(texts), table("groups.csv")
    expected = [[f"q{row}" for row in group] for group in index.groups()]
    assert groups.groupby("group", sort=False)["id"].agg(list).tolist() == expected
    assert len(expected) > 3
    assert groups.tail(2)[["question", "line"]].to_numpy().tolist() == [
        ["'=1+1", "32"],
        ["'=1+1", "34"],
    ]
    pairs = table("duplicates.csv")[["first_id", "second_id"]].to_numpy().tolist()
    assert pairs == [[f"q{x['first']}", f"q{x['second']}"] for x in index.duplicates()]
    assert table("links.csv").loc[0, ["first_text", "second_id", "score"]].tolist() == [
        texts[4],
        "q4",
        "1.0",
    ]
    assert table("hits.csv").loc[0, ["text", "rank", "match_id"]].tolist() == [texts[4], "1", "q4"]
    index.add([texts[4], "Zyxqvian"])
    printed = [json.loads(x) for x in capsys.readouterr().out.splitlines() if x.startswith("{")]
    hits = index.search("Why is the sea salty?", 3)
    assert [x["match_text"] for x in printed] == [index.text(x["index"]) for x in hits]


def test_a_refused_command_changes_nothing(with_states, tmp_path):
    (file := tmp_path / "a.txt").write_text("owls\nthe sea\n")
    (long := tmp_path / "long.txt").write_text("owls\n" + "a " * 5000)
    model, folder = with_states.name, tmp_path / "index"
    allennlp("index", model, file, folder)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for problem, *arguments in [
        ("already holds an index", "index", model, file, folder),
        ("long.txt, line 2: the text has more than", "index", model, long, folder, "--add"),
        ("overwrite an input", "dedupe", model, file, "--output-file", file),
        (
            "overwrite an input",
            "search",
            model,
            folder,
            "a",
            "--output-file",
            folder / "index.json",
        ),
        ("cannot be written", "dedupe", model, file, "--output-file", tmp_path / "a.xlsx"),
        ("not a threshold", "dedupe", model, file, "--threshold", "80", "--output-file", long),
    ]:
        with pytest.raises(SystemExit, match=problem):
            allennlp(*arguments)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
