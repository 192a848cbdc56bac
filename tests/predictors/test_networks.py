"""The runtime's twin of a model: that it is used, and that it is never out of date."""

import copy
import pickle
from unittest.mock import patch

import pytest
import torch
from allennlp.common import Params
from allennlp.data import Vocabulary
from allennlp.models import Model
from hypothesis import given
from hypothesis import strategies as st

from bimpm_allennlp import BiMPM, PairPredictor, PairReader
from bimpm_runtime.network import KernelNetwork
from bimpm_runtime.workers import in_order
from tests.support import AWKWARD_PAIRS, in_plain_torch, probabilities

NAMES = ["full", "max_pooling", "attentive", "max_attentive", "mean_pooling", "soft_alignment"]
SIZES = st.integers(3, 35)


@given(
    st.tuples(SIZES, SIZES, st.integers(0, 20)),
    st.permutations(NAMES),
    st.tuples(*[st.booleans()] * 4),
)
def test_any_sizes_and_options_equal_plain_torch(sizes, names, options):
    (width, hidden, perspectives), (both_ways, has_mean, has_characters, is_symmetric) = (
        sizes,
        options,
    )
    torch.manual_seed(width)
    lstm = {"type": "bimpm_lstm", "hidden_size": hidden, "bidirectional": both_ways}
    matcher = {"num_perspectives": perspectives, "strategies": names[:3]}
    settings = {
        "type": "bimpm_exact",
        "embedder": {
            "type": "bimpm_words",
            "embedding_dim": width,
            "character_encoder": lstm if has_characters else None,
        },
        "encoder": lstm,
        "matcher": {**matcher, "sides": "both" if is_symmetric else "hypothesis"},
        "aggregator": {"type": "bimpm_mean_of_states", "encoder": lstm} if has_mean else lstm,
        "symmetric": is_symmetric,
    }
    vocab = Vocabulary(tokens_to_add={"labels": ["a", "b", "c"], "words": ["Why", "sea"]})
    model = Model.from_params(Params(settings).duplicate(), vocab=vocab)
    predictor = PairPredictor(model, PairReader())
    assert isinstance(predictor.network, KernelNetwork)
    expected = pytest.approx(in_plain_torch(predictor, AWKWARD_PAIRS), abs=1e-5)
    assert probabilities(predictor.predict_many(AWKWARD_PAIRS)) == expected


def take_a_fused_step(model):
    model.output.weight.grad = torch.tensor([[1.0], [-1.0]]) * torch.randn(1, 200)
    torch.optim.Adam([model.output.weight], 0.1, fused=True).step()


@pytest.mark.parametrize(
    "change",
    [
        take_a_fused_step,
        lambda model: torch.nn.init.normal_(model.output.weight),
        lambda model: setattr(model, "output", torch.nn.Linear(200, 2).eval()),
        lambda model: model.head.register_forward_hook(lambda *arguments: 0 * arguments[2]),
    ],
)
def test_a_change_to_the_model_shows_in_the_next_answer(quora, change):
    predictor = PairPredictor.from_path(quora)
    before = probabilities(predictor.predict_many(AWKWARD_PAIRS))
    change(predictor.model)
    after = probabilities(predictor.predict_many(AWKWARD_PAIRS))
    assert after == pytest.approx(in_plain_torch(predictor, AWKWARD_PAIRS), abs=1e-5)
    assert after != pytest.approx(before, abs=1e-3)


def test_the_kernels_encode_a_query_once_for_all_its_candidates(predictor):
    twin, candidates = predictor.network.model, [f"owl {n}" for n in range(200)]
    with patch.object(twin, "encode", wraps=twin.encode) as encode:
        predictor.rank("why", candidates)
    assert sum(len(call.args[0]) for call in encode.call_args_list) == 1 + 200


def test_a_subclass_runs_its_own_code(quora):
    class Undecided(BiMPM):
        def predict(self, matching_vector):
            return 0 * super().predict(matching_vector)

    predictor = PairPredictor.from_path(quora)
    predictor.model.__class__ = Undecided
    assert probabilities([predictor.predict("owls", "see")]) == [0.5, 0.5]


def test_a_predictor_that_has_answered_can_be_copied_and_pickled(predictor):
    expected = predictor.predict_many(AWKWARD_PAIRS)
    for twin in (copy.deepcopy(predictor), pickle.loads(pickle.dumps(predictor))):
        assert twin.predict_many(AWKWARD_PAIRS) == expected


@pytest.mark.parametrize("threads", [1, 3])
def test_jobs_come_back_in_order_and_few_are_read_ahead(threads):
    def jobs():
        for n in range(50):
            assert n - len(results) <= 2 * threads
            yield n
        raise OSError

    results = []
    with pytest.raises(OSError):
        results.extend(in_order(lambda n: n * n, jobs(), threads))
    assert results == [n * n for n in range(50)]


def test_a_model_loads_and_answers_in_inference_mode(demo, predictor):
    with torch.inference_mode():
        assert PairPredictor.from_path(demo).predict("a", "b") == predictor.predict("a", "b")
