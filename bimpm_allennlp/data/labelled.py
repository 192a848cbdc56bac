"""From a file's pairs to those that are trained or evaluated on."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Optional

from bimpm_allennlp.data.formats.source import Source
from bimpm_allennlp.data.survey import Header
from bimpm_allennlp.data.targets import Target
from bimpm_runtime.columns import TEXTS, listed
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import clean_label, guess_positive
from bimpm_runtime.pairs import Pair
from bimpm_runtime.requests import Query, Request

logger = logging.getLogger(__name__)
Pairs = Iterable[Pair[str]]

QUESTION_FILTERS = {
    "all": "",
    "answered": "pairs of questions with no right answer",
    "clean": "pairs of questions without both a right and a wrong answer",
}


def as_pairs(rows: Iterable[Request], path: str) -> Iterator[Pair[str]]:
    """A row of triples gives a pair for each answer that its query has not had already."""
    seen = set()
    for row in rows:
        if not isinstance(row, Query):
            yield row
            continue
        if row.num_right is None:
            raise InputError("is a query to rank for, not a pair", path, row.line)
        for place, text in enumerate(row.candidates):
            pair = Pair(
                row.query, text, str(int(place < row.num_right)), row.id, row.query, row.line
            )
            if (key := hash(pair[:3])) not in seen:
                seen.add(key)
                yield pair


def require_labels(pairs: Pairs, source: Source, kind: Optional[str]) -> Iterator[Pair[str]]:
    path, header, chosen = source.path, Header(source), dict(source.columns.names)
    rows, empty = 0, dict.fromkeys(TEXTS, 0)
    for pair in pairs:
        rows += 1
        empty["premise"] += not pair.premise.strip()
        empty["hypothesis"] += not pair.hypothesis.strip()
        if pair.label is None:
            all_match = kind == "matches" or (kind is None and header.has_only_texts)
            if header.name_of("label") or chosen.get("label") or not all_match:
                raise InputError(header.why_no_label(), path, pair.line)
            pair = pair._replace(label="1")
        if (pair.group == "" and pair.premise) or (pair.group is None and chosen.get("group")):
            raise InputError("the question or group is missing", path, pair.line)
        yield pair
    for text, count in empty.items():
        if count and (count == rows or count > max(10, rows / 4)):
            problem = f"the {text} is empty in {count} of {rows} rows. Fill in any merged cells"
            raise InputError(f"{problem}, or check the columns, {listed(header.names)}", path)


def with_target(
    pairs: Pairs, path: str, skipped: Counter, target: Target, ranking: Optional[bool]
) -> Iterator[Pair[str]]:
    """With `ranking`, a pair that has no group is in its premise's."""
    for premise, hypothesis, label, pair_id, group, line, *_ in pairs:
        try:
            value = target.value_of(clean_label(label))
        except InputError as error:
            raise InputError(error.problem, path, line) from None
        if value is None:
            skipped[f"pairs labelled {label!r}, which have no agreed label"] += 1
            continue
        if ranking is not None:
            group = (premise if group is None else group) if ranking else None
        yield Pair(premise, hypothesis, value, pair_id, group, line)


def passing_questions(pairs: Pairs, question_filter: str, path: str) -> set[Optional[str]]:
    labels_of = defaultdict(set)
    for pair in pairs:
        is_class = isinstance(pair.label, str)
        labels_of[pair.group].add(str(pair.label if is_class else int(bool(pair.label))))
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


def counted(pairs: Pairs, path: str, skipped: Counter) -> Iterator[Pair[str]]:
    """Logs what was read and what was skipped, once all of it has been."""
    labels: Counter = Counter()
    for pair in pairs:
        labels[pair.label if isinstance(pair.label, str) else "a number"] += 1
        yield pair
    reasons = ", ".join(f"{count} {reason}" for reason, count in (+skipped).items()) or "nothing"
    if not labels:
        raise InputError(f"holds no pairs (skipped: {reasons})", path)
    message = "Read %d pairs from %s, by label %s. Skipped: %s."
    level = logging.WARNING if +skipped else logging.INFO
    logger.log(level, message, labels.total(), path, dict(sorted(labels.items())), reasons)
