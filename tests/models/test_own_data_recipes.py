"""`custom.jsonnet` and `fast.jsonnet`, on a tiny random encoder."""

import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from allennlp.common import cached_transformers
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from torch.testing import assert_close
from transformers import AutoModel, AutoTokenizer

from bimpm_allennlp import EncoderStates, InputError, PairPredictor, PieceTokenizer, PieceVectors
from bimpm_allennlp.modules.state_cache import StateCache
from tests.support import AWKWARD_PAIRS, CASES, FORMAT_1, SAMPLE, probabilities, train

BERT = str(FORMAT_1 / "tiny_bert")  # Its pieces are letters.


def train_on(path, folder, name="custom", encoder=BERT, **settings):
    files = {"train_data_path": path, "validation_data_path": path}
    return train(name, folder / "run", model__embedder__model_name=encoder, **files, **settings)


def hidden_states(text):
    inputs = AutoTokenizer.from_pretrained(BERT)(text, return_tensors="pt")
    every = AutoModel.from_pretrained(BERT)(**inputs, output_hidden_states=True).hidden_states
    return inputs["input_ids"][0, 1:-1].tolist(), [layer[0, 1:-1] for layer in every]


def test_states_are_the_encoders_own_and_a_long_text_is_read_whole():
    (short, short_states), (full, full_states) = (
        hidden_states("owls see"),
        hidden_states("a " * 508),
    )
    encoded = EncoderStates(BERT).encode([short, [], full + short])
    assert [len(states) for states in encoded] == [7, 0, 515]
    assert_close(encoded[0][:, :8], PieceVectors(BERT, 8).vectors[short])
    assert_close(encoded[0][:, -8:], short_states[-1])
    assert_close(encoded[2][:, -8:], torch.cat([full_states[-1], short_states[-1]]))


def test_states_kept_for_training_in_bfloat16_are_within_a_hundredth(monkeypatch):
    monkeypatch.setattr("bimpm_allennlp.modules.pretrained.processor_has_bfloat16", lambda: True)
    embedder, ids = EncoderStates(BERT), torch.tensor([hidden_states("owls see the sea")[0]])
    text = {"tokens": {"piece_ids": ids, "mask": ids > 0}}
    with embedder.caching():
        kept = embedder(text)
    assert 1e-3 < (kept - embedder(text)).norm() / kept.norm() < 0.01


def test_kept_states_are_the_encoders_with_zeros_on_padding(monkeypatch):
    monkeypatch.setattr("bimpm_allennlp.modules.pretrained.processor_has_bfloat16", lambda: False)
    embedder, ids = EncoderStates(BERT), torch.tensor([[7, 9, 7, 8], [9, 6, 0, 0], [0, 0, 0, 0]])
    for batch in ids, ids[2:]:
        text = {"tokens": {"piece_ids": batch, "mask": batch > 0}}
        with embedder.caching():
            kept = embedder(text)
        assert_close(kept, embedder(text), atol=1e-6, rtol=1e-3)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_temporary_folder_is_named_and_the_run_can_be_repeated(tmp_path):
    settings = {"model__embedder__megabytes_in_memory": 0}
    with (
        patch("tempfile.TemporaryFile", lambda **_: open("/dev/full", "r+b")),
        pytest.raises(InputError, match=r"No space left.*Set TMPDIR"),
    ):
        train_on(CASES / "scores.csv", tmp_path, **settings)
    assert train_on(CASES / "scores.csv", tmp_path, **settings).exists()


def test_piece_vectors_are_the_principal_components_of_the_embeddings():
    embeddings = AutoModel.from_pretrained(BERT).get_input_embeddings().weight.detach()
    expected, vectors = (
        torch.tensor(PCA(3).fit_transform(embeddings)),
        PieceVectors(BERT, 3).vectors,
    )
    assert_close(
        vectors.abs() / vectors.norm(),
        (expected.abs() / expected.norm()).float(),
        atol=1e-4,
        rtol=0,
    )
    assert not PieceVectors(BERT, 20).vectors[:, 8:].any()


def test_a_text_past_the_limit_is_refused_unless_it_may_be_cut():
    with pytest.raises(InputError, match="more than 4096 tokens"):
        PieceTokenizer(BERT).splitter.split("a " * 10**6)
    assert PieceTokenizer(BERT, 3, truncate=True).splitter.split("Owls\ud83d") == (
        "o",
        "##w",
        "##l",
    )


def test_the_cache_goes_to_disk_past_its_limit_and_loses_nothing():
    cache, states = StateCache(megabytes_in_memory=1), torch.randn(3, 200, 1024).half()
    for n, on_disk in enumerate([False, False, True]):
        cache[bytes([n])] = states[n]
        assert cache._file._rolled == on_disk
    assert_close(torch.stack([cache[bytes([n])] for n in range(3)]), states, rtol=0, atol=0)


