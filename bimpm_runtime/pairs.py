from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Optional, Protocol

from bimpm_runtime.errors import InputError

Words = tuple[str, ...]


class Pair[Text: (str, Words)](NamedTuple):
    """Two texts, as written or split into words. Pairs of one `group` share a question."""

    premise: Text
    hypothesis: Text
    label: str | float | None = None  # the target: a class, a number or nothing
    id: Any = None
    group: Optional[str] = None
    line: Optional[int] = None
    cells: Optional[Mapping[str, Any]] = None  # the whole row, if it is to be written out again
    shares: Optional[Sequence[float]] = None  # a teacher's probability for each label


class Splits(Protocol):
    def split(self, text: str) -> Words: ...

    def check_length(self, pair: Pair[Words], path: Optional[str]) -> None: ...


def split_pair(pair: Pair[str], splitter: Splits, path: Optional[str]) -> Pair[Words]:
    premise = split_text(pair.premise, splitter.split, "the premise", path, pair.line)
    hypothesis = split_text(pair.hypothesis, splitter.split, "the hypothesis", path, pair.line)
    splitter.check_length(words := Pair(premise, hypothesis, *pair[2:]), path)
    return words


def split_text(
    text: str, split: Callable[[str], Words], name: str, path: Optional[str], line: Optional[int]
) -> Words:
    try:
        return split(text)
    except InputError as error:
        raise InputError(f"{name} {error.problem}", path, line) from None
