import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, Optional

import torch
import torch.distributed as dist
from allennlp.common import Tqdm
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import is_distributed
from allennlp.data import DataLoader, DatasetReader, Instance, TextFieldTensors, Vocabulary
from allennlp.nn.util import move_to_device
from more_itertools import chunked, map_reduce

from bimpm_allennlp.data.indexer import index_sentences
from bimpm_allennlp.data.pairs import metadata_of, to_instance
from bimpm_allennlp.data.pieces import PIECES_AT_A_TIME
from bimpm_allennlp.data.readers.pair_reader import PairReader, file_of
from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import Pair, Words
from bimpm_runtime.text.batching import batches_by_length, fill_batches, longer_side
from bimpm_runtime.text.windows import alike_in_length

# Training sorts this many batches' worth of pairs at a time: little padding, and still random.
_BATCHES_PER_POOL = 50


@DataLoader.register("bimpm_pairs")
class PairLoader(DataLoader):
    """
    Batches of similar length from any `PairReader`, made straight from words.

    Registered as a `DataLoader` named "bimpm_pairs".

    # Parameters

    batch_size : The most pairs in a batch. Batches of long texts hold fewer.
    shuffle : New batches, in a new order, each epoch.
    keep_groups : Keeps a question's candidates in one batch, as the listwise loss needs.
    max_pairs_in_memory : Streams the file in parts of this size, shuffling within each.
    max_per_label : With `keep_groups`, each epoch draws only this many of a question's right
        candidates, and as many of its wrong ones.
    """

    def __init__(
        self,
        reader: DatasetReader,
        data_path: Any,
        batch_size: int = 64,
        shuffle: bool = False,
        keep_groups: bool = False,
        max_pairs_in_memory: Optional[int] = None,
        max_per_label: Optional[int] = None,
    ) -> None:
        if not isinstance(reader, PairReader):
            raise ConfigurationError(f"use one of AllenNLP's loaders with {type(reader).__name__}")
        if batch_size < 1 or (max_pairs_in_memory is not None and max_pairs_in_memory < 1):
            raise ConfigurationError("batch_size and max_pairs_in_memory must be at least 1")
        if max_per_label is not None and not (max_per_label >= 1 and keep_groups and shuffle):
            raise ConfigurationError(
                "max_per_label is 1 or more, and needs keep_groups and shuffle"
            )
        self.reader = reader
        self.data_path = data_path
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.keep_groups = keep_groups
        self.max_pairs_in_memory = max_pairs_in_memory
        self.max_per_label = max_per_label
        self._rank, self._world_size = 0, 1
        if is_distributed():
            self._rank, self._world_size = dist.get_rank(), dist.get_world_size()
        # Every process draws the same seed, so all make the same batches and take turns.
        self._seed = random.getrandbits(64)
        self._epoch = 0
        self._vocab: Optional[Vocabulary] = None
        self._device = torch.device("cpu")
        self._held: list[Pair[Words]] = []
        self._length: Optional[int] = None
        self._first_line_of_label: dict[Any, Optional[int]] = {}
        # A streamed file is read through too, so that its faults show before training starts.
        for pair in Tqdm.tqdm(self._read(), desc="reading pairs", unit=" pairs"):
            if isinstance(pair.label, str):
                self._first_line_of_label.setdefault(pair.label, pair.line)
            if max_pairs_in_memory is None:
                self._held.append(pair)

    def index_with(self, vocab: Vocabulary) -> None:
        known = vocab.get_token_to_index_vocabulary("labels")
        for label, line in self._first_line_of_label.items():
            if label not in known:
                problem = f"training never saw the label {label!r}, only {sorted(known)[:20]}"
                raise InputError(problem, file_of(self.data_path), line)
        self._vocab = vocab

    def set_target_device(self, device: torch.device) -> None:
        self._device = device

    def iter_instances(self) -> Iterator[Instance]:
        for pair in self._held or self._read():
            instance = to_instance(pair)
            self.reader.apply_token_indexers(instance)
            yield instance

    def __len__(self) -> int:
        """The first epoch's batches. Long texts or groups can make later epochs differ slightly."""
        if self._length is None:
            self._length = sum(1 for _ in self._turns(epoch=0))
        return self._length

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self._tensors, self.batches_of_pairs())

    def batches_of_pairs(self) -> Iterator[list[Pair[Words]]]:
        self._epoch += 1
        return self._turns(self._epoch - 1)

    def batches_of_texts(self) -> Iterator[TextFieldTensors]:
        """Each distinct text that is held in memory, among others of its length."""
        texts = list(dict.fromkeys(self._texts()))
        batches = list(alike_in_length(list(map(len, texts)), PIECES_AT_A_TIME))
        for batch in Tqdm.tqdm(batches, desc="encoding texts"):
            yield self._index([texts[n] for n in batch])

    def targets_of(self, batch: list[Pair[Words]]) -> dict[str, Any]:
        labels: Any = self._vocabulary().get_token_to_index_vocabulary("labels")
        label = torch.tensor([labels.get(x.label, x.label) for x in batch], device=self._device)
        return {"label": label, "metadata": list(map(metadata_of, batch))}

    def _texts(self) -> Iterator[Words]:
        return (text for pair in self._held for text in (pair.premise, pair.hypothesis))

    def _read(self) -> Iterator[Pair[Words]]:
        path = file_of(self.data_path)
        for pair in self._read_written():
            if self.keep_groups and pair.group is None:
                raise InputError("keep_groups needs a question or group column", path, pair.line)
            yield self.reader.splitter(pair, path)

    def _read_written(self) -> Iterator[Pair[str]]:
        return islice(self.reader.read_labelled_pairs(self.data_path), self.reader.max_instances)

    def _parts(self) -> Iterator[list[Pair[Words]]]:
        if self.max_pairs_in_memory is None:
            yield self._held
            return
        part: list[Pair[Words]] = []
        for pair in self._read():
            continues_group = self.keep_groups and part and part[-1].group == pair.group
            if len(part) >= self.max_pairs_in_memory and not continues_group:
                yield part
                part = []
            part.append(pair)
        yield part

    def _turns(self, epoch: int) -> Iterator[list[Pair[Words]]]:
        """This process's batches. One with none left takes a pair that counts for nothing."""
        rng = random.Random(self._seed + epoch)
        batches = (
            [part[index] for index in batch]
            for part in self._parts()
            for batch in self._plan(part, rng)
        )
        for turn in chunked(batches, self._world_size):
            if self._rank < len(turn):
                yield turn[self._rank]
            else:
                yield [turn[0][0]._replace(label=math.nan)]

    def _plan(self, pairs: Sequence[Pair[Words]], rng: random.Random) -> list[list[int]]:
        if not self.shuffle and not self.keep_groups:
            return list(batches_by_length(pairs, self.batch_size))
        groups = defaultdict(list)
        for index, pair in enumerate(pairs):
            groups[pair.group if self.keep_groups else index].append(index)
        units = list(groups.values())
        if self.max_per_label:
            units = [self._draw(pairs, unit, rng) for unit in units]
        if self.shuffle:
            rng.shuffle(units)
        batches: list[list[int]] = []
        for pool in chunked(units, _BATCHES_PER_POOL * self.batch_size):
            pool.sort(key=lambda unit: max(longer_side(pairs[index]) for index in unit))
            batches.extend(fill_batches(pairs, pool, self.batch_size))
        if self.shuffle:
            rng.shuffle(batches)
        return batches

    def _draw(
        self, pairs: Sequence[Pair[Words]], group: list[int], rng: random.Random
    ) -> list[int]:
        rng.shuffle(group)
        by_label = map_reduce(group, lambda index: pairs[index].label)
        return [index for indices in by_label.values() for index in indices[: self.max_per_label]]

    def _tensors(self, batch: list[Pair[Words]]) -> dict[str, Any]:
        return {
            "premise": self._index([x.premise for x in batch]),
            "hypothesis": self._index([x.hypothesis for x in batch]),
            **self.targets_of(batch),
        }

    def _index(self, texts: Sequence[Words]) -> TextFieldTensors:
        tensors = index_sentences(texts, self.reader.token_indexers, self._vocabulary())
        return move_to_device(tensors, self._device)

    def _vocabulary(self) -> Vocabulary:
        if self._vocab is None:
            raise ValueError("call index_with(vocab) before iterating")
        return self._vocab
