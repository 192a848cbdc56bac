"""One pass over a training file, to learn what it asks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Optional

from bimpm_allennlp.data.formats.headerless import Unnamed
from bimpm_allennlp.data.formats.source import Source
from bimpm_allennlp.data.targets import StrayLabelError, Target, find_target
from bimpm_runtime.columns import (
    LIKE_TEXTS,
    SCORES,
    TEXTS,
    find_columns,
    how_to_name,
    listed,
    plain_name,
    possible_labels,
)
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import clean_label, guess_positive
from bimpm_runtime.pairs import Pair


class Header:
    """A file's column names and which of them has each role, once a row has been read."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @property
    def names(self) -> Sequence[str]:
        return self._source.names

    @cached_property
    def roles(self) -> Mapping[str, str]:
        return find_columns(self.names, self._source.columns) if self.names else {}

    def name_of(self, role: str) -> str:
        return plain_name(self.roles.get(role, ""))

    @property
    def others(self) -> list[str]:
        """The columns with no role, other than the index that pandas saves."""
        unused = (name for name in self.names if name not in self.roles.values())
        return [name for name in unused if plain_name(name) not in ("", "unnamed0", "indexlevel0")]

    @property
    def has_only_texts(self) -> bool:
        """With no other column that might be a label under a name that we do not know."""
        return bool(self.names) and not self.others

    def why_no_label(self) -> str:
        roles = self.roles
        if "label" in roles:
            return f"the label is missing: its {roles['label']!r} is empty"
        others = possible_labels(self.names) or self.others
        advice = how_to_name(label=others[-1] if others else "NAME")
        if len(possible_labels(self.names)) > 1:
            return f"the label could be any of {listed(others)}. Choose with {advice}"
        return (
            f"the label is missing, among the columns {listed(self.names)}. Name it with {advice} "
            """or, if every row is a match, add -o '{"dataset_reader.target": "matches"}'"""
        )


class Task(NamedTuple):
    target: Target
    ranking: Optional[bool]  # the reader's setting
    ranks: bool  # whether this file has candidates to rank
    is_symmetric: bool


def is_symmetric(target: Target, ranks: bool, header: Header) -> bool:
    """Duplicates and similarity are. Entailment, and questions with answers, are not."""
    texts = tuple(map(header.name_of, TEXTS))
    is_unnamed = bool(header.names) and isinstance(header.names[0], Unnamed)
    is_alike = texts in LIKE_TEXTS and (texts != TEXTS or is_unnamed)
    if target.kind == "matches":
        return is_alike and not is_unnamed
    is_entailment = any("entail" in label or "contradict" in label for label in target.labels)
    return is_alike and not ranks and not is_entailment and len(target.labels) <= 2


class Survey:
    def __init__(self, pairs: Iterable[Pair[str]]) -> None:
        self.counts: Counter = Counter()
        self._first_line: dict[object, Optional[int]] = {}
        premises, self.has_groups = set(), False
        for pair in pairs:
            self.counts[label := clean_label(pair.label)] += 1
            self._first_line.setdefault(label, pair.line)
            premises.add(hash(pair.premise))
            self.has_groups = self.has_groups or pair.group is not None
        self._candidates_each = self.counts.total() / max(len(premises), 1)

    def ranking(self, header: Header) -> Optional[bool]:
        """Whether the rows are candidates for questions, or `None` to leave it to each file."""
        texts = tuple(map(header.name_of, TEXTS))
        has_triples = any(role.startswith("negative") for role in header.roles)
        if has_triples or (self.has_groups and header.name_of("group") != texts[0]):
            return None
        # Names such as `sentence1` and `sentence2` say that neither text is a question.
        if not header.roles or (texts in LIKE_TEXTS and not isinstance(header.names[0], Unnamed)):
            return None
        labels = {label for label in self.counts if label not in ("-", "-1")}
        are_answers = guess_positive(sorted(labels)) not in (None, "entailment")
        # Entailment's numbered classes give a premise one row each.
        are_grades = all(map(str.isdigit, labels)) and self._candidates_each > len(labels)
        if self._candidates_each >= 2 and "entailment" not in labels:
            return True if self.has_groups or are_answers or are_grades else None
        return False if self.has_groups else None

    def target(self, header: Header, kind: Optional[str], ranks: bool, path: str) -> Target:
        try:
            return find_target(self.counts, kind, ranks, header.name_of("label") in SCORES)
        except InputError as error:
            line = self._first_line[error.label] if isinstance(error, StrayLabelError) else None
            raise InputError(error.problem, path, line) from None
