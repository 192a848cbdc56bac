import pytest
import torch
from torch.testing import assert_close

from bimpm_allennlp.modules.decomposition import Decomposer
from tests import reference


@pytest.mark.parametrize("matching", ["max", "global", "local"])
@pytest.mark.parametrize("decomposition", ["rigid", "linear", "orthogonal"])
def test_parts_and_gradients_follow_the_definitions(matching, decomposition):
    s, t = torch.randn(3, 4, 5).double(), torch.randn(3, 7, 5).double()
    t[0, 2], t[1, 0] = s[0, 1], s[1, 3]
    s.requires_grad_()
    lengths = [7, 1, 4]
    actual = Decomposer(matching, 1, decomposition)(
        s, t, torch.arange(7) < torch.tensor(lengths)[:, None]
    )
    expected = torch.stack(
        [
            reference.decompose(word, t[b, :length], matching, 1, decomposition)
            for b, length in enumerate(lengths)
            for word in s[b]
        ]
    ).view_as(actual)
    assert_close(actual, expected)
    probe = torch.randn_like(actual)
    assert_close(*(torch.autograd.grad((x * probe).sum(), s) for x in (actual, expected)))


def test_nothing_is_similar_to_an_empty_sentence():
    s = torch.randn(1, 2, 3)
    parts = Decomposer()(s, torch.randn(1, 1, 3), torch.zeros(1, 1).bool())
    assert_close(parts, torch.cat([0 * s, s], dim=2))
