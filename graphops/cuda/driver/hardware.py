"""A real GPU, through NVIDIA's bindings of its driver."""

import ctypes
import struct
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from operator import call
from types import SimpleNamespace
from typing import Any

import numpy as np
from cuda.bindings import driver as api

from graphops.cuda.compiler.bounds import bounds_of
from graphops.cuda.compiler.dialect import cuda
from graphops.cuda.compiler.kernel import Design, build, machine_code
from graphops.cuda.driver.blas import Blas
from graphops.cuda.driver.interface import Driver, GpuKernel, Replay
from graphops.cuda.driver.libraries import start_library
from graphops.steps.memory import ALIGNMENT, address_of
from ops_registry import FailedPreconditionError, ResourceExhaustedError
from ops_registry.core import Array, Spec

_Result, _Attribute = api.CUresult, api.CUdevice_attribute
_RELAXED = api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
_SHARED_BYTES = api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_PINNED_BYTES = 1 << 20
_FEWEST_BLOCKS = 128  # Numba would warn of a smaller grid, which the user has no say in.


def _checked(returned: tuple[Any, ...]) -> Any:
    """Return the result of a call, which comes after its status."""
    status, *results = returned
    if status == _Result.CUDA_ERROR_OUT_OF_MEMORY:
        raise ResourceExhaustedError("the GPU is out of memory")
    if status != _Result.CUDA_SUCCESS:
        raise FailedPreconditionError(f"the GPU's driver reports {status.name}")
    return results[0] if results else None


