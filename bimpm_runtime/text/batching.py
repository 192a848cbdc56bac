"""Decides which pairs share a batch."""

from collections.abc import Iterable, Iterator, Sequence

from bimpm_runtime.pairs import Pair, Words

# A batch may take the memory of `batch_size` pairs of this many tokens a sentence.
_ORDINARY_LENGTH = 64


def longer_side(pair: Pair[Words]) -> int:
    """The key to sort by: it bounds the padding on both sides."""
    return max(len(pair.premise), len(pair.hypothesis))


def fill_batches(
    pairs: Sequence[Pair[Words]], units: Iterable[Sequence[int]], batch_size: int
) -> Iterator[list[int]]:
    """Joins consecutive units (of indices that stay together) while count and padded size allow."""
    batch: list[int] = []
    m = n = 0
    for unit in units:
        unit_m = max(len(pairs[index].premise) for index in unit)
        unit_n = max(len(pairs[index].hypothesis) for index in unit)
        m, n, count = max(m, unit_m), max(n, unit_n), len(batch) + len(unit)
        share = max(1, (m + n) / (2 * _ORDINARY_LENGTH), m * n / _ORDINARY_LENGTH**2)
        if batch and count * share > batch_size:
            yield batch
            batch, m, n = [], unit_m, unit_n
        batch.extend(unit)
    if batch:
        yield batch


def batches_by_length(pairs: Sequence[Pair[Words]], batch_size: int) -> Iterator[list[int]]:
    """The same batches however the pairs are ordered, so that even rounding is the same."""
    keys = [(longer_side(x), len(x.premise), x.premise, x.hypothesis, str(x.label)) for x in pairs]
    order = sorted(range(len(pairs)), key=keys.__getitem__)
    return fill_batches(pairs, ([index] for index in order), batch_size)


def batches_in_order(pairs: Sequence[Pair[Words]], batch_size: int) -> Iterator[range]:
    """For a network that pads nothing."""
    start = tokens = 0
    for end, pair in enumerate(pairs, start=1):
        tokens += len(pair.premise) + len(pair.hypothesis)
        is_full = end - start == batch_size or tokens >= 2 * _ORDINARY_LENGTH * batch_size
        if is_full or end == len(pairs):
            yield range(start, end)
            start, tokens = end, 0
