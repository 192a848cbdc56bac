import pytest
import torch
from torch.testing import assert_close

from bimpm_allennlp import BilateralMatcher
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