def _count_gpus() -> int:
    try:
        started = api.cuInit(0)
    except RuntimeError:
        raise FailedPreconditionError("there is no NVIDIA driver: its library, libcuda, was not found") from None
    if started[0] == _Result.CUDA_ERROR_NO_DEVICE:
        return 0
    _checked(started)
    if (newest := _checked(api.cuDriverGetVersion()) // 1000) < (needed := api.CUDA_VERSION // 1000):
        raise FailedPreconditionError(f"the NVIDIA driver is for CUDA {newest}, but numba-cuda is set up for {needed}")
    return int(_checked(api.cuDeviceGetCount()))


class Hardware(Driver):
    """A real GPU. It uses the primary context, as PyTorch, CuPy and Numba do.

    Its stream waits for their default one, so memory that they have let go of is not reused too early. Such a stream
    cannot record while they work, so a second one does that, and runs nothing.
    """

    side = 16

    def __init__(self, number: int) -> None:
        if number >= (count := _count_gpus()):
            raise FailedPreconditionError(f"there is no GPU {number}: the NVIDIA driver finds {count or 'none'}")
        super().__init__(number)
        handle = _checked(api.cuDeviceGet(number))
        major, minor, self.processors, self.shared_bytes = (
            _checked(api.cuDeviceGetAttribute(getattr(_Attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), handle))
            for name in (
                "COMPUTE_CAPABILITY_MAJOR",
                "COMPUTE_CAPABILITY_MINOR",
                "MULTIPROCESSOR_COUNT",
                "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
            )
        )
        self.capability = major, minor
        if self.capability < (7, 5):
            raise FailedPreconditionError(f"GPU {number} has compute capability {major}.{minor}, and needs 7.5")
        self._architecture, self._context = f"sm_{major}{minor}", _checked(api.cuDevicePrimaryCtxRetain(handle))
        self.most_blocks = 32 * self.processors
        self._unused_graphs: deque[Any] = deque()
        with self.in_use():
            self.stream = _checked(api.cuStreamCreate(api.CUstream_flags.CU_STREAM_DEFAULT))
            self._recorder = _checked(api.cuStreamCreate(api.CUstream_flags.CU_STREAM_NON_BLOCKING))
            self._pinned, self._pinned_in_use = int(_checked(api.cuMemAllocHost(_PINNED_BYTES))), 0

    @cached_property
    def blas(self) -> Blas | None:  # type: ignore[override]
        """cuBLAS takes a while to load, so that waits for the first large product."""
        with self.in_use():
            return start_library(
                "cublas", lambda found: Blas(found, self.pool, lambda: int(self.stream), self.capability)
            )

    def in_use(self) -> AbstractContextManager[object]:
        """The context is current already within another use, and in a thread where PyTorch has used this GPU."""
        return self._lock if api.cuCtxGetCurrent()[1] == self._context else self._with_context()

    @contextmanager
    def _with_context(self) -> Iterator[None]:
        with self._lock:
            _checked(api.cuCtxPushCurrent(self._context))
            try:
                yield
            finally:
                api.cuCtxPopCurrent()

    def _load(self, design: Design) -> GpuKernel:
        kernel, parameters = build(design)
        most_threads, _, shared_bytes, is_cooperative = bounds_of(kernel)
        symbol, cubin = machine_code(design, self._architecture)
        function = _checked(api.cuModuleGetFunction(_checked(api.cuModuleLoadData(cubin)), symbol))
        if shared_bytes:
            _checked(api.cuFuncSetAttribute(function, _SHARED_BYTES, shared_bytes))
        codes = ["Q" if parameter.is_pointer else np.dtype(parameter.dtype).char for parameter in parameters]
        packer = struct.Struct("".join(f"{code}0q" for code in codes))  # Each argument starts a word.
        words = (ctypes.c_uint64 * len(codes))()
        places = (ctypes.c_void_p * len(codes))(
            *range(ctypes.addressof(words), ctypes.addressof(words) + packer.size, 8)
        )

        def launch(blocks: int, threads: int, *arguments: float) -> None:
            packer.pack_into(words, 0, *arguments)
            request = function, blocks, 1, 1, threads, 1, 1, shared_bytes, self.stream, ctypes.addressof(places)
            _checked(api.cuLaunchCooperativeKernel(*request) if is_cooperative else api.cuLaunchKernel(*request, 0))

        occupancy = _checked(api.cuOccupancyMaxActiveBlocksPerMultiprocessor(function, most_threads, shared_bytes))
        return GpuKernel(design.name, launch, parameters, occupancy)

    def launch_jitted(self, kernel: Any, blocks: int, arguments: Sequence[Any]) -> None:
        kernel[max(blocks, _FEWEST_BLOCKS), self.threads, cuda.external_stream(int(self.stream))](*arguments)

    def as_jitted_array(self, address: int, spec: Spec) -> Any:
        interface = {"shape": spec.shape, "typestr": spec.dtype.str, "data": (address, False), "version": 3}
        return cuda.as_cuda_array(SimpleNamespace(__cuda_array_interface__=interface), sync=False)

    def allocate(self, nbytes: int) -> int | None:
        returned = api.cuMemAlloc(nbytes)
        return None if returned[0] == _Result.CUDA_ERROR_OUT_OF_MEMORY else int(_checked(returned))

    def free(self, address: int) -> None:
        _checked(api.cuMemFree(address))

    def fill(self, address: int, byte: int, nbytes: int) -> None:
        _checked(api.cuMemsetD8Async(address, byte, nbytes, self.stream))

    def copy(self, target: int, source: int, nbytes: int) -> None:
        _checked(api.cuMemcpyDtoDAsync(target, source, nbytes, self.stream))

    def upload(self, address: int, array: Array) -> None:
        """CUDA may read the source at any time until a wait. So a small array goes by way of our pinned memory."""
        if (nbytes := array.nbytes) > _PINNED_BYTES:
            _checked(api.cuMemcpyHtoDAsync(address, address_of(array), nbytes, self.stream))
            self.wait()
        elif nbytes:
            if self._pinned_in_use + nbytes > _PINNED_BYTES:
                self.wait()
            source = self._pinned + self._pinned_in_use
            self._pinned_in_use += nbytes + -nbytes % ALIGNMENT
            ctypes.memmove(source, address_of(array), nbytes)
            _checked(api.cuMemcpyHtoDAsync(address, source, nbytes, self.stream))

    def download(self, array: Array, address: int) -> None:
        _checked(api.cuMemcpyDtoHAsync(address_of(array), address, array.nbytes, self.stream))
        self.wait()

    def wait(self, stream: int | None = None) -> None:
        _checked(api.cuStreamSynchronize(self.stream if stream is None else stream))
        if stream is None:
            self._pinned_in_use = 0
        while self._unused_graphs:
            _checked(api.cuGraphExecDestroy(self._unused_graphs.pop()[0]))

    def holds(self, address: int) -> bool:
        status, number = api.cuPointerGetAttribute(api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
        return bool(status == _Result.CUDA_SUCCESS and number == self.number)

    def record(self, launch_all: Callable[[], None]) -> Replay:
        stream, self._retained = self.stream, (retained := list[object]())
        try:  # Ctrl-C may come within any call, and must not leave the stream recording, or in use.
            _checked(api.cuStreamBeginCapture(self._recorder, _RELAXED))
            self.stream = self._recorder
            launch_all()
        finally:
            self.stream, self._retained = stream, None
            ended = api.cuStreamEndCapture(self._recorder)
        instantiated = api.cuGraphInstantiate(graph := _checked(ended), 0)
        api.cuGraphDestroy(graph)
        launch = partial(api.cuGraphLaunch, executable := _checked(instantiated), stream)

        def replay(first: Callable[[], object]) -> None:
            steps: list[Any] = [first, launch]
            _, returned = map(call, steps)  # Python runs signal handlers only between bytecodes.
            _checked(returned)

        weakref.finalize(replay, self._unused_graphs.append, (executable, retained))  # A thread may be recording then.
        return replay
