import pytest
import torch
from torch.testing import assert_close

from bimpm_allennlp import BilateralMatcher, plain_torch
from bimpm_allennlp.modules.matcher import PAPER_STRATEGIES
from bimpm_allennlp.modules.strategies import Contrast
from tests.reference import cos


def literal(strategy, token, other, directions):
    halves = token.chunk(directions), other.chunk(directions, dim=1)
    a = sum(torch.stack([cos(u, v) for v in vs]) for u, vs in zip(*halves, strict=True))
    shares = (a / directions * strategy.log_sharpness.exp()).softmax(0)
    return torch.cat([
        (layer.weight @ torch.cat([u, u - shares @ vs, u * (shares @ vs)]) + layer.bias).relu()
        for layer, u, vs in zip(strategy.layers, *halves, strict=True)
    ])  # fmt: skip


@pytest.mark.parametrize("directions", [1, 2])
def test_both_sides_follow_the_formula_beside_a_fused_strategy(directions):
    matcher = BilateralMatcher(8, 3, directions == 2, ["full", "soft_alignment"])
    p, q = torch.randn(1, 4, 8), torch.randn(1, 5, 8)
    p_mask, q_mask = torch.tensor([[1, 1, 1, 0]]).bool(), torch.tensor([[1, 0, 1, 1, 0]]).bool()
    sides = {"p": (p[p_mask], q[q_mask], p_mask), "q": (q[q_mask], p[p_mask], q_mask)}
    for side, features in zip(sides, matcher(p, p_mask, q, q_mask), strict=True):
        own, other, mask = sides[side]
        strategy = matcher.strategies[side][1]
        expected = torch.stack([literal(strategy, token, other, directions) for token in own])
        assert_close(features[mask][:, 3 * directions :], expected)
        assert not features[~mask].any()


@pytest.mark.parametrize("sharing", [{}, {"share_sides": True}, {"sides": "hypothesis"}])
@pytest.mark.parametrize("directions", [1, 2])
@pytest.mark.parametrize("learners", [(), (0,), (1,), (0, 1)])
def test_gradients_equal_plain_torchs_whichever_side_is_frozen(directions, learners, sharing):
    # Max-pooling with no neighbour in its kernel finds both sides' features at once.
    names = [*PAPER_STRATEGIES, "soft_alignment", "max_pooling", "mean_pooling"]
    matcher = BilateralMatcher(38, 3, directions == 2, names, **sharing)
    p, q = (torch.randn(5, n, 38, requires_grad=side in learners) for side, n in enumerate((4, 19)))
    masks = torch.rand(5, 4) < 0.8, torch.rand(5, 19) < 0.8
    masks[0][0] = masks[1][1] = False
    inputs = [x for x in (p, q, *matcher.parameters()) if x.requires_grad]

    def gradients():
        features = torch.cat([x for x in matcher(p, masks[0], q, masks[1]) if x is not None], dim=1)
        return features, torch.autograd.grad(features.sin().sum(), inputs)

    with plain_torch():
        expected = gradients()
    assert_close(gradients(), expected, rtol=1e-4, atol=1e-4)


def test_a_dense_layer_of_ones_own_is_used():
    class Ones(Contrast):
        def forward(self, p, match):
            return torch.ones(*p.shape[:2], self.out_features)

    matcher, mask = BilateralMatcher(4, 0, False, ["soft_alignment"]), torch.ones(1, 2).bool()
    matcher.strategies["p"][0].layers[0] = Ones(12, 50)
    assert (matcher(torch.randn(1, 2, 4), mask, torch.randn(1, 2, 4), mask)[0] == 1).all()
