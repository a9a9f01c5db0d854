"""The rewrites, in the order they are applied."""

from graphops.rewrite.computation import Computation, Rule
from graphops.rewrite.expand import expand
from graphops.rewrite.fold import Evaluate, fold_constants, fold_known_values
from graphops.rewrite.merge import merge_duplicates
from graphops.rewrite.simplify import simplify
from graphops.rewrite.state import StateUse, make_state_explicit


def rewrite(computation: Computation, expansion: Rule, lower: Rule, evaluate: Evaluate, optimize: bool) -> StateUse:
    """Make a pruned computation runnable, and then fast. The rules and `evaluate` are the device's part."""
    state = make_state_explicit(computation)
    if optimize:
        expand(computation, expansion)
        fold_known_values(computation)
        merge_duplicates(computation)
        simplify(computation, [t for t, handle in state.variables.items() if handle.variable_name not in state.written])
    expand(computation, lower)
    if optimize:
        fold_known_values(computation)
        merge_duplicates(computation)
        fold_constants(computation, evaluate)
    return state
