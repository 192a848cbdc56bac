import itertools
import json
import math
import multiprocessing
from unittest.mock import patch

import pandas as pd
import pytest
import torch
from allennlp.interpret.saliency_interpreters import SaliencyInterpreter
from allennlp.predictors import Predictor

from bimpm_allennlp import BilateralMatcher, InputError
from bimpm_runtime.pairs import Pair
from tests.support import AWKWARD_PAIRS, SAMPLE, allennlp, probabilities

QUESTION, PARAPHRASE = "How do I sharpen a chisel?", "What's the best way to sharpen a chisel?"
CANDIDATES = ["Why do cats purr?", PARAPHRASE, "", "Where can I buy a chisel?"]


def test_tuples_dicts_and_instances_give_one_answer(predictor):
    expected = predictor.predict_many(AWKWARD_PAIRS)
    dicts = [{"premise": p, "hypothesis": q} for p, q in AWKWARD_PAIRS]
    instances = [predictor.reader.text_to_instance(*pair) for pair in AWKWARD_PAIRS]
    assert (
        predictor.predict_batch_json(dicts)
        == predictor.predict_batch_instance(instances)
        == expected
    )
    for instance in instances:
        predictor.reader.apply_token_indexers(instance)
    through_forward = predictor.model.forward_on_instances(instances)
    assert probabilities(through_forward) == pytest.approx(probabilities(expected), abs=1e-5)
    assert predictor.predict_many([]) == predictor.rank("a", []) == []


def test_results_stream_from_an_endless_input(predictor):
    results = predictor.answer_each(itertools.repeat(Pair("a", "b")), None, read_ahead=10)
    assert len(list(itertools.islice(results, 25))) == 25


def test_rank_gives_the_pairs_probabilities_best_first_and_encodes_the_query_once(demo):
    predictor = Predictor.from_path(demo, batch_size=2)
    with patch.object(predictor.model, "encode", wraps=predictor.model.encode) as encode:
        predictor.rank(QUESTION, CANDIDATES)
    assert encode.call_count == 1 + 2
    ranking = predictor.rank(QUESTION, CANDIDATES)
    scores = [predictor.predict(QUESTION, x)["probabilities"]["duplicate"] for x in CANDIDATES]
    assert [hit["score"] for hit in ranking] == pytest.approx(
        sorted(scores, reverse=True), abs=1e-5
    )
    assert ranking[0]["index"] == 1
    assert predictor.rank(QUESTION, iter(CANDIDATES), top_k=2) == ranking[:2]


def test_naming_the_other_label_positive_changes_no_decision(demo, predictor):
    other = Predictor.from_path(demo, overrides={"model.positive_label": "different"})
    file = SAMPLE / "dev.tsv"
    assert list(other.predict_file(file)) == list(predictor.predict_file(file))


