"""The rewrites, in the order they are applied."""

from collections.abc import Sequence

from graphops.rewrite.computation import Computation, Rule
from graphops.rewrite.expand import expand
from graphops.rewrite.fold import Evaluate, fold_constants, fold_known_values
from graphops.rewrite.merge import merge_duplicates
from graphops.rewrite.prune import prune
from graphops.rewrite.state import StateUse, make_state_explicit
from ops_registry import Operation, Tensor


def prepare(
    feeds: Sequence[Tensor], fetches: Sequence[Tensor], targets: Sequence[Operation], lower: Rule, evaluate: Evaluate
) -> tuple[Computation, StateUse]:
    """Return the computation for a run. `lower` and `evaluate` are the device's part in it."""
    computation = prune(feeds, fetches, targets)
    state = make_state_explicit(computation)
    expand(computation)
    fold_known_values(computation)
    computation.rewrite(lower)
    merge_duplicates(computation)
    fold_constants(computation, evaluate)
    return computation, state
