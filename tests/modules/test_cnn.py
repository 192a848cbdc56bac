import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from bimpm_allennlp import CnnSummarizer


def test_it_equals_torchs_convolution_on_each_sentence_alone():
    cnn = CnnSummarizer(5, 4, windows=[1, 3], activation=nn.Tanh())
    nn.init.normal_(cnn.bias)
    filters = cnn.filters.weight.view(4, 4, 5).permute(1, 2, 0).split([1, 3], dim=2)
    for steps, lengths in [(7, [7, 4, 2, 0]), (1, [1, 0])]:
        inputs = torch.randn(len(lengths), steps, 5)
        actual = cnn(inputs, torch.arange(steps) < torch.tensor(lengths)[:, None])
        for sentence, length, ours in zip(inputs, lengths, actual, strict=True):
            expected = []
            for weight, bias in zip(filters, cnn.bias.chunk(2), strict=True):
                filled = nn.functional.pad(
                    sentence[:length].T, (0, max(0, weight.shape[2] - length))
                )
                expected.append(nn.functional.conv1d(filled, weight, bias).tanh().amax(1))
            assert_close(ours, torch.cat(expected))


@given(st.integers(1, 40), st.integers(1, 9), st.lists(st.integers(1, 5), min_size=1, max_size=3))
def test_the_kernel_for_prediction_equals_plain_torch(filters, length, windows):
    torch.manual_seed(filters)
    cnn, mask = CnnSummarizer(3, filters, windows), torch.rand(6, length) < 0.6
    inputs = torch.randn(4, 3)[torch.randint(4, mask.shape)]
    with torch.no_grad():
        predicted = cnn(inputs, mask)
    torch.testing.assert_close(predicted, cnn(inputs, mask))
