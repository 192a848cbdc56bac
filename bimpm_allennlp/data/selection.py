"""Chooses pairs by their group: the usual evaluation filters, and a held-out part."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Optional

from bimpm_allennlp.data.pairs import Pair
from bimpm_allennlp.errors import InputError
from bimpm_allennlp.labels import guess_positive

QUESTION_FILTERS = {
    "all": "",
    "answered": "pairs of questions with no right answer",
    "clean": "pairs of questions without both a right and a wrong answer",
}


def passing_questions(pairs: Iterable[Pair], question_filter: str, path: str) -> set[Optional[str]]:
    labels_of = defaultdict(set)
    for pair in pairs:
        labels_of[pair.group].add(pair.label or "")
    right = guess_positive(sorted(set().union(*labels_of.values()))) or "1"
    if None in labels_of:
        raise InputError(f"questions: {question_filter!r} needs a question or group column", path)
    return {
        group
        for group, labels in labels_of.items()
        if right in labels and (question_filter == "answered" or len(labels) > 1)
    }


def choose_held_out(
    pairs: Iterable[Pair], share: float, seed: int, path: str
) -> Callable[[Pair], bool]:
    """
    A test for whether a pair is held out. It does not depend on the order of the rows, keeps a
    group or a repeated pair on one side, and leaves every label some training pairs.
    """

    def draw(pair: Pair) -> bytes:
        unit = pair.group or sorted(" ".join(text.split()) for text in pair[:2])
        return blake2b(ascii((seed, unit)).encode(), digest_size=8).digest()

    draws: set[bytes] = set()
    last_of_label: dict[Optional[str], bytes] = {}
    for pair in pairs:
        draws.add(drawn := draw(pair))
        last_of_label[pair.label] = max(drawn, last_of_label.get(pair.label, b""))
    spare = sorted(draws - set(last_of_label.values()))
    held_out = set(spare[: max(1, round(share * len(draws)))])
    if draws and not held_out:
        raise InputError("has too few pairs or groups to hold some out for validation", path)
    return lambda pair: draw(pair) in held_out
