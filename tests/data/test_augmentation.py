"""Typos, mined negatives and a teacher."""

import random
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas
import pytest
import torch
from allennlp.data import Vocabulary
from hypothesis import given
from hypothesis import strategies as st
from nltk import edit_distance

from bimpm_allennlp import AugmentedLoader, InputError, Loss, Pair, PairPredictor, PairReader
from bimpm_allennlp.data.mining import Miner, families, key_of
from bimpm_allennlp.data.typos import with_typo
from tests.support import CASES, SAMPLE, train


@given(
    st.lists(st.sampled_from(["Owls", "сова", "see", "X200", "mp-three", "1999"])), st.integers()
)
def test_a_typo_is_one_slip_in_one_long_word(words, seed):
    after = with_typo(" ".join(words), random.Random(seed)).split()
    changed = [(x, y) for x, y in zip(words, after, strict=True) if x != y]
    assert len(changed) <= 1
    for word, slip in changed:
        assert word in ("Owls", "сова")
        assert edit_distance(word, slip, transpositions=True) == 1


def test_the_stated_share_of_texts_is_misspelt_half_of_the_time():
    loader = AugmentedLoader(PairReader(), SAMPLE / "train.tsv", typos=0.4, shuffle=True)
    loader.index_with(Vocabulary.from_instances(loader.iter_instances()))
    clean = {text for pair in loader._held for text in pair[:2]}
    with patch.object(loader, "_index") as index:
        list(loader)
    shown = [text for call in index.call_args_list for text in call.args[0]]
    assert np.mean([text not in clean for text in shown]) == pytest.approx(0.2, abs=0.03)


def test_a_negative_is_the_nearest_text_that_cannot_be_an_unlabelled_match():
    cosines = {
        "query": 1,
        "match": 0.9,
        "as near": 0.8,
        "Chained": 0.7,
        "known": 0.65,
        "wanted": 0.6,
    }
    vectors = {x: np.array([c, (1 - c * c) ** 0.5]) for x, c in {**cosines, "far": 0.1}.items()}
    pairs = [Pair("query", "match", "1"), Pair("known", "query", "0")]
    pairs += [Pair("far", text, "0") for text in ("as near", "Chained", "wanted")]
    family_of = families([pairs[0], Pair("chained", "match")])
    known = {key_of(*pair[:2]) for pair in pairs}
    found = Miner(pairs, vectors, True).negatives(known, lambda x: x.label == "1", family_of)
    assert [pair[:2] for pair in found] == [("query", "wanted")]


def trained_on(folder, path, **settings):
    """The pairs of the last epoch, and the targets that the loss was given."""
    batches, targets, loss = [], [], Loss.by_name("pointwise")
    tensors, forward = AugmentedLoader._tensors, loss.forward

    def record_pairs(loader, batch):
        batches.append(batch)
        return tensors(loader, batch)

    def record_targets(self, batch):
        targets.extend([batch.targets] * self.training)
        return forward(self, batch)

    files = {"train_data_path": path, "validation_data_path": path, "trainer__num_epochs": 1}
    with (
        patch.object(AugmentedLoader, "_tensors", record_pairs),
        patch.object(loss, "forward", record_targets),
    ):
        train("fast", folder, data_loader__typos=0, **files | settings)
    return [pair for batch in batches[-len(targets) :] for pair in batch], torch.cat(targets)


def test_training_adds_its_share_of_negatives_that_the_file_does_not_have(tmp_path, monkeypatch):
    monkeypatch.setattr("bimpm_allennlp.data.mining._MARGIN", 1)  # The tiny encoder is random.
    given_pairs = list(PairReader().read_labelled_pairs(path := SAMPLE / "dev.tsv"))
    pairs, _ = trained_on(tmp_path, path, data_loader__negatives=0.1)
    assert len(pairs) == round(1.1 * len(given_pairs))
    matches = (sum(x.label == "duplicate" for x in some) for some in (pairs, given_pairs))
    assert next(matches) == next(matches)


@pytest.mark.parametrize("file", ["mixed_truth.csv", "scores.csv"])
def test_a_student_is_given_its_teachers_answers_on_new_pairs(file, tmp_path):
    files = dict.fromkeys(["train_data_path", "validation_data_path"], CASES / file)
    archive = train("custom", tmp_path / "teacher", **files)
    teacher = PairPredictor.from_path(archive)
    pairs, targets = trained_on(tmp_path / "student", CASES / file, data_loader__teacher=archive)
    written = {teacher.split_pair(x)[:2] for x in teacher.reader.read_pairs(str(CASES / file))}
    new = [n for n, pair in enumerate(pairs) if pair[:2] not in written]
    assert len(new) >= len({pair[0] for pair in written})
    expected = teacher.decision.probabilities(teacher.network.logits([pairs[n] for n in new]))
    assert targets[new].numpy() == pytest.approx(expected, abs=1e-4)


def test_a_teacher_of_another_task_is_refused(tmp_path, demo):
    with pytest.raises(InputError, match=r"gives the classes .* cannot teach scores"):
        trained_on(tmp_path, CASES / "scores.csv", data_loader__teacher=demo)


def test_no_validation_pair_is_mined(tmp_path, demo):
    texts = [f"owls see {word}" for word in ("a", "b", "c", "d", "e", "h")]
    rows = [
        f"{x},{y},{['duplicate', 'different'][n % 2]}\n"
        for n, (x, y) in enumerate(combinations(texts, 2))
    ]
    for name, some in ("train", rows[:7]), ("dev", rows[7:-1]):
        (tmp_path / f"{name}.csv").write_text("text1,text2,label\n" + "".join(some))
    settings = {"data_loader__teacher": demo, "data_loader__taught_neighbours": 9}
    settings["validation_data_path"] = tmp_path / "dev.csv"
    pairs, _ = trained_on(tmp_path / "run", tmp_path / "train.csv", **settings)
    assert len(pairs) == 7  # Of the premises' neighbours, all are in one file or the other.


def test_a_teacher_may_have_another_scale(tmp_path):
    table = pandas.read_csv(CASES / "scores.csv")
    table.iloc[:, -1] = 100 + 10 * table.iloc[:, -1]
    table.to_csv(path := tmp_path / "wide.csv", index=False)
    files = dict.fromkeys(["train_data_path", "validation_data_path"], CASES / "scores.csv")
    archive = train("fast", tmp_path / "teacher", **files)
    pairs, _ = trained_on(tmp_path / "student", path, data_loader__teacher=archive)
    taught, teacher = [x for x in pairs if x.shares], PairPredictor.from_path(archive)
    scores = teacher.decision.scores(teacher.network.logits(taught))
    assert [x.label for x in taught] == pytest.approx(100 + 10 * scores, abs=0.01)
