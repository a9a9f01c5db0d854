"""The cases of the signal ops that run on kernels."""

import numpy as np

from ops_registry import ops
from ops_registry.core import Input, port


class KernelRFFT(ops.RFFT, registered=False):
    pass


class KernelIRFFT(ops.IRFFT, registered=False):
    pass


class KernelSpectrogram(ops.AudioSpectrogram, registered=False):
    pass


class KernelMfcc(ops.Mfcc, registered=False):
    sample_rate: Input = port(np.int32, rank=0, static=True)
