"""Cuts texts to an encoder's window, and chooses which windows it reads together."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from more_itertools import chunked

States = Any  # (pieces, width), NumPy's or torch's


def read_in_windows(
    texts: Sequence[Sequence[int]],
    window: int,
    marks: tuple[list[int], list[int]],
    read: Callable[[list[list[int]]], Iterable[States]],
    pieces_at_a_time: int,
) -> list[list[States]]:
    """The states of each window of each text. `read` sees it between the `marks`, and may pad."""
    before, after = marks
    owners = [n for n, text in enumerate(texts) for _ in range(0, len(text), window)]
    windows = [ids for text in texts for ids in chunked(text, window)]
    states: dict[int, States] = {}
    for batch in alike_in_length(list(map(len, windows)), pieces_at_a_time):
        marked = read([before + windows[n] + after for n in batch])
        for n, rows in zip(batch, marked, strict=True):
            states[n] = rows[len(before) :][: len(windows[n])]
    by_text: list[list[States]] = [[] for _ in texts]
    for n, owner in enumerate(owners):
        by_text[owner].append(states[n])
    return by_text


def alike_in_length(lengths: Sequence[int], pieces_at_a_time: int) -> Iterator[list[int]]:
    """The longest first, each with those that need little padding beside it."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        longest = lengths[waiting[-1]]
        room = waiting[-max(1, pieces_at_a_time // (longest + 2)) :]
        batch = [n for n in room if lengths[n] >= 0.85 * longest - 2]
        del waiting[-len(batch) :]
        yield batch
