"""Checking a model on the GPU against PyTorch in float64, and then timing it beside eager PyTorch."""

import copy
import statistics
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import numpy as np
import torch
from timing import take_turns

import graphops
from graphops import nn
from on_gpu.machine import without_libraries
from on_gpu.translation import Translation

CALLS = 3  # of a check. The first launches kernel by kernel, and the later ones replay a graph on other arrays.
RATE = 1e-3
TOLERANCES = {"float64": 1e-12, "float32": 5e-5, "tf32": 3e-3, "float16": 3e-3, "bfloat16": 2e-2}
"""The greatest error, as a part of the greatest element. That of float32 is too little for a product in TF32."""


class Work(Enum):
    FORWARD = auto()
    GRADIENTS = auto()  # also those of the inputs and of the weights, given that of the output
    TRAINING = auto()  # a step of Adam on the cross entropy, given labels


@dataclass(frozen=True)
class Ids:
    """An input of integers from 0 to below `count`."""

    shape: Sequence[int]
    count: int


@dataclass(frozen=True)
class Case:
    """`model` makes a PyTorch module. Each of its `inputs` is the shape of normal numbers, or Ids."""

    model: Callable[[], torch.nn.Module]
    inputs: Sequence[Sequence[int] | Ids]
    work: Work = Work.FORWARD
    precision: str = "float32"  # a dtype, or "tf32"
    uses_libraries: bool = True
    target: float = 0  # the least lead over PyTorch

    @property
    def dtype(self):
        return "float32" if self.precision == "tf32" else self.precision


class _InGraphops:
    def __init__(self, case, model):
        self._translation, self._variables = Translation(model), []
        with graphops.Graph() as graph:
            self.fed = [
                graphops.placeholder(*(("int64", each.shape) if isinstance(each, Ids) else (case.dtype, each)))
                for each in case.inputs
            ]
            self.output = self._translation.apply(model, *self.fed).as_tensor()
            fetches = self._fetches(case.work, graph)
        self.session = graphops.Session(graph, "cuda", precision="tf32" if case.precision == "tf32" else "float32")
        for variable, array in self._translation.converted(model.state_dict()).items():
            self.session.variables[variable] = array
        self.run = self.session.make_callable(fetches, self.fed, keep_on_device=True)

    def _fetches(self, work, graph):
        y = self.output
        if work is Work.FORWARD:
            return [y]
        if work is Work.TRAINING:
            self.fed.append(labels := graphops.placeholder("int64", y.shape[:-1]))
            return [loss := nn.cross_entropy(y, labels), nn.Adam(RATE).minimize(loss)]
        self._variables = self._translation.variables
        sources = [x for x in self.fed if x.dtype == y.dtype] + self._variables
        self.fed.append(output_gradient := graphops.placeholder(y.dtype, y.shape))
        return [y, *graphops.gradients(y, sources, output_gradient)]

    def placed(self, tensors):
        """Return PyTorch's tensors as DeviceArrays."""
        feeds = {x: _as_array(tensor).astype(x.dtype) for x, tensor in zip(self.fed, tensors, strict=True)}
        return self.session.run(self.fed, feeds, keep_on_device=True)

    def comparable(self, results):
        """The gradients of all weights count as one array, since some of them are no more than rounding errors."""
        arrays = [np.asarray(result).astype(float) for result in results if result is not None]
        others = len(arrays) - len(self._variables)
        return arrays[:others] + _joined(arrays[others:])

    def expected(self, tensors, weight_gradients):
        """Return PyTorch's results in the same form."""
        by_variable = self._translation.converted(weight_gradients) if weight_gradients else {}
        return [*map(_as_array, tensors), *_joined([by_variable[variable] for variable in self._variables])]


class _InPytorch:
    def __init__(self, case, model, device, dtype):
        self._model = copy.deepcopy(model).to(device, dtype).train(case.work is not Work.FORWARD)
        self._weights = {name: weight for name, weight in self._model.named_parameters() if weight.requires_grad}
        self._work, self._device, self._dtype = case.work, device, dtype
        if case.work is Work.TRAINING:
            self._optimizer = torch.optim.Adam(self._weights.values(), RATE, fused=True)

    def placed(self, tensors):
        placed = [x.to(self._device, self._dtype if x.is_floating_point() else None, copy=True) for x in tensors]
        for x in placed[:-1] if self._work is Work.GRADIENTS else ():
            x.requires_grad_(x.is_floating_point())
        return placed

    def run(self, *inputs):
        """Return the results, and the gradient of each weight by name."""
        if self._work is Work.FORWARD:
            return [self._model(*inputs)], {}
        y = self._model(*inputs[:-1])
        if self._work is Work.TRAINING:
            self._optimizer.zero_grad()
            (loss := torch.nn.functional.cross_entropy(y.flatten(0, -2), inputs[-1].flatten())).backward()
            self._optimizer.step()
            return [loss], {}
        sources = [x for x in inputs if x.requires_grad]
        gradients = torch.autograd.grad(y, [*sources, *self._weights.values()], inputs[-1])
        return [y, *gradients[: len(sources)]], dict(zip(self._weights, gradients[len(sources) :], strict=True))

    def with_zeros(self, gradients):
        """Add the gradients of the weights that are not trained."""
        return gradients and {name: 0 * weight for name, weight in self._model.named_parameters()} | gradients


