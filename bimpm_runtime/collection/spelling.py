"""Sentence vectors for a model that has none of its own."""

from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np

from bimpm_runtime.pairs import Words

_WIDTH = 256


def spelling_vectors(texts: Sequence[Words]) -> np.ndarray:
    """
    The runs of three letters in each text's words, hashed, at unit length. A long word, which is
    likely to be a rare one, thus counts for more, and a typo spoils only a part of it.
    """
    vectors = np.zeros((len(texts), _WIDTH), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        counts = np.bincount([x for word in text for x in _hashes(word)], minlength=2 * _WIDTH)
        vector += np.sqrt(counts[:_WIDTH]) - np.sqrt(counts[_WIDTH:])  # Collisions cancel out.
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


@lru_cache(2**16)
def _hashes(word: str) -> list[int]:
    marked = f" {word.casefold()} "
    runs = (marked[start : start + 3] for start in range(len(word)))
    return [crc32(run.encode(errors="replace")) % (2 * _WIDTH) for run in runs]
