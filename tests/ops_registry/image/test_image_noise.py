"""The image ops that draw anew for each run, which no sample can pin down."""

import numpy as np
import pytest

import graphops
from graphops import ops


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_a_glimpse_has_noise_only_outside_its_image(graph, session, rng, noise):
    image = rng.uniform(5, 6, (1, 4, 4, 2)).astype(np.float32)
    settings = {"centered": False, "normalized": False, "uniform_noise": False, "noise": noise}
    glimpse = ops.ExtractGlimpseV2(image, [8, 4], [[2, 0]], **settings)
    first, second = session.run(glimpse), session.run(glimpse)
    np.testing.assert_array_equal(first[:, :2], image[:, 2:])
    assert image.min() <= first.min() <= first.max() <= image.max()
    assert (first != second).any()


@pytest.mark.parametrize("pseudo_random", [False, True])
def test_fractional_cells_change_and_their_gradient_follows(graph, session, rng, pseudo_random):
    images = graphops.constant(rng.uniform(1, 2, (1, 97, 5, 1)))
    pool = ops.FractionalMaxPool(images, pooling_ratio=[1, 1.6, 1, 1], pseudo_random=pseudo_random)
    [chosen] = graphops.gradients([pool.output], [images])
    runs = [session.run([pool.output, pool.row_pooling_sequence, chosen * images]) for _ in range(12)]
    for pooled, edges, kept in runs:
        assert set(np.diff(edges)) == {1, 2}
        assert sorted(kept[kept > 0]) == sorted(pooled.flat)
    assert len({edges.tobytes() for _, edges, _ in runs}) > 1
