"""A shape that a PlaceholderWithDefault hides while a graph is built comes to light in the rewrites."""

import numpy as np
import pytest

from graphops import GraphOpsError, InvalidArgumentError, Session, constant, ops, placeholder
from graphops.testing import input_modes, samples_of
from graphops.testing.trial import OpArguments, Trial
from ops_registry.core.registry import built_in_ops


def hidden(tensor):
    return ops.PlaceholderWithDefault(tensor, shape=None).output


def misshapen_trials(op_class):
    """Yield the samples that the shape rule refuses, built on hidden shapes."""
    for sample in (sample for sample in samples_of(op_class) if sample.error is InvalidArgumentError):
        try:
            call = OpArguments(op_class, sample.arguments)
            trial = Trial(call, lambda port, array: hidden(input_modes.constants(port, array)))
        except GraphOpsError:  # Hiding does not help it, or PlaceholderWithDefault does not take its dtype.
            continue
        try:
            Trial(call, input_modes.static_shapes)
        except InvalidArgumentError:
            yield trial


def test_every_op_refuses_hidden_shapes_that_it_refuses_in_plain_sight():
    trials = [trial for op_class in built_in_ops().values() for trial in misshapen_trials(op_class)]
    accepted = []
    for trial in trials:
        try:
            Session(trial.graph).run(trial.op)
            accepted.append(trial.op)
        except InvalidArgumentError:
            pass
    assert len(trials) > 300
    assert not accepted


@pytest.mark.parametrize("between", [lambda x: x, lambda x: x * 1.0, lambda x: -ops.Neg(x)], ids=["none", "mul", "neg"])
def test_einsum_checks_a_hidden_rank(session, between):
    x = placeholder("float32", [1, 2, 3])
    product = ops.Einsum([between(hidden(x)), constant(np.ones((3, 4), np.float32))], equation="ij,jk->ik")
    with pytest.raises(InvalidArgumentError, match="'ij' do not fit rank 3"):
        session.run(product, {x: np.ones((1, 2, 3))})


def test_a_padding_of_nothing_checks_a_hidden_rank(session):
    x = placeholder("float32", [2, 3])
    with pytest.raises(InvalidArgumentError, match="paddings"):
        session.run(ops.PadV2(hidden(x), [[0, 0]], 0.0), {x: np.ones((2, 3))})


def test_a_default_does_not_limit_the_shapes_that_are_fed(session):
    x = hidden(constant([1.0, 2.0]))
    y = -x
    assert session.run(y).tolist() == [-1, -2]
    assert session.run(y, {x: [[3.0]]}).tolist() == [[-3]]
    assert y.shape is None
