"""The matcher inside an ordinary torch module."""

import torch
from torch import nn

from bimpm_allennlp import BilateralMatcher


class WordMatcher(nn.Module):
    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocabulary_size, 32)
        self.matcher = BilateralMatcher(input_dim=32, num_perspectives=4, bidirectional=False)
        self.classify = nn.Linear(2 * self.matcher.get_output_dim(), 2)

    def forward(self, p: torch.Tensor, q: torch.Tensor) -> torch.Tensor:
        p_features, q_features = self.matcher(self.embed(p), p != 0, self.embed(q), q != 0)
        return self.classify(torch.cat([p_features.sum(1), q_features.sum(1)], dim=1))


def make_batch() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Is the second sequence the first one backward, or something else?"""
    p, other = torch.randint(1, 100, (2, 64, 6))
    label = torch.randint(2, (64,))
    return p, torch.where(label[:, None] == 1, p.flip(1), other), label


if __name__ == "__main__":
    torch.manual_seed(0)
    model = WordMatcher(vocabulary_size=100)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(100):
        p, q, label = make_batch()
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(p, q), label).backward()
        optimizer.step()
    p, q, label = make_batch()
    accuracy = (model(p, q).argmax(1) == label).float().mean().item()
    print(f"accuracy: {accuracy:.2f}")
