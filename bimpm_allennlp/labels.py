import re
from collections.abc import Sequence
from typing import Optional

NO_LABEL = -1  # the index of a pair that counts toward neither loss nor metrics

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_POSITIVE = {
    *("1", "+1", "true", "yes", "y", "pos", "positive", "good", "right", "correct", "relevant"),
    *("duplicate", "paraphrase", "same", "similar", "match", "equivalent", "entailment", "entails"),
}
_NEGATIVE = {"0", "-1", "false", "no", "n", "neg", "negative", "bad", "wrong", "incorrect"}
_NEGATIVE |= {"irrelevant", "different"}


def clean_label(label: object) -> str:
    """One spelling for ` 1`, `1.0` and 1, and for `Yes` and `yes`."""
    text = str(label).strip().lower()
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else text


def guess_positive(labels: Sequence[str]) -> Optional[str]:
    """The label that means "these match", where the names leave no doubt."""
    named = [label for label in labels if label.lower() in _POSITIVE]
    if len(labels) > 2:
        # Among grades such as 0, 1 and 2, label 1 is not the match.
        named = [label for label in named if label.isalpha()]
    elif not named:
        named = [
            label
            for label, other in zip(labels, reversed(labels), strict=True)
            if other.lower() in _NEGATIVE
            or re.fullmatch(rf"(not?|non|un)[ _-]?{re.escape(label)}", other)
        ]
    elif "2" in labels:
        return None
    return named[0] if len(named) == 1 else None
