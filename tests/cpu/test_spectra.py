"""The kernels for spectra agree with NumPy at each length that they take, and leave no Python between tapes."""

import numpy as np
import pytest

from graphops import ops, placeholder
from graphops.testing import run_reference
from graphops.testing.guards import POISONS, GuardedSession


@pytest.fixture
def agrees(graph):
    def check(y, feeds):
        with GuardedSession(graph, "cpu", POISONS[0], {}) as session:
            assert not session.left_to_python(y, list(feeds))
            np.testing.assert_allclose(session.run(y, feeds), run_reference(y, feeds)[0], rtol=1e-6, atol=1e-9)

    return check


@pytest.mark.parametrize(("length", "given"), [(32, 32), (64, 71), (512, 512), (4096, 4096), (32, 0)])
def test_real_transforms(agrees, rng, vector_bits, length, given):
    signal, spectrum = placeholder("float32", [None, None]), placeholder("complex64", [None, None])
    real, imaginary = rng.normal(size=(2, 3, given)).astype(np.float32)
    agrees(ops.RFFT(signal, [length]).output, {signal: real})
    agrees(ops.IRFFT(spectrum, [length]).output, {spectrum: real + 1j * imaginary})


def test_from_samples_to_coefficients(agrees, rng, vector_bits):
    audio, rate = placeholder("float32", [None, 2]), placeholder("int32", [])
    feeds = {audio: rng.uniform(-1, 1, (2000, 2)), rate: 16000}
    agrees(ops.AudioSpectrogram(audio, window_size=401, stride=160).spectrogram, feeds)
    agrees(
        ops.Mfcc(ops.AudioSpectrogram(audio, window_size=480, stride=160, magnitude_squared=True), rate).output, feeds
    )
