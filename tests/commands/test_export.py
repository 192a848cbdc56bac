"""`export`, `export-onnx` and `bimpm_runtime.load`. test_every_config.py exports each config."""

import json
import multiprocessing
import pickle
import random
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest
import transformers
from dask.distributed import Client

import bimpm_runtime
from bimpm_allennlp import InputError, PairPredictor
from bimpm_allennlp.modules.matcher import PAPER_STRATEGIES
from bimpm_runtime.layers.part import put_together, taken_apart
from tests.support import (
    AWKWARD_PAIRS,
    CASES,
    FORMAT_1,
    ROOT,
    SAMPLE,
    allennlp,
    config,
    in_plain_torch,
    probabilities,
    train,
)

PAIRS = pandas.read_csv(SAMPLE / "dev.tsv", sep="\t").values[:, :2].tolist()


@pytest.fixture(scope="module")
def exported(demo, tmp_path_factory):
    allennlp("export", demo, folder := tmp_path_factory.mktemp("export") / "model")
    return folder


def check_export(archive, folder, command="export"):
    allennlp(command, archive, folder)
    model, predictor = bimpm_runtime.load(folder), PairPredictor.from_path(archive)
    expected = pytest.approx(in_plain_torch(predictor, AWKWARD_PAIRS), abs=1e-4)
    assert probabilities(model.predict_many(AWKWARD_PAIRS)) == expected
    assert probabilities(model.predict(*pair) for pair in AWKWARD_PAIRS) == expected
    query, candidates = AWKWARD_PAIRS[0][0], [q for _, q in AWKWARD_PAIRS[:4]]
    ranked = (x.rank(query, candidates) for x in (model, predictor))
    scores = [{hit["index"]: hit["score"] for hit in ranking} for ranking in ranked]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)
    return model


def test_one_onnx_graph_agrees_with_the_archive(tmp_path):
    """One model with every kind of layer, because torch takes long over each export."""
    strategies = [*PAPER_STRATEGIES, "mean_pooling", "soft_alignment"]
    pooled = config("strong/quora")["model"]["aggregator"].as_dict(quiet=True)
    matcher = {"strategies": strategies, "plain_cosine": True, "sides": "hypothesis"}
    archive = train("snli", tmp_path / "run", model__matcher=matcher, model__aggregator=pooled)
    check_export(archive, tmp_path / "out", "export-onnx")
    assert (tmp_path / "out/model.onnx").exists()


@pytest.mark.parametrize("names", [("custom", "fast"), ("quora", "strong/quora")])
def test_an_ensemble_exports(names, tmp_path):
    members = [train(name, tmp_path / name) for name in names]
    allennlp("ensemble", *members, "--output", tmp_path / "joined.tar.gz")
    check_export(tmp_path / "joined.tar.gz", tmp_path / "out")


@pytest.mark.parametrize("kind", ["Roberta", "DistilBert"])
def test_other_kinds_of_encoder_export(kind, tmp_path):
    encoder = shutil.copytree(FORMAT_1 / "tiny_bert", tmp_path / "encoder")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "hidden_dim": 8, "num_attention_heads": 2}
    sizes["num_hidden_layers"] = 2
    count = transformers.AutoConfig.from_pretrained(encoder).vocab_size
    shape = getattr(transformers, f"{kind}Config")(count, pad_token_id=0, **sizes)
    getattr(transformers, f"{kind}Model")(shape).save_pretrained(encoder)
    check_export(
        train("custom", tmp_path / "run", model__embedder__model_name=encoder), tmp_path / "out"
    )


def test_in_8_bits_an_answer_is_near_the_archives_and_the_same_in_any_batch(tmp_path, quora):
    allennlp("export", archive := train("custom", tmp_path / "run"), tmp_path / "out", "--int8")
    rounded, pairs = bimpm_runtime.load(tmp_path / "out"), PAIRS[:40]
    together = probabilities(rounded.predict_many(pairs))
    assert together == probabilities(rounded.predict(*pair) for pair in pairs)
    exact = probabilities(PairPredictor.from_path(archive).predict_many(pairs))
    assert exact != together == pytest.approx(exact, abs=0.05)
    with pytest.raises(SystemExit, match="no transformer"):
        allennlp("export", quora, tmp_path / "words", "--int8")


