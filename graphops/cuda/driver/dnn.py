"""Convolutions on cuDNN 9, if it is installed.

Its heuristics rank its *engines* for each shape, and the first that is accurate enough becomes the *execution plan*.
Nothing is timed, so the choice is the same in every run.
"""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ctypes import byref, c_void_p
from enum import Enum, IntEnum
from functools import cache
from typing import NamedTuple

from graphops.cuda.driver.dnn_backend import Backend, Descriptor
from graphops.cuda.driver.interface import Driver
from graphops.cuda.driver.libraries import start_library
from graphops.steps.buffers import row_major_strides
from graphops.steps.views.windows import extent
from ops_registry import FailedPreconditionError, UnimplementedError
from ops_registry.nn.windows import Window

DATA_TYPES = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 9}
WORKSPACE_ALIGNMENT = 256
_BEST_ALIGNMENT = 16
_MOST_PLANS = 2048
_CROSS_CORRELATION = 1
_INSTANT, _FALLBACK = 0, 2  # modes of the heuristics
_RUNTIME_COMPILATION = 0  # a behaviour note
_REFUSALS = UnimplementedError, FailedPreconditionError  # An engine may decline a plan with any status.
_IDS = 1, 2, 3  # of the images, the filter and the convolved images


class NumericalNote(IntEnum):
    TENSOR_CORE = 0
    DOWN_CONVERT_INPUTS = 1
    REDUCED_PRECISION_REDUCTION = 2
    FFT = 3
    NONDETERMINISTIC = 4
    WINOGRAD = 5
    WINOGRAD_TILE_4x4 = 6
    WINOGRAD_TILE_6x6 = 7
    WINOGRAD_TILE_13x13 = 8
    STRICT_NAN_PROP = 9


_HARMLESS = frozenset({NumericalNote.NONDETERMINISTIC, NumericalNote.STRICT_NAN_PROP})
"""An engine with any other note is refused. FFT and Winograd are accurate only relative to a tile's largest pixel."""


class Role(Enum):
    """The kind of an operation's descriptor, the prefix of its attributes, and the names of its three tensors."""

    FORWARD = "FORWARD", "FORWARD", ("X", "W", "Y")
    TO_INPUT = "BACKWARD_DATA", "BWD_DATA", ("DX", "W", "DY")
    TO_FILTER = "BACKWARD_FILTER", "BWD_FILTER", ("X", "DW", "DY")

    @property
    def result(self) -> int:
        """Which is written of the images, the filter and the convolved images."""
        return (Role.TO_INPUT, Role.TO_FILTER, Role.FORWARD).index(self)


class Problem(NamedTuple):
    """A convolution or a gradient of one, whose filter is `[outputs, *taps, depth]` if it has its `channels_last`.

    If not, the filter is `[outputs, depth, *taps]`. All three tensors are row-major.
    """

    role: Role
    dtype: str
    on_tensor_cores: bool
    channels_last: bool
    pads_evenly: bool
    batch: int
    channels: int
    outputs: int
    depth: int
    windows: tuple[Window, ...]

    @property
    def sizes(self) -> list[int]:
        return [self.batch, self.channels, self.outputs, self.depth, *(size for axis in self.windows for size in axis)]

    def resized(self, sizes: Sequence[int]) -> "Problem":
        batch, channels, outputs, depth, *fields = sizes
        windows = tuple(Window(*fields[at : at + 6]) for at in range(0, len(fields), len(Window._fields)))
        return self._replace(batch=batch, channels=channels, outputs=outputs, depth=depth, windows=windows)


class _Request(NamedTuple):
    """What a plan is made for."""

    problem: Problem
    alignments: tuple[int, ...]
    workspace_bytes: int


