"""Ten times the pairs, and ten times the sentence length."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from allennlp.common import Params
from allennlp.data import Vocabulary
from allennlp.models import Model

from benchmarks.bench import Bench
from benchmarks.layers import flops_per_pair, peak_megabytes
from benchmarks.measure import Row, in_new_process, seconds, tenfold_row
from bimpm_allennlp import PairReader
from bimpm_allennlp.data.indexer import index_sentences

# A model's work for a batch does not depend on the size of the file, so a tiny one will do.
_TINY = {
    "model.embedder.embedding_dim": 8,
    "model.embedder.character_encoder": None,
    "model.encoder.hidden_size": 4,
    "model.matcher.strategies": ["full"],
    "model.matcher.num_perspectives": 1,
    "model.aggregator.hidden_size": 4,
    "data_loader.batch_size": 512,
}


def _train_in_new_process(bench: Bench, file: str, **overrides: Any) -> tuple[float, float]:
    settings = bench.our_config("quora", file, **_TINY, **overrides)
    (config := bench.folder / "growth.json").write_text(json.dumps(settings))
    command = [sys.executable, "-m", "allennlp", "train", config, "-fs", bench.folder / "growth"]
    return in_new_process(command)


def more_pairs(bench: Bench) -> Iterator[Row]:
    pairs = bench.quora[:77_000]
    once, tenfold = bench.write(pairs), bench.write(pairs * 10)
    small = _train_in_new_process(bench, once)
    for manner, limit in [("in memory", None), ("streamed", 77_000)]:
        large = _train_in_new_process(bench, tenfold, **{"data_loader.max_pairs_in_memory": limit})
        name = f"`allennlp train`, a tiny model, {10 * len(pairs):,} pairs {manner}"
        yield tenfold_row(name, small, large)


def longer_texts(bench: Bench) -> Iterator[Row]:
    reader, vocab = PairReader(), Vocabulary(tokens_to_add={"labels": ["0", "1"]})
    model = Model.from_params(Params(bench.our_config("quora", "")["model"]), vocab=vocab)
    words = [word for x in bench.quora[:1000] for word in reader.splitter(x).premise]

    def step(length: int) -> None:
        texts = [tuple(words[n * length : (n + 1) * length]) for n in range(64)]
        sides = (index_sentences(texts[n::2], reader.token_indexers, vocab) for n in (0, 1))
        model(*sides, label=torch.zeros(32, dtype=torch.long))["loss"].backward()

    steps = partial(step, 13), partial(step, 130)
    short, long = (min(seconds(work) for _ in range(1 + bench.rounds)) for work in steps)
    small, large = map(peak_megabytes, steps)
    work = flops_per_pair(130, 130)[1] / flops_per_pair(13, 13)[1]
    yield Row(
        "A training step, 32 × 130 tokens",
        f"{1000 * long:.0f} ms, {large:.0f} MB",
        f"{1000 * short:.0f} ms, {small:.0f} MB at 13 tokens",
        f"{long / short:.1f}× the time for {work:.1f}× the work",
    )
