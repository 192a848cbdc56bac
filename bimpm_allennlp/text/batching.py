"""Decides which pairs share a batch."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Optional

from .splitter import Words

# A batch may take the memory of `batch_size` pairs of this many tokens a sentence.
_ORDINARY_LENGTH = 64


class Example(NamedTuple):
    """A `Pair` split into words. The words are shared, so it takes a few hundred bytes."""

    premise: Words
    hypothesis: Words
    label: Optional[str] = None
    id: Any = None
    group: Optional[str] = None
    line: Optional[int] = None


def longer_side(example: Example) -> int:
    """The key to sort by: it bounds the padding on both sides."""
    return max(len(example.premise), len(example.hypothesis))


def fill_batches(
    examples: Sequence[Example], units: Iterable[Sequence[int]], batch_size: int
) -> Iterator[list[int]]:
    """Joins consecutive units (of indices that stay together) while count and padded size allow."""
    batch: list[int] = []
    m = n = 0
    for unit in units:
        unit_m = max(len(examples[index].premise) for index in unit)
        unit_n = max(len(examples[index].hypothesis) for index in unit)
        m, n, count = max(m, unit_m), max(n, unit_n), len(batch) + len(unit)
        share = max(1, (m + n) / (2 * _ORDINARY_LENGTH), m * n / _ORDINARY_LENGTH**2)
        if batch and count * share > batch_size:
            yield batch
            batch, m, n = [], unit_m, unit_n
        batch.extend(unit)
    if batch:
        yield batch


def batches_by_length(examples: Sequence[Example], batch_size: int) -> Iterator[list[int]]:
    """The same batches however the examples are ordered, so that even rounding is the same."""
    keys = [
        (longer_side(x), len(x.premise), x.premise, x.hypothesis, x.label or "") for x in examples
    ]
    order = sorted(range(len(examples)), key=keys.__getitem__)
    return fill_batches(examples, ([index] for index in order), batch_size)