def test_an_export_that_disagrees_with_its_archive_is_not_written(demo, tmp_path, monkeypatch):
    monkeypatch.setitem(bimpm_runtime.layers.dense._ACTIVATIONS, "tanh", np.sin)
    with pytest.raises(SystemExit, match="from the archive's"):
        allennlp("export", demo, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_cross_encoders_export_names_the_pair_that_is_too_long(tmp_path):
    allennlp("export", FORMAT_1 / "transformer_joint.tar.gz", tmp_path / "out")
    with pytest.raises(InputError, match="line 2: a pair has 603 word pieces"):
        bimpm_runtime.load(tmp_path / "out").predict_many([("a", "a"), ("a " * 300,) * 2])


def test_an_export_keeps_the_columns_scale_and_thresholds(tmp_path, exported, demo):
    (path := tmp_path / "own.csv").write_text(
        "mine,yours,score\n" + (CASES / "scores.csv").read_text().partition("\n")[2]
    )
    names = {"premise": "mine", "hypothesis": "yours"}
    files = {"train_data_path": path, "validation_data_path": path}
    archive = train("fast", tmp_path / "run", dataset_reader__columns=names, **files)
    allennlp("export", archive, tmp_path / "out")
    rows = pandas.read_csv(path)[["score", "yours", "mine"]]
    answers = bimpm_runtime.load(tmp_path / "out").predict_many(rows)
    assert answers == PairPredictor.from_path(archive).predict_many(rows)
    for name in ("threshold", "precision"):
        asked = PairPredictor.from_path(demo, overrides={f"model.{name}": 0.9})
        assert bimpm_runtime.load(exported, **{name: 0.9}).predict_many(
            PAIRS
        ) == asked.predict_many(PAIRS)


@pytest.mark.parametrize("name", ["text.json", "weights.npz"])
@pytest.mark.parametrize("damage", ["missing", "cut", "changed"])
def test_a_damaged_folder_is_refused(exported, tmp_path, name, damage):
    file = shutil.copytree(exported, tmp_path / "copy") / name
    content, middle = bytearray(file.read_bytes()), file.stat().st_size // 2
    content[middle] ^= 1
    file.write_bytes(content[:middle] if damage == "cut" else content)
    if damage == "missing":
        file.unlink()
    with pytest.raises(InputError, match=r"copy: is (damaged|not an exported folder)"):
        bimpm_runtime.load(tmp_path / "copy")


def test_other_weights_under_the_same_names_are_refused(exported, tmp_path):
    file = shutil.copytree(exported, tmp_path / "copy") / "weights.npz"
    np.savez(file, **{name: 2 * array for name, array in np.load(exported / file.name).items()})
    with pytest.raises(InputError, match="has been changed"):
        bimpm_runtime.load(file.parent)


def test_no_part_of_another_kind_reaches_a_kernel():
    arrays, model = {}, PairPredictor.from_path(FORMAT_1 / "strong.tar.gz").network.model
    pooled = model.verdict.aggregator
    with pytest.raises(ValueError, match="wrong kind"):
        put_together(taken_apart(type(pooled)(pooled, False), arrays), arrays)


def test_a_fork_during_the_first_answer_and_a_thread_that_outlives_the_main_one(exported):
    script = f"""
import os, signal, threading, time, bimpm_runtime
from numba.core.compiler_lock import global_compiler_lock
model = bimpm_runtime.load({str(exported)!r}, threads=2)
def answer_late():
    model.predict("a", "b")
    threading.main_thread().join()
    print(len(model.predict_many([("a", "b")] * 200)))
threading.Thread(target=answer_late).start()
while not "locked" == repr(global_compiler_lock._lock)[1:7]:
    time.sleep(0.001)
if os.fork() == 0:
    signal.alarm(100)
    model.predict("a", "b")
    os._exit(0)
print(os.wait()[1], flush=True)"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=150) == b"0\n200\n"


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "text.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer format"):
        bimpm_runtime.load(tmp_path)


@pytest.mark.parametrize("name", ["large", "strong", "transformer_joint"])
def test_no_array_of_another_shape_or_type_reaches_a_kernel(name):
    arrays, model = {}, PairPredictor.from_path(FORMAT_1 / f"{name}.tar.gz").network.model
    described = taken_apart(model, arrays)
    for key, array in arrays.items():
        if array.dtype == np.float32:
            longer = (np.repeat(array, 2, axis) for axis in range(array.ndim))
            for wrong in (*longer, array[None], array.astype(float)):
                with pytest.raises(ValueError, match="do not agree"):
                    put_together(described, {**arrays, key: wrong})


def test_an_export_runs_with_no_torch_allennlp_or_transformers(tmp_path):
    allennlp("export", archive := train("custom", tmp_path / "run"), tmp_path / "out")
    script = f"""
import json, sys
sys.modules.update(dict.fromkeys(["torch", "allennlp", "transformers", "onnx", "spacy", "scipy"]))
import bimpm_runtime
print(json.dumps(bimpm_runtime.load("out").predict_many({AWKWARD_PAIRS})))"""
    results = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    assert results == PairPredictor.from_path(archive).predict_many(AWKWARD_PAIRS)


def test_threads_and_forks_get_one_answer_even_as_the_word_memory_turns_over(exported, monkeypatch):
    expected = bimpm_runtime.load(exported, threads=1).predict_many(PAIRS)
    monkeypatch.setattr(bimpm_runtime.layers.fixed_words, "_WORDS_REMEMBERED", 20)
    model = bimpm_runtime.load(exported, threads=3)

    def is_right(seed):
        rows = random.Random(seed).sample(range(len(PAIRS)), 1 + seed * 7)
        return model.predict_many(PAIRS[n] for n in rows) == [expected[n] for n in rows]

    with ThreadPoolExecutor(4) as pool:
        results = pool.map(is_right, range(40))
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(not is_right(30))
        )
        child.start()
        assert all(results)
    child.join(60)
    assert child.exitcode == 0


def test_a_pickle_is_small_and_never_opens_another_model(exported, quora, tmp_path):
    model = bimpm_runtime.load(
        folder := shutil.copytree(exported, tmp_path / "copy"), threshold=0.9
    )
    pickled = pickle.dumps(model)
    assert len(pickled) < 1000
    assert pickle.loads(pickled).predict_many(PAIRS) == model.predict_many(PAIRS)
    shutil.rmtree(folder)
    allennlp("export", quora, folder)
    with pytest.raises(InputError, match="another model"):
        pickle.loads(pickled)


def test_dask_workers_give_the_answers_of_one_process(exported, tmp_path):
    table = pandas.DataFrame(PAIRS, columns=["question1", "question2"]).assign(id=range(len(PAIRS)))
    (tmp_path / "in").mkdir()
    for part in range(5):
        table[part::5].to_parquet(tmp_path / f"in/{part}.parquet", index=False)
    score = runpy.run_path(ROOT / "examples/score_with_dask.py")["score"]
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        score(exported, tmp_path / "in", tmp_path / "out")
        with pytest.raises(SystemExit, match="not empty"):
            score(exported, tmp_path / "in", tmp_path / "out")
    scored = pandas.read_parquet(tmp_path / "out").sort_values("id")
    expected = bimpm_runtime.load(exported).predict_many(PAIRS)
    assert list(scored.predicted_label) == [x["label"] for x in expected]
    assert list(scored.probability_duplicate) == [x["probabilities"]["duplicate"] for x in expected]
