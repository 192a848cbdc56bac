"""Word layers that a transformer gives. It is a graph, which ONNX Runtime runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np

from bimpm_runtime.kernels.sentences import in_turn, pool
from bimpm_runtime.layers.fixed_words import numbered
from bimpm_runtime.layers.part import Array, Part
from bimpm_runtime.pairs import Words
from bimpm_runtime.text.pieces import piece_ids, whole_text_tokenizer
from bimpm_runtime.text.windows import read_in_windows

_CACHED_WORDS = 2**16


def open_graph(graph: bytes) -> Any:
    """With no threads of its own, so that any of ours may run it, and a fork loses nothing."""
    import onnxruntime  # Only now, because other models need none of it.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # errors alone
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


@dataclass(eq=False)
class Transformer(Part):
    """
    The `graph` takes `ids` and perhaps their `types`, both (texts, pieces), and the texts'
    `lengths`. It gives their `states`, and perhaps `scores`.
    """

    graph: bytes
    width: int
    before: list[int]  # the special pieces around a text
    after: list[int]
    window: int  # the most pieces between those
    pieces_at_a_time: int

    def __post_init__(self) -> None:
        self.require(self.window > 0 and self.width > 0)
        self._session = open_graph(self.graph)

    def run(self, **rows: Sequence[Sequence[int]]) -> list[Array]:
        lengths = np.array(list(map(len, rows["ids"])), np.int32)
        is_real, inputs = np.arange(lengths.max()) < lengths[:, None], {"lengths": lengths}
        for name, values in rows.items():
            inputs[name] = np.zeros(is_real.shape, np.int32)
            inputs[name][is_real] = list(chain.from_iterable(values))
        outputs = self._session.run(None, inputs)
        self.shape_of(outputs[0], *is_real.shape, self.width)
        return outputs

    def states_of(self, texts: Sequence[Sequence[int]]) -> list[Array]:
        """Of each window of each text in turn, without the special pieces."""
        marks = self.before, self.after
        by_text = read_in_windows(texts, self.window, marks, self._read, self.pieces_at_a_time)
        return [np.empty((0, self.width), np.float32), *chain.from_iterable(by_text)]

    def _read(self, windows: list[list[int]]) -> Array:
        return self.run(ids=windows)[0]


class ContextualWords(Part):
    widths: list[int]

    def layers_of(self, texts: Sequence[Words]) -> list[Array]:
        raise NotImplementedError


@dataclass(eq=False)
class PieceStates(ContextualWords):
    pieces: list[str]
    transformer: Transformer
    num_layers: int  # that stand side by side in its states

    def __post_init__(self) -> None:
        self.require(self.transformer.width % self.num_layers == 0)
        self.widths = [self.transformer.width // self.num_layers] * self.num_layers
        self._id_of = numbered(self.pieces)

    def layers_of(self, texts: Sequence[Words]) -> list[Array]:
        windows = self.transformer.states_of([[self._id_of[x] for x in text] for text in texts])
        size = self.widths[0]
        starts = range(0, self.transformer.width, size)
        return [np.concatenate([x[:, n : n + size] for x in windows]) for n in starts]


@dataclass(eq=False)
class WordStates(ContextualWords):
    """The mean of the states of each word's pieces."""

    tokenizer: str
    transformer: Transformer

    def __post_init__(self) -> None:
        self.widths = [self.transformer.width]
        self._ids_of = ids_by_word(self.tokenizer)

    def layers_of(self, texts: Sequence[Words]) -> list[Array]:
        by_word = [list(map(self._ids_of, text)) for text in texts]
        windows = self.transformer.states_of([list(chain.from_iterable(x)) for x in by_word])
        words = in_turn(np.array([len(ids) for text in by_word for ids in text], np.intp))
        return [pool(np.concatenate(windows), words)[:, : self.widths[0]].copy()]


def ids_by_word(tokenizer: str) -> Any:
    return lru_cache(_CACHED_WORDS)(partial(piece_ids, whole_text_tokenizer(tokenizer)))
