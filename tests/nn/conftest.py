import numpy as np
import pytest

import graphops


@pytest.fixture
def assert_agrees(session):
    """Compare `y` and the gradients of `sum(sin(y))` with a peer's. Loading those as weights gives them our layout."""

    def compare(layer, y, x, expected_y, expected_dx, load_gradients):
        actual = session.run([y, *graphops.gradients(graphops.functional.sin(y), [x, *layer.variables])])
        load_gradients()
        expected = [expected_y, expected_dx, *(session.variables[item] for item in layer.variables)]
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5)

    return compare