def test_each_distinct_text_is_encoded_once_in_all_of_training(tmp_path):
    with patch.object(
        EncoderStates, "_read", autospec=True, side_effect=EncoderStates._read
    ) as read:
        train_on(CASES / "mixed_truth.csv", tmp_path, trainer__num_epochs=2, type="bimpm_training")
    texts = [tuple(text) for call in read.call_args_list for text in call.args[1]]
    assert len(texts) == len(set(texts)) > 100


def test_before_it_learns_it_gives_the_cosines_answer(tmp_path):
    path = SAMPLE / "dev.tsv"
    settings = {"trainer__optimizer__lr": 0, "trainer__callbacks": [], "data_loader__typos": 0}
    predictor = PairPredictor.from_path(train_on(path, tmp_path, **settings))
    pairs = list(predictor.reader.read_pairs(str(path)))
    tokenizer, bert = AutoTokenizer.from_pretrained(BERT), AutoModel.from_pretrained(BERT)
    p, q = (
        torch.stack(
            [bert(**tokenizer(x[side], return_tensors="pt"))[0][0, 1:-1].mean(0) for x in pairs]
        )
        for side in (0, 1)
    )
    cosines = torch.cosine_similarity(p, q).detach()[:, None]
    line = LogisticRegression(alpha=1e-5 * len(pairs), tol=1e-8).fit(
        cosines, [x.label for x in pairs]
    )
    assert probabilities(predictor.predict_many(x[:2] for x in pairs)) == pytest.approx(
        line.predict_proba(cosines).ravel(), abs=0.01
    )


@pytest.mark.parametrize("name", ["custom", "fast"])
@pytest.mark.parametrize(
    ("file", "is_symmetric"),
    [
        ("mixed_truth.csv", True),
        ("scores.csv", True),
        ("no_agreed_label.tsv", False),
        ("header_qtext.csv", False),
        ("positives_only.csv", False),
    ],
)
def test_a_model_is_exactly_symmetric_where_its_task_is(name, file, is_symmetric, tmp_path):
    predictor = PairPredictor.from_path(train_on(CASES / file, tmp_path, name))
    p, q = AWKWARD_PAIRS[0]
    assert (predictor.predict(p, q) == predictor.predict(q, p)) == is_symmetric
    assert ("makes no difference" in (tmp_path / "run/out.log").read_text()) == is_symmetric


@pytest.mark.parametrize("name", ["custom", "fast"])
def test_an_archive_needs_no_encoder_and_can_be_continued(name, tmp_path):
    encoder = str(shutil.copytree(BERT, tmp_path / "encoder"))
    archive = train_on(CASES / "mixed_truth.csv", tmp_path, name, encoder)
    shutil.rmtree(encoder)
    cached_transformers._clear_caches()
    again = {"type": "from_archive", "archive_file": archive}
    files = dict.fromkeys(["train_data_path", "validation_data_path"], CASES / "mixed_truth.csv")
    continued = train(name, tmp_path / "more", model=again, trainer__optimizer__lr=0, **files)
    first, second = (PairPredictor.from_path(x) for x in (archive, continued))
    assert probabilities(second.predict_many(AWKWARD_PAIRS)) == pytest.approx(
        probabilities(first.predict_many(AWKWARD_PAIRS)), abs=1e-4
    )
    assert [x.word for x in first.explain("Owls", "see").premise] == ["o", "##w", "##l", "##s"]


def test_an_encoder_that_cannot_be_loaded_names_the_config_that_needs_none(tmp_path):
    with pytest.raises(InputError, match=r"cannot be loaded.*custom_words\.jsonnet"):
        train_on(CASES / "scores.csv", tmp_path, encoder=str(tmp_path))


def test_an_archive_of_word_vectors_is_continued_with_its_own_tokenizer(tmp_path):
    first = FORMAT_1 / "own_file.tar.gz"
    files = dict.fromkeys(["train_data_path", "validation_data_path"], CASES / "mixed_truth.csv")
    again = {"type": "from_archive", "archive_file": first}
    continued = train(
        "custom", tmp_path, model=again, trainer__optimizer__lr=0, trainer__callbacks=[], **files
    )
    answers = (PairPredictor.from_path(x).predict_many(AWKWARD_PAIRS) for x in (first, continued))
    assert probabilities(next(answers)) == pytest.approx(probabilities(next(answers)), abs=1e-6)


def test_a_model_is_continued_on_a_file_of_matches_alone(tmp_path):
    (path := tmp_path / "pairs.csv").write_text("text1,text2,label\n" + "a,a,1\na,b,0\n" * 9)
    first = train_on(path, tmp_path, "fast")
    files = dict.fromkeys(["train_data_path", "validation_data_path"], CASES / "positives_only.csv")
    again = {"type": "from_archive", "archive_file": first}
    settings = {"model": again, "dataset_reader__target": "matches", **files}
    continued = PairPredictor.from_path(train("fast", tmp_path / "more", **settings))
    pairs = continued.reader.read_labelled_pairs(CASES / "positives_only.csv")
    assert {pair.label for pair in pairs} == {"0", "1"}
