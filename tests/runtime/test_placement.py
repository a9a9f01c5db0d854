from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from graphops.steps.arena import Block, place


@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 20), st.integers(0, 6)), max_size=40))
def test_blocks_that_are_alive_together_never_overlap(lifetimes):
    blocks = [Block(nbytes, first=first, last=first + length) for nbytes, first, length in lifetimes]
    size = place(blocks, reserved=100)
    assert all(block.start % 64 == 0 and 100 <= block.start <= size - block.nbytes for block in blocks)
    for a, b in combinations(blocks, 2):
        if a.first <= b.last and b.first <= a.last:
            assert a.start + a.nbytes <= b.start or b.start + b.nbytes <= a.start
