from itertools import combinations, product

from hypothesis import given
from hypothesis import strategies as st

from bimpm_runtime.collection.groups import grouped


def groups_of(links, also_match=()):
    return grouped(links, lambda pairs: [pair for pair in pairs if pair in also_match])


def test_one_link_does_not_chain_two_groups_even_if_it_is_not_the_weakest():
    cliques = [*combinations(range(3), 2), *combinations(range(3, 6), 2)]
    for weak in product(range(3), range(3, 6)):
        assert groups_of([*cliques, weak]) == [[0, 1, 2], [3, 4, 5]]
    assert groups_of([(0, 1), (3, 4), (2, 3), *cliques[1:3], *cliques[4:]]) == [
        [0, 1, 2],
        [3, 4, 5],
    ]
    assert groups_of([(0, 1), (1, 2)]) == [[0, 1]]


@given(st.lists(st.integers(0, 4), max_size=40), st.randoms(use_true_random=False))
def test_true_groups_are_found_from_any_links_that_span_them(labels, rng):
    members = [[row for row, x in enumerate(labels) if x == label] for label in set(labels)]
    links = [(rng.choice(rows[:n]), rows[n]) for rows in members for n in range(1, len(rows))]
    rng.shuffle(links)
    every = {pair for rows in members for pair in combinations(rows, 2)}
    assert groups_of(links, every) == sorted(rows for rows in members if len(rows) > 1)
