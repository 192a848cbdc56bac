"""Word layers in which a word has one vector, whatever stands beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Optional

import numpy as np

from bimpm_runtime.kernels.sentences import in_turn
from bimpm_runtime.layers.lstm import Gates, LastStates, LstmLayer
from bimpm_runtime.layers.part import Array, Part
from bimpm_runtime.pairs import Words
from bimpm_runtime.text.word_index import PADDING_ID, SPELLING_CODE_BYTES, UNKNOWN_ID, WordIndex

_WORDS_REMEMBERED = 2**14


class FixedWords(Part):
    width: int

    def vectors_of(self, words: Sequence[str]) -> Array:
        raise NotImplementedError


@dataclass(eq=False)
class PieceVectors(FixedWords):
    pieces: list[str]  # of each row of `vectors`
    vectors: Array

    def __post_init__(self) -> None:
        self.width = self.shape_of(self.vectors, len(self.pieces), None)[1]
        self._row_of = numbered(self.pieces)

    def vectors_of(self, words: Sequence[str]) -> Array:
        return self.vectors[[self._row_of[piece] for piece in words]]


@dataclass(eq=False)
class WordVectors(FixedWords):
    words: list[str]  # of each row of `vectors`
    vectors: Array
    spelling_parts: Array
    characters: list[str]
    character_vectors: Optional[Array] = None
    character_encoder: Optional[LastStates] = None

    def __post_init__(self) -> None:
        self.width = self.shape_of(self.vectors, len(self.words), None)[1]
        self.shape_of(self.spelling_parts, 256 * SPELLING_CODE_BYTES, self.width)
        if (encoder := self.character_encoder) is not None:
            self.require(self.character_vectors is not None and len(self.characters) > UNKNOWN_ID)
            self.shape_of(
                np.asarray(self.character_vectors), len(self.characters), encoder.input_width
            )
            self.width += encoder.width
        self._index = WordIndex(numbered(self.words), numbered(self.characters))

    def vectors_of(self, words: Sequence[str]) -> Array:
        ids = {name: rows[0] for name, rows in self._index([words]).items()}
        vectors, unknown = self.vectors[ids["vector_ids"].clip(min=0)], ids["vector_ids"] < 0
        byte = np.arange(SPELLING_CODE_BYTES)
        codes = -1 - ids["vector_ids"][unknown, None]
        vectors[unknown] = self.spelling_parts[256 * byte + codes // 256**byte % 256].sum(1)
        if self.character_encoder is None or self.character_vectors is None:
            return vectors
        is_real = ids["character_ids"] != PADDING_ID
        characters = self.character_vectors[ids["character_ids"][is_real]]
        return np.hstack([vectors, self.character_encoder(characters, in_turn(is_real.sum(1)))])


class WordMemory:
    """
    Recent words' vectors, and their share of the gates of the `lstm` that reads them.

    It needs no lock, so neither threads nor a fork can block it: a row is claimed, then filled, and
    only then named. A full table is replaced, and lasts for those who still read it.
    """

    def __init__(self, embedder: FixedWords, lstm: Optional[LstmLayer]) -> None:
        self._embedder, self._lstm = embedder, lstm
        self._table = _Table(0, embedder.width, lstm)

    def look_up(self, texts: Sequence[Words]) -> tuple[Array, Array, Optional[Gates]]:
        """The vectors, each token's row among them, and its gates."""
        tokens, table = list(chain.from_iterable(texts)), self._table
        if new := set(tokens).difference(table.row_of):
            rows = list(islice(table.free_rows, len(new)))
            if rows[-1] >= len(table.vectors):
                new = set(tokens)
                table = _Table(len(new) + _WORDS_REMEMBERED, self._embedder.width, self._lstm)
                rows, self._table = list(islice(table.free_rows, len(new))), table
            self._fill(table, list(new), rows)
        found = np.fromiter(map(table.row_of.__getitem__, tokens), np.intp, len(tokens))
        return table.vectors, found, (table.gates, found) if self._lstm else None

    def _fill(self, table: "_Table", words: list[str], rows: list[int]) -> None:
        places, vectors = np.array(rows), self._embedder.vectors_of(words)
        table.vectors[places] = vectors
        if self._lstm is not None:
            table.gates[:, places] = self._lstm.gates_of(vectors)
        table.row_of.update(zip(words, rows, strict=True))


class _Table:
    def __init__(self, size: int, width: int, lstm: Optional[LstmLayer]) -> None:
        self.row_of: dict[str, int] = {}
        self.free_rows = count()
        self.vectors = np.empty((size, width), np.float32)
        self.gates = np.empty((lstm.directions, size, 4, lstm.size) if lstm else 0, np.float32)


def numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: n for n, name in enumerate(names)}
