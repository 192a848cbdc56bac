from typing import Any, NamedTuple, Optional


class Pair(NamedTuple):
    """Two texts as a file gives them. Pairs of one `group` are one question's candidates."""

    premise: str
    hypothesis: str
    label: Optional[str] = None
    id: Any = None
    group: Optional[str] = None
    line: Optional[int] = None
