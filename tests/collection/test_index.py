from dataclasses import replace
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from bimpm_allennlp import Ensemble, InputError, PairPredictor, plain_torch
from bimpm_allennlp.training.blend import _logistic_line
from bimpm_runtime.layers.transformer import Transformer
from tests.support import FORMAT_1


def chance(model, first, second):
    return model.predict(first, second)["probabilities"][
        model.decision.labels[model.decision.focus]
    ]


def check_against_ranking(model, texts):
    query, *stored = texts
    expected = model.rank(query, stored, top_k=5)
    index = model.index(stored[:3])
    index.add(stored[3:])
    scores = {hit["index"]: hit["score"] for hit in model.rank(query, stored)}
    for hits in index.search(query, 5), index.search_many([stored[0], query], 5)[1]:
        assert [x["score"] for x in hits] == pytest.approx([x["score"] for x in expected], abs=5e-4)
        assert [x["score"] for x in hits] == pytest.approx(
            [scores[x["index"]] for x in hits], abs=5e-4
        )


@pytest.mark.parametrize("name", ["large", "siamese_cnn", "ensemble", "transformer_joint"])
def test_a_search_of_a_few_texts_is_their_ranking(name, questions):
    model = PairPredictor.from_path(FORMAT_1 / f"{name}.tar.gz", import_plugins=False)
    check_against_ranking(model, questions[:20])


@pytest.mark.parametrize("in_torch", [False, True])
def test_stored_states_of_an_ensemble_score_as_new_ones(custom, questions, in_torch):
    model = PairPredictor(Ensemble(custom.model.vocab, [custom.model] * 2), custom.reader)
    with plain_torch() if in_torch else patch.dict({}):
        assert model.network.encodes_with_a_transformer
        check_against_ranking(model, questions[:12])


def test_a_transformer_reads_no_stored_text_again(with_states, questions):
    index = with_states.index(questions[:20])
    with patch.object(
        Transformer, "states_of", autospec=True, side_effect=Transformer.states_of
    ) as read:
        assert index.duplicates(0.01)
        index.add(questions[:21])
        index.search("owls")
    assert [len(call.args[1]) for call in read.call_args_list] == [1, 1]


@pytest.mark.parametrize("threshold", [None, 0.2])
def test_duplicates_and_links_are_the_pairs_that_predict_accepts(predictor, questions, threshold):
    texts = questions[:11]

    def accepted(first, second):
        if threshold is None:
            return predictor.predict(first, second)["label"] == "duplicate"
        return chance(predictor, first, second) > threshold

    found = predictor.index(texts).duplicates(threshold)
    expected = {(i, j) for i, j in combinations(range(11), 2) if accepted(texts[i], texts[j])}
    assert {(x["first"], x["second"]) for x in found} == expected != set()
    scores = [chance(predictor, texts[x["first"]], texts[x["second"]]) for x in found]
    assert [x["score"] for x in found] == pytest.approx(sorted(scores, reverse=True), abs=1e-5)
    links = predictor.index(texts[1::2]).links(texts[::2], threshold)
    expected = {
        (i, j) for i in range(6) for j in range(5) if accepted(texts[2 * i], texts[2 * j + 1])
    }
    assert {(x["first"], x["second"]) for x in links} == expected != set()


def test_the_graph_finds_what_an_exact_search_does_and_always_the_same(predictor, questions):
    def nearest():
        hits = predictor.index(questions[20:]).search_many(questions[:20], 5, candidates=5)
        return [{hit["index"] for hit in some} for some in hits]

    exact = nearest()
    with patch("bimpm_runtime.collection.neighbours._SEARCHED_EXACTLY", 0):
        assert (by_graph := nearest()) == nearest()
    assert sum(len(x & y) for x, y in zip(exact, by_graph, strict=True)) >= 95


def test_empty_texts_match_nothing_and_equal_ones_always_match(with_states):
    index = with_states.index(pd.Series(["owls", "", "owls", None, " ", "the sea"]), list("abcdef"))
    assert [(x["id"], x["score"]) for x in index.search("owls")[:2]] == [("a", 1), ("c", 1)]
    assert {x["index"] for x in index.search("owl")} == {0, 2, 5}
    assert index.search(" ") == index.search("owls", top_k=0) == []
    same = {"first": 0, "second": 2, "score": 1, "first_id": "a", "second_id": "c"}
    assert index.duplicates(0.9999) == [same]
    assert index.groups(0.9999) == [[0, 2]]
    assert [x["second"] for x in index.links(["", "owls"], 0.9999)] == [0, 2]
    for empty in with_states.index(), with_states.index([""]):
        assert (
            empty.search("owls") == empty.duplicates() == empty.groups() == empty.links(["a"]) == []
        )
        assert empty.search_many([]) == []


