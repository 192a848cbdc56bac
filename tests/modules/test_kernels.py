"""What the fused paths must do beyond the equations, which test_matcher and test_lstm check."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from bimpm_allennlp import BilateralMatcher, LstmEncoder, plain_torch
from bimpm_allennlp.modules.backend.large_products import multiply_in_strips
from bimpm_allennlp.modules.dropout import Dropout

NAMES = ["full", "max_pooling", "attentive", "max_attentive", "mean_pooling", "soft_alignment"]


def with_gradients(output, inputs):
    probe = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return output, *torch.autograd.grad((output * probe).sum(), inputs)


@given(
    st.tuples(*[st.integers(1, 27)] * 3), st.integers(3, 27), st.permutations(NAMES), st.booleans()
)
def test_any_sizes_and_order_of_strategies_equal_plain_torch(sizes, size, names, plain):
    torch.manual_seed(size)
    m, n, perspectives = sizes
    matcher = BilateralMatcher(2 * size, perspectives, True, names[:3], plain, sides="premise")
    p, q = (torch.randn(3, x, 2 * size, requires_grad=True) for x in (m, n))
    arguments = p, torch.rand(3, m) < 0.8, q, torch.rand(3, n) < 0.8
    inputs = [p, q, *matcher.parameters()]
    with plain_torch():
        expected = with_gradients(matcher(*arguments)[0], inputs)
    for x, y in zip(with_gradients(matcher(*arguments)[0], inputs), expected, strict=True):
        assert_close(x, y, rtol=0, atol=1e-3 * max(1, y.abs().max().item()))
    with torch.no_grad():
        assert_close(matcher(*arguments)[0], expected[0], rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_nan_in_a_real_token_shows(name):
    p, q, mask = torch.randn(1, 3, 4), torch.randn(1, 3, 4), torch.ones(1, 3).bool()
    q[0, 1] = torch.nan
    matcher = BilateralMatcher(4, 2, False, [name])
    assert matcher(q, mask, p, mask)[0][0, 1].isnan().all()
    assert name == "full" or matcher(p, mask, q, mask)[0].isnan().all()


def test_dropouts_gradient_has_its_mask_and_neighbours_are_independent():
    ones = torch.ones(400, 500, requires_grad=True)
    out = Dropout(0.5)(ones)
    assert torch.equal(torch.autograd.grad(out.sum(), ones)[0], out)
    signs = out.detach() - 1
    for other in (signs.roll(1, 0), signs.roll(1, 1), Dropout(0.5)(ones).detach() - 1):
        assert (signs * other).mean().abs() < 0.01


def test_under_autocast_an_lstm_is_near_float32_but_not_equal():
    lstm, mask = LstmEncoder(12, 9), torch.ones(4, 6).bool()
    inputs = [torch.randn(4, 6, 12, requires_grad=True), *lstm.parameters()]
    with torch.autocast("cpu", torch.bfloat16):
        rounded = lstm(inputs[0], mask)
    exact = with_gradients(lstm(inputs[0], mask), inputs)
    for x, y in zip(with_gradients(rounded, inputs), exact, strict=True):
        assert 0 < (x - y).norm() / y.norm() < 0.02


@given(
    st.tuples(st.integers(1, 300), st.integers(0, 40) | st.integers(500, 700), st.integers(1, 70)),
    st.booleans(),
)
def test_a_product_in_strips_equals_torchs_in_any_layout(sizes, turned):
    rows, inner, columns = sizes
    left = torch.randn(inner, rows).t() if turned else torch.randn(rows, inner)
    right = torch.randn(inner, columns + 3)[:, 3:] if turned else torch.randn(columns, inner).t()
    out = multiply_in_strips(left, right, torch.empty(rows, columns))
    assert_close(out, (left.double() @ right.double()).float(), rtol=1e-5, atol=1e-4)
