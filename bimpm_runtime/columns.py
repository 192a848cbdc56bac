"""Finds which column of a table, or which key of a JSON object, plays which part in a pair."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from bimpm_runtime.errors import InputError

TEXTS = ("premise", "hypothesis")
ROLES = (*TEXTS, "label", "id", "group", "negative")

# Every usual name, in lower case and with no spaces or punctuation. docs/data.md lists them.
QUESTIONS = ("question", "query", "qtext")
POSITIVES = ("positive", "positives", "pos")
_ANSWERS = ("answer", "sentence", "candidate", "passage", "document", "response", "text", "atext")
_NEGATIVE = re.compile(r"(hard)?neg(ative)?s?\d*")
LIKE_TEXTS = [
    TEXTS,
    ("1string", "2string"),
    *(
        (stem + first, stem + second)
        for stem in ("sentence", "question", "text", "string", "sent", "q", "s")
        for first, second in ("12", "ab", ("left", "right"))
    ),
]
_TEXT_NAMES = [
    *LIKE_TEXTS,
    ("sent0", "sent1"),
    *((question, answer) for question in QUESTIONS for answer in _ANSWERS),
    *((anchor, positive) for anchor in ("anchor", *QUESTIONS) for positive in POSITIVES),
]
_LABELS = (
    *("label", "labels", "goldlabel", "isduplicate", "duplicate", "class", "target"),
    *("relevance", "relevant", "correct", "iscorrect"),
)
SCORES = ("score", "rating", "similarity", "similarityscore", "relatedness", "relatednessscore")
_OTHER_LABELS = (*SCORES, "probability", "grade", "quality", "match", "entailmentjudgment")
_IDS = ("id", "pairid", "testid", "sentenceid", "answerid", "idx", "index")
_GROUPS = ("group", "groupid", "questionid", "queryid", "qid")


class NoTextColumnsError(InputError):
    pass


class Columns(NamedTuple):
    """What the user has said of a file's layout, and what was said of the training file's."""

    names: tuple[tuple[str, str], ...] = ()  # roles, each with its name or "" for none
    order: tuple[str, ...] = ()  # roles, for a file with no header
    training_names: tuple[tuple[str, str], ...] = ()
    training_order: tuple[str, ...] = ()

    def chosen_among(self, names: Sequence[str]) -> dict[str, str]:
        """The training file's names count only where this file has them too."""
        present = {"", *map(plain_name, names)}
        earlier = {role: name for role, name in self.training_names if plain_name(name) in present}
        if any(role in TEXTS and role not in earlier for role, _ in self.training_names):
            earlier = {role: name for role, name in earlier.items() if role not in TEXTS}
        return {**earlier, **dict(self.names)}


def find_columns(names: Sequence[str], columns: Columns) -> dict[str, str]:
    """
    The name that has each role. A chosen name is never replaced by a guess.

    Beside `ROLES`, there is a "negative N" for each column of wrong answers. Where the label is in
    doubt, there is none, since a prediction does not need it.
    """
    plain, chosen = list(map(plain_name, names)), columns.chosen_among(names)
    found = {role: plain_name(x) for role, x in chosen.items() if x and plain_name(x) in plain}
    found.update(_find_texts(names, plain, chosen, found))
    free = [name for name in plain if name not in found.values()]
    labels = [plain_name(name) for name in possible_labels(free)]
    asked = [found["premise"]] if found["premise"] in QUESTIONS else []
    for role, candidates in [
        ("label", labels if len(set(labels)) == 1 else []),
        ("id", [name for name in _IDS if name in free]),
        ("group", [name for name in _GROUPS if name in free] + asked),
    ]:
        if candidates and role not in chosen:
            found[role] = candidates[0]
    if found["hypothesis"] in POSITIVES or "label" not in found:
        found.update((f"negative {n}", x) for n, x in enumerate(filter(_NEGATIVE.fullmatch, free)))
    return as_written(found, names)


def as_written(found: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
    """Each role's name as the file has it, from its plain name."""
    plain = list(map(plain_name, names))
    for name in found.values():
        if plain.count(name) > 1:
            raise InputError(f"more than one column is named {names[plain.index(name)]!r}")
    return {role: names[plain.index(name)] for role, name in found.items()}


def possible_labels(names: Collection[str]) -> list[str]:
    by_rank = ([x for x in names if plain_name(x) in usual] for usual in (_LABELS, _OTHER_LABELS))
    return next(filter(None, by_rank), [])


def is_usual(name: str) -> bool:
    usual = (*_LABELS, *_OTHER_LABELS, *_IDS, *_GROUPS, *(x for both in _TEXT_NAMES for x in both))
    return plain_name(name) in usual


def plain_name(name: str) -> str:
    return re.sub(r"[\s!-/:-@\[-`{-~]+", "", str(name).casefold())


def how_to_name(**names: str) -> str:
    settings = ", ".join(f'{role}: "{name}"' for role, name in names.items())
    return f"""-o '{{"dataset_reader.columns": {{{settings}}}}}'"""


def listed(cells: Collection[str]) -> str:
    return str([str(cell)[:40] for cell in list(cells)[:16]])


def _find_texts(
    names: Sequence[str], plain: Sequence[str], chosen: Mapping[str, str], found: Mapping[str, str]
) -> dict[str, str]:
    if set(TEXTS) <= set(plain) and not set(TEXTS) & set(found):
        return dict(zip(TEXTS, TEXTS, strict=True))  # These always work.
    free = [name for name in plain if name not in found.values()]
    options = {
        (found.get("premise", first), found.get("hypothesis", second))
        for first, second in _TEXT_NAMES
        if ("premise" in found or first in free) and ("hypothesis" in found or second in free)
    }
    if not options or any(chosen.get(role) and role not in found for role in TEXTS):
        raise NoTextColumnsError(f"{_missing(plain, chosen)}; there is only {listed(names)}")
    first, second = min(options)
    if len(options) > 1:
        advice = how_to_name(premise=first, hypothesis=second)
        raise InputError(f"the two texts could be any of {sorted(options)}. Choose with {advice}")
    return {"premise": first, "hypothesis": second}


def _missing(plain: Sequence[str], chosen: Mapping[str, str]) -> str:
    for first, second in [(chosen.get("premise"), chosen.get("hypothesis")), *_TEXT_NAMES]:
        if first and second and (plain_name(first) in plain) != (plain_name(second) in plain):
            return f"{second if plain_name(first) in plain else first!r} is missing"
    return "two texts, such as 'premise' and 'hypothesis', are missing"
