import torch
from allennlp.common import Lazy
from allennlp.modules.seq2seq_encoders import PassThroughEncoder

from bimpm_allennlp import MeanOfStates


def test_padding_joins_neither_the_mean_nor_the_maximum():
    pool = MeanOfStates(1, Lazy(PassThroughEncoder), with_maximum=True)
    inputs = torch.tensor([[-3.0, -1, 9], [9, 9, 9]])[..., None]
    mask = torch.tensor([[1, 1, 0], [0, 0, 0]]).bool()
    assert pool(inputs, mask).tolist() == [[-2, -1], [0, 0]]
    assert pool.get_output_dim() == 2
