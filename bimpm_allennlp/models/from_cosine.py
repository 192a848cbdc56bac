from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Optional

import torch
from allennlp.common import Tqdm
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.nn import InitializerApplicator
from torch import Tensor, nn

from bimpm_allennlp.data.loader import PairLoader
from bimpm_allennlp.metrics.gather import from_every_process
from bimpm_allennlp.models.bimpm import BiMPM
from bimpm_runtime.encoded import Encoded

_WEIGHT_DECAY = 1e-5  # It keeps the line finite when the cosine alone separates the labels.


@Model.register("bimpm_from_cosine")
class BiMPMFromCosine(BiMPM):
    """
    BiMPM that starts from the answer of the two texts' mean vectors, and learns to correct it.

    Registered as a `Model` named "bimpm_from_cosine". It takes the settings of `BiMPM`.
    """

    def __init__(
        self, vocab: Vocabulary, initializer: Optional[InitializerApplicator] = None, **kwargs: Any
    ) -> None:
        super().__init__(vocab, **kwargs)
        self.line = nn.Linear(1, len(self.labels))
        for weights in (*self.line.parameters(), *self.output.parameters()):
            nn.init.zeros_(weights)
        if initializer is not None:
            initializer(self)

    def encode(self, text: TextFieldTensors) -> Encoded:
        words = self.represent_words(text)
        return Encoded([*self.represent_context(words).layers, _mean_direction(words)], words.mask)

    def compare(self, p: Encoded, q: Encoded) -> Tensor:
        return self.line(self.cosine(p, q)) + super().compare(
            *(Encoded(x.layers[:-1], x.mask) for x in (p, q))
        )

    def directions(self, text: TextFieldTensors) -> Tensor:
        """The unit vectors that the cosine is of."""
        return _mean_direction(self.represent_words(text))

    def cosine(self, p: Encoded, q: Encoded) -> Tensor:
        return (p.layers[-1] * q.layers[-1]).sum(1, keepdim=True)

    @contextmanager
    def training_on(self, batches: Iterable[dict[str, Any]]) -> Iterator[None]:
        texts = batches.batches_of_texts() if isinstance(batches, PairLoader) else ()
        with self.embedder.caching(texts) if hasattr(self.embedder, "caching") else nullcontext():
            if not self.line.weight.any():  # Otherwise, this is a warm start.
                self._fit_line(*self._cosines_and_targets(batches))
            yield

    @torch.no_grad()
    def _cosines_and_targets(self, batches: Iterable[dict[str, Any]]) -> tuple[Tensor, Tensor]:
        found = []
        for batch in Tqdm.tqdm(batches, desc="comparing texts"):
            if not batch["label"].isnan().any():
                products = self.directions(batch["premise"]) * self.directions(batch["hypothesis"])
                targets = self.shares_of(batch["label"].cpu().numpy())
                found.append((products.sum(1, keepdim=True).cpu(), torch.tensor(targets).float()))
        every = (pair for part in from_every_process(found) for pair in part)
        cosines, shares = (torch.cat(x).to(self.line.weight) for x in zip(*every, strict=True))
        return cosines, shares

    def _fit_line(self, cosines: Tensor, shares: Tensor) -> None:
        optimizer = torch.optim.LBFGS(
            self.line.parameters(), max_iter=100, line_search_fn="strong_wolfe"
        )

        def cross_entropy() -> Any:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(self.line(cosines), shares)
            (loss := loss + _WEIGHT_DECAY * self.line.weight.square().sum()).backward()
            return loss

        optimizer.step(cross_entropy)
        optimizer.zero_grad()


def _mean_direction(words: Encoded) -> Tensor:
    """Of the top layer, at unit length. An empty text gets zeros."""
    return nn.functional.normalize((words.layers[-1] * words.mask[..., None]).sum(1), dim=1)
