import sys
from collections.abc import Iterable
from itertools import chain
from typing import Any, Optional

from tokenizers import Tokenizer

from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import Words
from bimpm_runtime.text.splitter import within_limit

_CACHED_CHUNKS = 2**17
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
        self._at_start, self._later = _Chunks(self.tokenizer, ""), _Chunks(self.tokenizer, " ")

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("definition", "max_tokens", "truncate")}

    def __reduce__(self) -> tuple:
        return type(self), tuple(self.settings().values())

    def split(self, text: str) -> Words:
        # No piece spans a space, though some tokenizers mark the piece after one.
        first, *rest = text.split() or [""]
        by_chunk = chain(
            self._at_start[first], chain.from_iterable(map(self._later.__getitem__, rest))
        )
        return within_limit(by_chunk, self.max_tokens, self.truncate)


class _Chunks(dict):
    """The pieces of each run of text between spaces. It keeps the short ones, up to a limit."""

    def __init__(self, tokenizer: Tokenizer, prefix: str) -> None:
        self._tokenizer, self._prefix = tokenizer, prefix

    def __missing__(self, chunk: str) -> Iterable[str]:
        text = self._prefix + chunk
        if len(chunk) > _LONGEST_CACHED:  # In parts, so that one past the limit is soon refused.
            parts = (text[start : start + _PART] for start in range(0, len(text), _PART))
            return chain.from_iterable(map(self._split, parts))
        if len(self) >= _CACHED_CHUNKS:
            self.clear()
        return self.setdefault(chunk, self._split(text))

    def _split(self, text: str) -> Words:
        ids = piece_ids(self._tokenizer, text)
        # Interned, so that the pairs held for training share their pieces.
        return tuple(map(sys.intern, map(self._tokenizer.id_to_token, ids)))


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
