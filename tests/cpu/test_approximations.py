"""The vector approximations, held to the error bounds that they state."""

import math

import numpy as np
import pytest

import graphops
from graphops import ops
from ops_registry.nn.activations import SELU_ALPHA, SELU_SCALE

pytestmark = [pytest.mark.usefixtures("vector_bits"), pytest.mark.parametrize("dtype", ["float32", "float64"])]

# The bound in units in the last place, and a function that is more exact than the op
APPROXIMATIONS = {
    "Exp": (4, np.exp),
    "Expm1": (4, np.expm1),
    "Log": (4, np.log),
    "Log1p": (4, np.log1p),
    "Erf": (4, lambda x: np.vectorize(math.erf)(x.astype(float))),
    "Erfc": (8, lambda x: np.vectorize(math.erfc)(x.astype(float))),
    "Elu": (4, lambda x: np.where(x < 0, np.expm1(x), x)),
    "Selu": (4, lambda x: SELU_SCALE * np.where(x < 0, SELU_ALPHA * np.expm1(x), x)),
    "Softplus": (4, lambda x: np.logaddexp(0, x)),
}


def probes(rng, dtype):
    """Return normal numbers of every size, most of them where the functions bend, and the special values."""
    limits = np.finfo(dtype)
    overflow = math.log(limits.max)
    sizes = np.concatenate(
        [
            np.geomspace(2 * limits.tiny, limits.max / 2, 20_000),
            1 + np.outer([-1, 1], np.geomspace(limits.eps, 0.5, 1000)).ravel(),
            overflow + rng.uniform(-3, 1, 2000),
            *(rng.uniform(0, end, 20_000) for end in (1, 3, 30, overflow)),
            [0, limits.max, np.inf, np.nan],
        ]
    )
    return np.concatenate([sizes, -sizes]).astype(dtype)


@pytest.mark.parametrize("name", APPROXIMATIONS)
def test_it_is_within_its_bound(rng, graph, session, dtype, name):
    bound, exact = APPROXIMATIONS[name]
    x, feed = graphops.placeholder(dtype), probes(rng, dtype)
    actual = session.run(getattr(ops, name)(x), {x: feed})
    with np.errstate(all="ignore"):
        expected = exact(feed.astype(np.longdouble))
        rounded = expected.astype(dtype)
        units = abs(actual - expected) / np.spacing(np.nextafter(abs(rounded), 0))
    finite, normal = np.isfinite(rounded), abs(rounded) >= np.finfo(dtype).tiny

    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    assert not actual[finite & ~normal].any()
    worst = np.where(finite & normal, units, 0).argmax()
    assert units[worst] <= bound, f"at {feed[worst]!r}"
