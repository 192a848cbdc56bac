import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, Optional

from tokenizers import Tokenizer

from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import Words
from bimpm_runtime.text.splitter import within_limit

_CACHED_CHUNKS = 2**18
_LONGEST_CACHED = 100  # characters
_PART = 2**17  # characters: far more than the usual limit of pieces spans


class PieceSplitter:
    """
    Splits text into an encoder's word pieces, with no special ones. `definition` is a Hugging Face
    `tokenizer.json`. The limit is as for `WordSplitter`.
    """

    def __init__(self, definition: str, max_tokens: int = 4096, truncate: bool = False) -> None:
        self.definition, self.max_tokens, self.truncate = definition, max_tokens, truncate
        self.tokenizer = whole_text_tokenizer(definition)
        self._split_chunk = lru_cache(_CACHED_CHUNKS)(self._split_new)

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("definition", "max_tokens", "truncate")}

    def __reduce__(self) -> tuple:
        return type(self), tuple(self.settings().values())

    def split(self, text: str) -> Words:
        # No piece spans a space, though some tokenizers mark the piece after one.
        chunks = text.split()
        chunks[1:] = [f" {chunk}" for chunk in chunks[1:]]
        is_usual = max(map(len, chunks), default=0) <= _LONGEST_CACHED
        pieces = map(self._split_chunk if is_usual else self._split_in_parts, chunks)
        return within_limit(chain.from_iterable(pieces), self.max_tokens, self.truncate)

    def _split_in_parts(self, chunk: str) -> Iterator[str]:
        """So that a text far past the limit is refused without being split."""
        for start in range(0, len(chunk), _PART):
            yield from self._split_new(chunk[start : start + _PART])

    def _split_new(self, chunk: str) -> Words:
        ids = piece_ids(self.tokenizer, chunk)
        # Interned, so that the pairs held for training share their pieces.
        return tuple(map(sys.intern, map(self.tokenizer.id_to_token, ids)))


def whole_text_tokenizer(definition: str) -> Tokenizer:
    """A saved tokenizer may be set to cut or pad every text."""
    tokenizer = Tokenizer.from_str(definition)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def piece_ids(tokenizer: Tokenizer, text: str) -> list[int]:
    text = text.encode(errors="replace").decode()  # no lone surrogates
    return tokenizer.encode(text, add_special_tokens=False).ids


def require_room(
    count: int, limit: int, path: Optional[str] = None, line: Optional[int] = None
) -> None:
    if count > limit:
        problem = f"a pair has {count} word pieces, and the transformer reads {limit}"
        advice = "Shorten it, or set the tokenizer's max_tokens and truncate"
        raise InputError(f"{problem}. {advice}", path, line)