def _as_array(tensor):
    return tensor.detach().double().cpu().numpy()


def _joined(arrays):
    return [np.concatenate([array.ravel() for array in arrays])] if arrays else []


def _made(case):
    """Return the model, with weights that keep the input's part in the output large, and no bias of zeros."""
    model = case.model()
    for tensor in model.state_dict().values():
        if tensor.ndim == 4:
            torch.nn.init.kaiming_normal_(tensor)
        elif tensor.ndim == 1:
            tensor += 0.1 * torch.randn_like(tensor)
    return model.to(getattr(torch, case.dtype))


def _drawn(case, output_shape):
    extra = {Work.GRADIENTS: [output_shape], Work.TRAINING: [Ids(output_shape[:-1], output_shape[-1])]}
    return [
        torch.randint(each.count, each.shape)
        if isinstance(each, Ids)
        else torch.randn(each).to(getattr(torch, case.dtype))
        for each in (*case.inputs, *extra.get(case.work, ()))
    ]


def _checked(case, ours, exact, inputs):
    """Return the greatest error. All arrays are kept to the end, so each call has other addresses."""
    torch.backends.cudnn.benchmark = False
    torch.backends.mha.set_fastpath_enabled(False)  # It may approximate GELU.
    shift = int(case.work is not Work.TRAINING)  # The loss shows an update most on the same batch.
    batches = [[x.roll(call * shift) for x in inputs] for call in range(CALLS)]
    feeds = list(map(ours.placed, batches))
    results, errors = [ours.run(*arrays) for arrays in feeds], []
    for call, (batch, result) in enumerate(zip(batches, results, strict=True), 1):
        tensors, gradients = exact.run(*exact.placed(batch))
        pairs = zip(ours.comparable(result), ours.expected(tensors, exact.with_zeros(gradients)), strict=True)
        for number, (actual, expected) in enumerate(pairs):
            if actual.shape != expected.shape:
                raise AssertionError(f"result {number} has the shape {actual.shape}, not {expected.shape}")
            misses = np.abs(actual - expected) / np.abs(expected).max()
            if (wrong := np.argwhere(~(misses <= TOLERANCES[case.precision]))).shape[0]:
                raise AssertionError(
                    f"result {number} of call {call} is off by {misses.max():.1e} of its greatest element, in"
                    f" {len(wrong)} of {list(actual.shape)} from {wrong[0].tolist()} to {wrong[-1].tolist()}"
                )
            errors.append(misses.max())
    return max(errors)


def _timed(case, ours, theirs, inputs, device, rounds):
    """Each library takes and gives its own arrays on the GPU, and waits for its result."""
    arrays, tensors, wait = ours.placed(inputs), theirs.placed(inputs), torch.get_device_module(device).synchronize
    functions = {"graphops": lambda _: ours.run(*arrays), "PyTorch": lambda _: (theirs.run(*tensors), wait())}
    torch.backends.cudnn.benchmark = True
    torch.backends.mha.set_fastpath_enabled(True)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = case.precision == "tf32"
    turns = take_turns(functions, None, rounds)
    medians = [statistics.median(turn[name] for turn in turns) for name in functions]
    return *medians, statistics.median(turn["PyTorch"] / turn["graphops"] for turn in turns)


def exchange(device):
    """Feed tensors that PyTorch is still computing, and hand it the results."""
    with graphops.Graph() as graph:
        x = graphops.placeholder("float32", [None, None])
        double = graphops.Session(graph, "cuda").make_callable(x + x, [x], keep_on_device=True)
    factor = torch.randn(1024, 1024, device=device)
    for _ in range(CALLS):
        for tensor in (factor @ factor, factor.T, factor[1:]):
            result = torch.from_dlpack(double(tensor) if device == "cuda" else np.asarray(double(tensor)))
            torch.testing.assert_close(result, tensor + tensor, rtol=0, atol=0)


def run(case, device, rounds=0):
    """Return the error. With `rounds`, also return the seconds of graphops and of PyTorch on `device`, and the lead."""
    torch.manual_seed(0)
    with ExitStack() as stack, torch.set_grad_enabled(case.work is not Work.FORWARD):
        stack.callback(torch.cuda.empty_cache)  # Other processes share the GPU.
        if not case.uses_libraries:
            stack.enter_context(without_libraries())
        model = _made(case)
        ours, peer = _InGraphops(case, model), partial(_InPytorch, case, model, device)
        stack.enter_context(ours.session)
        inputs = _drawn(case, ours.output.shape)
        error = _checked(case, ours, peer(torch.float64), inputs)
        times = _timed(case, ours, peer(getattr(torch, case.dtype)), inputs, device, rounds) if rounds else ()
    return error, *times
