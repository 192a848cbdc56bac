"""From matching pairs to groups that no one weak link chains together."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice, product

Link = tuple[int, int]
Group = list[int]  # It goes by its first member.
_SPEAKERS = 4  # Of a group's members, this many stand for it.
_LINKS_IN_A_ROUND = 512


def grouped(links: Sequence[Link], matching: Callable[[list[Link]], Iterable[Link]]) -> list[Group]:
    """
    Follows the `links`, strongest first, but joins two groups only if most pairs between them
    match. `matching` picks the matches from pairs that are not among the links.
    """
    group_of = {member: [member] for link in links for member in link}
    is_match, refused = dict.fromkeys(links, True), set[Link]()
    to_come, waiting = iter(links), list[Link]()
    # In rounds, so that the model is asked about many pairs at a time.
    while now := [*waiting, *islice(to_come, _LINKS_IN_A_ROUND - len(waiting))]:
        proposals, waiting = _proposals(now, group_of, refused)
        between = [list(map(_in_order, product(_speakers(x), _speakers(y)))) for x, y in proposals]
        unknown = sorted({pair for pairs in between for pair in pairs if pair not in is_match})
        is_match |= dict.fromkeys(unknown, False) | dict.fromkeys(matching(unknown), True)
        for both, pairs in zip(proposals, between, strict=True):
            smaller, larger = sorted(both, key=len)
            if 2 * sum(map(is_match.__getitem__, pairs)) > len(pairs):
                larger += smaller
                group_of.update(dict.fromkeys(smaller, larger))
            else:
                refused.add(_in_order((smaller[0], larger[0])))
    return sorted(sorted(x) for member, x in group_of.items() if member == x[0] and len(x) > 1)


def _proposals(
    links: Sequence[Link], group_of: dict[int, Group], refused: set[Link]
) -> tuple[list[tuple[Group, Group]], list[Link]]:
    """The pairs of groups that no stronger link can still change, and the links that must wait."""
    proposals, waiting, busy = [], [], set[int]()
    for link in links:
        first, second = group_of[link[0]], group_of[link[1]]
        names = _in_order((first[0], second[0]))
        if first is second or names in refused:
            continue
        if busy.isdisjoint(names):
            proposals.append((first, second))
        else:
            waiting.append(link)
        busy.update(names)
    return proposals, waiting


def _speakers(group: Group) -> Group:
    return group[:: -(-len(group) // _SPEAKERS)]


def _in_order(pair: Link) -> Link:
    return min(pair), max(pair)
