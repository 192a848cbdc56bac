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
    if None in labels_of:
        raise InputError(f"questions: {question_filter!r} needs a question or group column", path)
    all_labels = set().union(*labels_of.values())
    right = "1" if all_labels <= {"0", "1"} else guess_positive(sorted(all_labels))
    if right is None:
        problem = f"cannot tell which of {sorted(all_labels)[:20]} is a right answer"
        raise InputError(f'{problem}; set the reader\'s questions to "all"', path)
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
    group (or, with no groups, a repeated pair) on one side, and takes its share of every label.
    """

    def draw(pair: Pair) -> bytes:
        unit = pair.group or sorted(" ".join(text.split()) for text in pair[:2])
        return blake2b(ascii((seed, unit)).encode(), digest_size=8).digest()

    draws_of_label = defaultdict(set)
    for pair in pairs:
        draws_of_label[pair.label].add(draw(pair))
    kept_for_training = {max(draws) for draws in draws_of_label.values()}
    held_out: set[bytes] = set()
    for draws in draws_of_label.values():
        held_out.update(sorted(draws - kept_for_training)[: max(1, round(share * len(draws)))])
    if draws_of_label and not held_out:
        raise InputError(
            "has too few pairs or groups to hold some out: add rows, or a validation_data_path",
            path,
        )
    return lambda pair: draw(pair) in held_out
