from collections.abc import Sequence

import torch
from torch import Tensor

from bimpm_allennlp.labels import NO_LABEL


def pointwise_loss(logits: Tensor, label: Tensor) -> Tensor:
    """The paper's cross entropy."""
    total = torch.nn.functional.cross_entropy(logits, label, ignore_index=NO_LABEL, reduction="sum")
    return total / (label != NO_LABEL).sum().clamp(min=1)


def listwise_loss(scores: Tensor, relevant: Tensor, groups: Sequence[str]) -> Tensor:
    """
    Cross entropy between a softmax over each question's candidates and an even share for its right
    answers, averaged over the questions that have any.
    """
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    group_of = torch.tensor([numbers[group] for group in groups], device=scores.device)
    # Shape: (questions, pairs)
    member = group_of == torch.arange(len(numbers), device=scores.device)[:, None]
    log_shares = scores - scores.masked_fill(~member, -torch.inf).logsumexp(1)[group_of]
    right_answers = (member & relevant).sum(1)
    targets = relevant / right_answers[group_of].clamp(min=1)
    return -(targets * log_shares).sum() / (right_answers > 0).sum().clamp(min=1)