def test_a_forked_worker_predicts_with_its_parents_back_end(predictor):
    pairs = AWKWARD_PAIRS * 200  # Enough for torch to share its own operations among threads.

    def predict_in_child():
        assert predict() == (pytest.approx(expected, abs=1e-5), used_plain_torch)

    def predict():
        with patch("torch._VF.lstm", wraps=torch._VF.lstm) as plain:
            return probabilities(predictor.predict_many(pairs)), plain.called

    expected, used_plain_torch = predict()
    child = multiprocessing.get_context("fork").Process(target=predict_in_child, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_forked_worker_runs_a_matcher_after_its_parent_has():
    def run():
        x, mask = torch.randn(64, 30, 200), torch.ones(64, 30).bool()
        assert BilateralMatcher()(x @ x.mT @ x, mask, x, mask)[0].isfinite().all()

    run()
    child = multiprocessing.get_context("fork").Process(target=run, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_the_workers_of_a_torch_data_loader_predict(predictor):
    loader = torch.utils.data.DataLoader(
        AWKWARD_PAIRS,
        batch_size=2,
        collate_fn=predictor.predict_many,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=60,
    )
    expected = probabilities(predictor.predict_many(AWKWARD_PAIRS))
    assert probabilities(itertools.chain(*loader)) == pytest.approx(expected, abs=1e-5)


def test_bad_arguments_are_named(predictor):
    with pytest.raises(InputError, match="line 2: 'hypothesis' must be a string, not nan"):
        predictor.predict_many([("a", "b"), ("a", math.nan)])
    with pytest.raises(InputError, match="expected two texts"):
        predictor.predict_many(("ab", "cd"))
    with pytest.raises(InputError, match="top_k"):
        predictor.rank("a", ["b"], top_k=-1)


def test_an_explanation_aligns_equal_words_and_measures_removals(predictor):
    def log_odds(premise):
        p = predictor.predict(premise, PARAPHRASE)["probabilities"]
        return math.log(p["duplicate"] / p["different"])

    explanation = predictor.explain(QUESTION, PARAPHRASE)
    sharpen = explanation.premise[3]
    assert explanation.label == "duplicate"
    assert sharpen.word == explanation.hypothesis[sharpen.best_match].word == "sharpen"
    fall = log_odds(QUESTION) - log_odds(QUESTION.replace("sharpen", ""))
    assert sharpen.influence == pytest.approx(fall, abs=1e-4)
    assert (len(explanation.alignment), len(explanation.alignment[0])) == (7, 10)


@pytest.mark.parametrize("other", ["", "<b>bold</b>", "word " * 1500], ids=["empty", "tag", "long"])
def test_the_page_keeps_text_as_text(predictor, other):
    explanation = predictor.explain('<script>alert("x")</script>', other)
    explanation.label = explanation.premise[0].word = '"><script>'
    explanation.probabilities = {explanation.label: 0.4, "<img>": 0.6}
    page = explanation.to_html()
    assert "&#34;&gt;&lt;script&gt;" in page
    assert not any(text in page for text in ("<script", "<b>bold", "<img>", "http:", "https:"))


def test_the_explain_command_gives_json_or_a_page(demo, predictor, tmp_path, capsys):
    expected = predictor.explain(QUESTION, PARAPHRASE)
    allennlp("explain", demo, QUESTION, PARAPHRASE)
    assert json.loads(capsys.readouterr().out) == expected.to_json()
    allennlp("explain", demo, QUESTION, PARAPHRASE, "--html", tmp_path / "why.html")
    assert (tmp_path / "why.html").read_text() == expected.to_html()


@pytest.mark.parametrize("name", ["simple-gradient", "integrated-gradient", "smooth-gradient"])
@pytest.mark.parametrize("archive", ["demo", "quora"])
def test_allennlps_saliency_interpreters_work(name, archive, request):
    interpreter = SaliencyInterpreter.by_name(name)(
        Predictor.from_path(request.getfixturevalue(archive))
    )
    result = interpreter.saliency_interpret_from_json(
        {"premise": QUESTION, "hypothesis": PARAPHRASE}
    )
    hypothesis, premise = (result["instance_1"][f"grad_input_{n}"] for n in (1, 2))
    assert (len(premise), len(hypothesis)) == (7, 10)
    assert sum(premise) == pytest.approx(1, abs=1e-4)


def test_a_data_frame_and_its_rows_give_the_answers_of_its_pairs(predictor):
    expected = predictor.predict_many(AWKWARD_PAIRS)
    unnamed = pd.DataFrame(AWKWARD_PAIRS)
    assert predictor.predict_many(unnamed) == predictor.predict_many(unnamed.to_numpy()) == expected
    frame = unnamed.set_axis(["Text_Left", "Text_Right"], axis=1).assign(id=range(5), score=0.5)
    with_ids = [{"id": n, **answer} for n, answer in enumerate(expected)]
    with_gaps = frame.replace("", None)
    for rows in frame, with_gaps, frame.itertuples(), (row for _, row in frame.iterrows()):
        assert json.dumps(predictor.predict_many(rows)) == json.dumps(with_ids)


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ('q1,q2\n\na,b\n,\n"c\nd",e\nf,g\n', [3, 5, 7]),
        ('{"q1": "a", "q2": "b"}\n\n{"q1": "a", "q2": "b"}\n', [1, 3]),
    ],
)
def test_each_answer_can_be_joined_to_its_row(content, lines, predictor, tmp_path):
    (path := tmp_path / "pairs.txt").write_text(content)
    answers = enumerate(predictor.predict_file(path), start=1)
    assert [answer.get("line", place) for place, answer in answers] == lines
