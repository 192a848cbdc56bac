from contextlib import nullcontext

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from bimpm_allennlp import LstmEncoder, LstmSummarizer, plain_torch
from bimpm_allennlp.modules.dropout import Dropout


def torch_twin(encoder):
    """torch's own LSTM in float64, with the same weights, and its parameters in our order."""
    first = encoder.layers[0].directions[0]
    twin = nn.LSTM(
        first.input_size, first.hidden_size, len(encoder.layers),
        bidirectional=encoder.is_bidirectional(),
    ).double()  # fmt: skip
    for theirs, ours in zip(twin.parameters(), encoder.parameters(), strict=True):
        theirs.data.copy_(ours)
    return twin


@pytest.mark.parametrize("path", [nullcontext, plain_torch])
@pytest.mark.parametrize(
    ("batch", "steps", "size", "layers", "bidirectional", "scale"),
    [
        (71, 6, 7, 1, True, 1),
        (5, 9, 27, 2, True, 1),
        (3, 1, 1, 1, False, 1),
        (9, 5, 8, 1, False, 30),
    ],
)
def test_states_and_gradients_equal_torch_on_each_sentence_alone(
    path, batch, steps, size, layers, bidirectional, scale
):
    encoder = LstmEncoder(5, size, layers, bidirectional)
    twin = torch_twin(encoder)
    lengths = torch.randint(steps + 1, (batch,))
    lengths[0] = steps
    inputs = (scale * torch.randn(batch, steps, 5)).requires_grad_()
    expected = torch.zeros(batch, steps, encoder.get_output_dim(), dtype=torch.float64)
    for b in lengths.nonzero()[:, 0]:
        expected[b, : lengths[b]] = twin(inputs[b, : lengths[b]].double())[0]
    with path():
        actual = encoder(inputs, torch.arange(steps) < lengths[:, None])

    probe = torch.randn_like(actual)
    ours = torch.autograd.grad((actual * probe).sum(), [inputs, *encoder.parameters()])
    theirs = torch.autograd.grad((expected * probe).sum(), [inputs, *twin.parameters()])
    for x, y in zip((actual, *ours), (expected, *theirs), strict=True):
        assert_close(x, y.float(), rtol=0, atol=1e-5 * max(1, y.abs().max().item()))


@pytest.mark.parametrize("path", [nullcontext, plain_torch])
def test_the_summary_is_each_directions_last_state(path):
    summarizer = LstmSummarizer(4, 3)
    inputs, mask = torch.randn(2, 5, 4), torch.arange(5) < torch.tensor([[3], [0]])
    _, (last, _) = torch_twin(summarizer.lstm)(inputs[0, :3].double())
    with path(), torch.no_grad():
        assert_close(
            summarizer(inputs, mask), torch.stack([last.flatten().float(), torch.zeros(6)])
        )
        assert not summarizer(inputs, torch.zeros_like(mask)).any()


def test_dropout_drops_its_share_keeps_the_mean_and_obeys_the_seed():
    dropout, ones = Dropout(0.1), torch.ones(1000, 333)
    first, second = dropout(ones), dropout(ones)
    assert (first == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert first.mean().item() == pytest.approx(1, abs=0.003)
    torch.manual_seed(0)
    assert torch.equal(dropout(ones), first)
    assert not torch.equal(first, second)
    assert torch.equal(dropout.eval()(ones), ones)
