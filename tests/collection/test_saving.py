import json
import os
import shutil
import signal
import sys
from itertools import count

import pytest

import bimpm_runtime
from bimpm_allennlp import InputError, PairPredictor, plain_torch
from bimpm_allennlp.archives.export import export
from tests.support import FORMAT_1

STORED = FORMAT_1.with_name("index_1")


def contents(index):
    return [
        (x.get("id"), index.text(x["index"]), round(x["score"], 4)) for x in index.search("owl")
    ]


def test_a_saved_index_is_the_same_and_grows_in_place(with_states, tmp_path):
    texts = ["owls see", "", "ü\n\ud800 the sea", "owls see", "a list"]
    with_states.index().save(tmp_path)
    for n, text in enumerate(texts):
        (index := with_states.open_index(tmp_path)).add([text], [n or "first"])
        assert len(with_states.open_index(tmp_path)) == n
        before = {x.name for x in tmp_path.glob("*.states")}
        index.save(tmp_path)
        assert {x.name for x in tmp_path.glob("*.states")} == before
    index.save(tmp_path / "copy")
    assert len(list((tmp_path / "copy").iterdir())) == len(list(tmp_path.iterdir())) - 1
    expected = contents(with_states.index(texts, ["first", 1, 2, 3, 4]))
    assert contents(with_states.open_index(tmp_path / "copy")) == contents(index) == expected
    assert len(with_states.open_index(tmp_path).duplicates(1e-6)) == 6


def test_an_archive_its_export_and_torch_share_an_index(custom, with_states, tmp_path):
    (index := custom.index(["tal tal", "wos a tal"])).save(tmp_path / "index")
    export(custom, tmp_path / "exported")
    expected = [pytest.approx(hit, abs=1e-3) for hit in index.search("tal")]
    assert (
        bimpm_runtime.load(tmp_path / "exported").open_index(tmp_path / "index").search("tal")
        == expected
    )
    with plain_torch():
        assert custom.open_index(tmp_path / "index").search("tal") == expected
    with pytest.raises(InputError, match=r"by the model \S+model.tar.gz, not \S+transformer_words"):
        with_states.open_index(tmp_path / "index")


def test_a_model_that_has_learnt_more_is_another_model(quora, tmp_path):
    model = PairPredictor.from_path(quora, import_plugins=False)
    model.index(["owls"]).save(tmp_path)
    model.model.output.bias.data[0] += 0.01
    with pytest.raises(InputError, match="has since changed"):
        model.open_index(tmp_path)


def test_saving_loses_no_other_files_and_no_other_writers_texts(with_states, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for place in tmp_path, tmp_path / "notes.txt":
        with pytest.raises(InputError, match="is not an index, so it is left"):
            with_states.index(["a"]).save(place)
    with_states.index(["owls"]).save(folder := tmp_path / "index")
    first, second = with_states.open_index(folder), with_states.open_index(folder)
    first.add(["the sea"])
    second.add(["a list"])
    first.save(folder)
    second.save(tmp_path / "backup")
    with pytest.raises(InputError, match="has been saved to since"):
        second.save(folder)
    assert contents(with_states.open_index(folder)) == contents(first)
    assert [text for _, text, _ in contents(second)].count("a list") == 1


@pytest.mark.parametrize("suffix", ["texts", "states", "rows", "graph", "json"])
def test_a_cut_file_is_refused(with_states, tmp_path, suffix):
    with_states.index(["owls", "the sea"]).save(tmp_path)
    (path,) = tmp_path.glob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="is damaged"):
        with_states.open_index(tmp_path)


def test_a_newer_format_is_refused(with_states, tmp_path):
    (tmp_path / "index.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer format"):
        with_states.open_index(tmp_path)


def killed(work, line):
    """Runs it in a child, which dies as it reaches that many lines of the storage's code."""
    if (child := os.fork()) == 0:
        lines = count()

        def trace(frame, event, _):
            if event == "line" and next(lines) == line:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace if frame.f_code.co_filename.endswith(("folder.py", "records.py")) else None

        try:
            sys.settrace(trace)
            work()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("replaces", [False, True])
def test_a_kill_anywhere_leaves_the_old_index_or_the_new(with_states, tmp_path, replaces):
    (old := with_states.index(["owls"])).save(tmp_path / "old")
    expected, seen = [contents(old), contents(with_states.index(["owls", "the sea"]))], []
    for line in count(0, 9):
        folder = shutil.copytree(tmp_path / "old", tmp_path / str(line))
        index = with_states.index(["owls"]) if replaces else with_states.open_index(folder)
        was_killed = killed(lambda x=index, y=folder: (x.add(["the sea"]), x.save(y)), line)
        seen.append(expected.index(contents(index := with_states.open_index(folder))))
        index.add(["the sea"][seen[-1] :])
        index.save(folder)
        assert contents(with_states.open_index(folder)) == expected[1]
        assert len(list(folder.iterdir())) == 7
        if not was_killed:
            break
    assert seen == sorted(seen) and seen.count(0) > 5 and seen.count(1) > 1


@pytest.mark.parametrize("name", ["strong", "transformer_words"])
def test_a_format_1_index_gives_its_stored_hits(name):
    index = bimpm_runtime.load(FORMAT_1.with_name("export_1") / name).open_index(STORED / name)
    hits = json.loads((STORED / f"{name}.json").read_text())
    assert index.search("Why is it salty?", 3, 3) == [pytest.approx(x, abs=1e-4) for x in hits]
    index.add(["One more"])
    assert index.search("One more", 1) == [{"index": 8, "score": 1}]
