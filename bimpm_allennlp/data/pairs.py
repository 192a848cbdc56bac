from typing import Any, NamedTuple, Optional

from bimpm_allennlp.text.splitter import Words


class Pair(NamedTuple):
    """Two texts as a file gives them. Pairs of one `group` are one question's candidates."""

    premise: str
    hypothesis: str
    label: Optional[str] = None
    id: Any = None
    group: Optional[str] = None
    line: Optional[int] = None


class Example(NamedTuple):
    """A `Pair` split into words. The words are shared, so it takes a few hundred bytes."""

    premise: Words
    hypothesis: Words
    label: Optional[str] = None
    id: Any = None
    group: Optional[str] = None
    line: Optional[int] = None