def test_a_copy_is_found_even_if_the_first_stage_misses_it(with_states):
    texts = ["owls" + " " * n + "see" for n in range(1, 6)]
    links = with_states.index(texts).links(texts, 0.99999, candidates=1)
    assert [(x["first"], x["second"]) for x in links] == [(n, n) for n in range(5)]


def test_texts_that_the_model_cannot_read_match_only_their_copies(custom, caplog):
    index = custom.index(["谢谢", "再见", "😀!", "谢谢", "tal"])
    assert "3 texts, such as '谢谢'" in caplog.text
    assert index.groups(1e-30) == [[0, 3]]
    assert [[x["index"] for x in hits] for hits in index.search_many(["再见", "😢", "tal a"])] == [
        [1],
        [],
        [4],
    ]


def test_thousands_of_copies_give_pairs_in_proportion(with_states):
    index = with_states.index(["owls"] * 2000 + ["owl"] * 1000)
    pairs = [(x["first"], x["second"]) for x in index.duplicates(1e-6)]
    assert len(set(pairs)) == len(pairs) < 20 * 3000
    assert index.groups(1e-6) == [list(range(3000))]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["owls"], "'texts' must be a list"),
        ([pd.DataFrame({"text": ["a"]})], "'texts' must be a list"),
        ([["a", 3]], r"'texts\[1\]' must be a string"),
        ([["a", "a " * 5000]], r"texts\[1\] has more than"),
        ([["a"], [1, 2]], "2 ids for 1 texts"),
        ([["a"], [[1]]], r"'ids\[0\]' must be"),
    ],
)
def test_a_bad_addition_is_named_and_adds_nothing(with_states, arguments, problem):
    index = with_states.index(["the sea"])
    with pytest.raises(InputError, match=problem):
        index.add(*arguments)
    assert len(index) == 1


def test_an_interrupted_addition_is_undone(with_states, questions):
    index, read = with_states.index(questions[:5]), Transformer.states_of

    def stop_late(transformer, texts):
        if len(texts) < 64:
            raise KeyboardInterrupt
        return read(transformer, texts)

    with patch.object(Transformer, "states_of", stop_late), pytest.raises(KeyboardInterrupt):
        index.add(questions[5:75])
    assert len(index) == len(index.search("owls")) == 5
    index.add(questions[40:45])
    whole = with_states.index(questions[:5] + questions[40:45])
    assert index.search("owls") == [pytest.approx(hit, abs=1e-4) for hit in whole.search("owls")]


def test_a_model_of_scores_needs_a_threshold_on_their_scale(with_states):
    with patch.object(with_states, "_decision", replace(with_states.decision, scale=[1, 5])):
        index = with_states.index(["owls", "owls", "the sea"])
    with pytest.raises(InputError, match="give a threshold above 1 and below 5"):
        index.duplicates()
    assert [x["score"] for x in index.duplicates(4.999)] == [5]
    assert len(index.duplicates(1.001)) == 3


def test_training_fits_a_blend_that_keeps_most_validation_matches(custom):
    held_out = {"file": Path(custom.name).parents[1] / "pairs.csv", "part": "held_out"}
    matches = [x[:2] for x in custom.reader.read_labelled_pairs(held_out) if x.label == "1"]
    accepted = [pair for pair in matches if custom.predict(*pair)["label"] == "1"]
    scores = [custom.index(pair).duplicates(1e-30)[0]["score"] for pair in accepted]
    assert np.quantile(scores, 0.05) == pytest.approx(0.5, abs=0.002)
    assert np.median(scores) > 0.504
    assert not custom.decision.as_asked(0.9, None).blend


def test_an_index_scores_by_the_blend(custom):
    texts = ["tal tal", "tal a tal", "wos a tal", "dey dey"]
    vectors = custom.in_torch.encode(list(map(custom.split, texts))).layers[-1].numpy()
    expected = {
        (i, j): expit(
            logit(chance(custom, texts[i], texts[j])) / 2 + 3 * vectors[i] @ vectors[j] - 2
        )
        for i, j in combinations(range(4), 2)
    }
    with patch.object(custom.model, "decision", replace(custom.decision, blend=[0.5, 3, -2])):
        found = custom.index(texts).duplicates(1e-30)
    assert {(x["first"], x["second"]): x["score"] for x in found} == pytest.approx(
        expected, abs=1e-3
    )


def test_the_blends_line_is_a_logistic_regression():
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.normal(0, 2, 5000), rng.random(5000), np.ones(5000)])
    is_right = rng.random(5000) < expit(features @ [0.4, 6, -5])
    reference = LogisticRegression(alpha=0, fit_intercept=False, tol=1e-8).fit(features, is_right)
    assert _logistic_line(features, is_right) == pytest.approx(reference.coef_[0], abs=0.01)