class Dnn:
    """A cuDNN handle, and the plans that it has used most recently. Make it while the driver is `in_use`."""

    def __init__(self, backend: Backend, driver: Driver) -> None:
        self._backend, self._driver, self._plans = backend, driver, OrderedDict[_Request, Descriptor]()
        backend.call("Create", byref(handle := c_void_p()))
        self._handle = handle.value

    def supports(self, problem: Problem, workspace_bytes: int) -> bool:
        with self._driver.in_use():
            return any(self._candidates(_Request(problem, (_BEST_ALIGNMENT,) * 3, workspace_bytes)))

    def convolve(self, problem: Problem, addresses: Sequence[int], workspace: int, workspace_bytes: int) -> None:
        """Launch it on the images, the filter and the convolved images, of which its role says which is written."""
        alignments = tuple(min(address & -address, _BEST_ALIGNMENT) for address in addresses)
        pack = self._backend.describe("VARIANT_PACK", UNIQUE_IDS=_IDS, DATA_POINTERS=addresses, WORKSPACE=workspace)
        self._backend.call("SetStream", self._handle, int(self._driver.stream))
        for plan in self._candidates(_Request(problem, alignments, workspace_bytes)):
            with suppress(UnimplementedError):
                self._backend.call("BackendExecute", self._handle, plan.address, pack.address)
                self._driver.retain(plan)
                return
        raise UnimplementedError(f"cuDNN has no accurate engine for {problem}")

    def _candidates(self, request: _Request) -> Iterator[Descriptor]:
        """Yield the plans for a request, the best first, and remember the last that was asked for."""
        if request in self._plans:
            self._plans.move_to_end(request)
            yield self._plans[request]
        with suppress(UnimplementedError):
            for configuration in self._ranked(request.problem, self._graph(request)):
                with suppress(*_REFUSALS):
                    plan = self._backend.describe("EXECUTION_PLAN", HANDLE=self._handle, ENGINE_CONFIG=configuration)
                    if plan.number("EXECUTION_PLAN_WORKSPACE_SIZE") <= request.workspace_bytes:
                        self._plans[request] = plan
                        if len(self._plans) > _MOST_PLANS:
                            self._plans.popitem(last=False)
                        yield plan

    def _ranked(self, problem: Problem, graph: Descriptor) -> Iterator[Descriptor]:
        """Yield the configurations of the accurate engines, the deterministic ones first.

        Those that compile a kernel for each shape are left out.
        """
        allowed, unsteady = _HARMLESS | ({NumericalNote.TENSOR_CORE} if problem.on_tensor_cores else set()), []
        for mode in (_INSTANT, _FALLBACK):
            with suppress(*_REFUSALS):
                heuristics = self._backend.describe("ENGINEHEUR", OPERATION_GRAPH=graph, MODE=mode)
                for configuration in heuristics.descriptors("ENGINEHEUR_RESULTS", "ENGINECFG"):
                    engine = configuration.descriptor("ENGINECFG_ENGINE", "ENGINE")
                    notes = set(engine.notes("ENGINE_NUMERICAL_NOTE"))
                    if not notes <= allowed or _RUNTIME_COMPILATION in engine.notes("ENGINE_BEHAVIOR_NOTE"):
                        continue
                    if NumericalNote.NONDETERMINISTIC in notes:
                        unsteady.append(configuration)
                    else:
                        yield configuration
        yield from unsteady

    def _graph(self, request: _Request) -> Descriptor:
        problem, describe = request.problem, self._backend.describe
        sizes, places, lengths, strides, dilations, before = zip(*problem.windows, strict=True)
        shapes = (
            (problem.batch, problem.channels, *sizes),
            (problem.outputs, problem.depth, *lengths),
            (problem.batch, problem.outputs, *places),
        )
        tensors = [
            describe(
                "TENSOR",
                DATA_TYPE=DATA_TYPES[problem.dtype],
                DIMENSIONS=shape,
                STRIDES=_strides(shape, problem.channels_last),
                UNIQUE_ID=number,
                BYTE_ALIGNMENT=alignment,
            )
            for shape, number, alignment in zip(shapes, _IDS, request.alignments, strict=True)
        ]
        convolution = describe(
            "CONVOLUTION",
            COMP_TYPE=DATA_TYPES["float64" if problem.dtype == "float64" else "float32"],
            CONV_MODE=_CROSS_CORRELATION,
            SPATIAL_DIMS=len(sizes),
            PRE_PADDINGS=before,
            POST_PADDINGS=before if problem.pads_evenly else [max(0, _overhang(axis)) for axis in problem.windows],
            DILATIONS=dilations,
            FILTER_STRIDES=strides,
        )
        kind, prefix, names = problem.role.value
        operation = describe(
            f"OPERATION_CONVOLUTION_{kind}",
            f"OPERATION_CONVOLUTION_{prefix}",
            **dict(zip(names, tensors, strict=True)),
            CONV_DESC=convolution,
            ALPHA=1,
            BETA=0,
        )
        return describe("OPERATIONGRAPH", OPS=operation, HANDLE=self._handle)


def _strides(shape: Sequence[int], channels_last: bool) -> list[int]:
    """cuDNN names the channels second, wherever they lie.

    >>> _strides((2, 3, 4, 5), True), _strides((2, 3, 4, 5), False)
    ([60, 1, 15, 3], [60, 20, 5, 1])
    """
    if not channels_last:
        return list(row_major_strides(tuple(shape)))
    first, *spatial, channel = row_major_strides((shape[0], *shape[2:], shape[1]))
    return [first, channel, *spatial]


def _overhang(window: Window) -> int:
    return extent(window) - window.size - window.before


def may_pad_evenly(window: Window) -> bool:
    """Return whether as much padding after the pixels as before gives the same places. Many engines take no other."""
    return 0 <= window.before - _overhang(window) < window.stride


@cache
def find_dnn(driver: Driver) -> Dnn | None:
    """Load cuDNN, which takes a while, when the first convolution needs it. It loads its sub-libraries itself."""
    if driver.is_simulated:
        return None
    with driver.in_use():
        return start_library("cudnn", lambda library: Dnn(Backend(library), driver))
