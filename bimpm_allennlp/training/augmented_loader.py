import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import DataLoader, DatasetReader
from more_itertools import chunked

from bimpm_allennlp.data.loader import PairLoader
from bimpm_allennlp.data.mining import Miner, families, key_of
from bimpm_allennlp.data.typos import with_typo
from bimpm_allennlp.metrics.gather import from_every_process
from bimpm_allennlp.models.from_cosine import BiMPMFromCosine
from bimpm_allennlp.training.teacher import Teacher
from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import Pair, Words

logger = logging.getLogger(__name__)
_PAIRS_MINED_TOGETHER = 20_000  # so that the time grows only in step with the file


@DataLoader.register("bimpm_augmented")
class AugmentedLoader(PairLoader):
    """
    A `PairLoader` that also trains on what a file seldom has: typos, and the near misses that a
    search brings up. It mines by the sentence vectors of a `BiMPMFromCosine`.

    Registered as a `DataLoader` named "bimpm_augmented".

    # Parameters

    typos : The share of the texts that get a misspelt twin, which stands in half of the time.
    negatives : The most mined negatives, as a share of the file's pairs.
    teacher : An archive. It scores the mined pairs, which then need not be negatives.
    taught_neighbours : How many pairs are mined for each premise, if there is a teacher.
    """

    def __init__(
        self,
        reader: DatasetReader,
        data_path: Any,
        typos: float = 0.0,
        negatives: float = 0.0,
        teacher: Optional[str] = None,
        taught_neighbours: int = 2,
        **kwargs: Any,
    ) -> None:
        if not (0 <= typos <= 1 and negatives >= 0 and taught_neighbours >= 1):
            raise ConfigurationError(
                "typos is from 0 to 1, negatives 0 or more, and taught_neighbours 1 or more"
            )
        is_streamed = kwargs.get("max_pairs_in_memory") is not None
        if is_streamed and teacher:
            raise ConfigurationError("a teacher needs the pairs in memory")
        if is_streamed:
            logger.warning("A streamed file gets no typos and no mined negatives.")
        self._negatives, self._taught_neighbours = negatives, taught_neighbours
        self._teacher = Teacher(teacher) if teacher else None
        self._written: list[Pair[str]] = []
        super().__init__(reader, data_path, **kwargs)
        self._words_of: dict[str, Words] = {}
        for written, split in zip(self._written, self._held, strict=True):
            self._words_of.update(zip(written[:2], split[:2], strict=True))
        self._twins = dict(self._misspelt(typos))
        self._coin = random.Random(self._seed)

    def mine(self, model: Any, validation: Iterable[Pair[str]]) -> None:
        """Adds mined pairs for all the epochs to come, and none of the `validation` pairs."""
        if not isinstance(model, BiMPMFromCosine):
            if self._teacher:
                raise ConfigurationError("only a BiMPMFromCosine can mine pairs for a teacher")
            return
        known = {key_of(*pair[:2]) for pair in chain(self._written, validation)}
        if self._teacher:
            mined = list(self._teacher.label(list(self._unlabelled(model, known)), model))
            logger.warning("The teacher scored %d mined pairs.", len(mined))
        else:
            mined = list(self._mined_negatives(model, known))
            logger.info("Mined %d negatives among the nearest texts.", len(mined))
        # Rounding may differ between processes, and all must make the same batches.
        self._held += map(self.reader.splitter, from_every_process(mined)[0])
        self._length = None

    def _read_written(self) -> Iterator[Pair[str]]:
        """A file that is held in memory is read once, and kept in both forms."""
        if self.max_pairs_in_memory is not None:
            return super()._read_written()
        self._written = self._written or list(super()._read_written())
        return iter(self._written)

    def _texts(self) -> Iterator[Words]:
        return chain(super()._texts(), self._twins.values())

    def _tensors(self, batch: list[Pair[Words]]) -> dict[str, Any]:
        def now(text: Words) -> Words:
            return self._twins.get(text, text) if self._coin.random() < 0.5 else text

        return super()._tensors([Pair(now(x.premise), now(x.hypothesis), *x[2:]) for x in batch])

    def _misspelt(self, share: float) -> Iterator[tuple[Words, Words]]:
        rng = random.Random(self._seed)
        for text in rng.sample(sorted(self._words_of), round(share * len(self._words_of))):
            with suppress(InputError):  # A typo may take a text past the limit.
                yield self._words_of[text], self.reader.splitter.split(with_typo(text, rng))

    def _unlabelled(self, model: BiMPMFromCosine, known: set[frozenset]) -> Iterator[Pair[str]]:
        for miner, _ in self._miners(model):
            yield from miner.unlabelled(known, self._taught_neighbours)

    def _mined_negatives(
        self, model: BiMPMFromCosine, known: set[frozenset]
    ) -> Iterator[Pair[str]]:
        wrong = _label_of_a_mismatch(model)
        if wrong is None or not self._negatives:
            return

        def is_match(pair: Pair) -> bool:
            return pair.label != wrong

        family_of = families(list(filter(is_match, self._written)))
        for miner, size in self._miners(model):
            found = miner.negatives(known, is_match, family_of)
            for pair in islice(found, round(self._negatives * size)):
                yield pair._replace(label=wrong)

    def _miners(self, model: BiMPMFromCosine) -> Iterator[tuple[Miner, int]]:
        for pairs in chunked(self._written, _PAIRS_MINED_TOGETHER):
            texts = sorted({text for pair in pairs for text in pair[:2]}, key=lambda x: (len(x), x))
            vectors = (x for some in chunked(texts, 64) for x in self._vectors(model, some))
            yield Miner(pairs, dict(zip(texts, vectors, strict=True)), model.symmetric), len(pairs)

    @torch.no_grad()
    def _vectors(self, model: BiMPMFromCosine, texts: Sequence[str]) -> np.ndarray:
        return model.directions(self._index([self._words_of[x] for x in texts])).cpu().numpy()


def _label_of_a_mismatch(model: BiMPMFromCosine) -> str | float | None:
    """Scores and entailment have no one label for two texts that merely look alike."""
    if model.target == "relevance":
        return 0.0
    positive = model.decision.positive
    is_binary = model.target == "classes" and len(model.labels) == 2 and positive is not None
    return model.labels[1 - model.decision.focus] if is_binary else None
