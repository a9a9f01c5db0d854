"""What the LSTM and the GRU share: stacking, two directions, and padding."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar, Generic, TypeVar

import numpy as np

from graphops import functional
from graphops.nn import initializers
from graphops.nn.dropout import Dropout
from graphops.nn.initializers import Initializer
from graphops.nn.layer import Layer
from graphops.nn.masks import real_steps
from graphops.nn.timelines import PaddedTimeline, Timeline
from graphops.nn.weights import ForeignWeights
from ops_registry import Tensor
from ops_registry.core import Array, TensorLike
from ops_registry.core.dtypes import DTypeLike

State = TypeVar("State")


class Recurrent(Layer, Generic[State]):
    """The base of the recurrent layers: a stack of them, in which each direction of each layer is called a unit.

    A state is `[units, batch, cells]`, in PyTorch's order: by layer, and forward before backward.
    """

    gates: ClassVar[int]

    def __init__(
        self,
        inputs: int,
        cells: int,
        *,
        layers: int = 1,
        bidirectional: bool = False,
        dropout: float = 0.0,
        initializer: Initializer = initializers.glorot_uniform,
        recurrent_initializer: Initializer = initializers.orthogonal,
        name: str = "",
        seed: int = 0,
        dtype: DTypeLike = np.float32,
    ) -> None:
        """Add the layer's variables to the open graph.

        Args:
            inputs: The size of the input at each step.
            cells: The size of the hidden state (`hidden_size` in PyTorch, `units` in Keras).
            layers: The number of stacked layers.
            bidirectional: Also read the sequence backward, and concatenate the outputs of both directions.
            dropout: The dropout rate between layers.
            initializer: Draws the initial weights: see `graphops.nn.initializers`.
            recurrent_initializer: Draws the initial weights that multiply the state.
            name: The prefix of the names of its nodes, by default the name of its class.
            seed: With the layer's name, this decides its initial values and its dropout masks.
            dtype: The float dtype of its variables and inputs.
        """
        super().__init__(name, seed, dtype, inputs=inputs, cells=cells, layers=layers)
        self.inputs, self.cells, self.layers, self.directions = inputs, cells, layers, 2 if bidirectional else 1
        self.units = layers * self.directions
        with self._declaring():
            self.dropout = Dropout(dropout, name="dropout", seed=seed)
        self._weights = [
            self._declare(unit, width, initializer, recurrent_initializer) for unit, width in self._widths()
        ]

    def __call__(
        self,
        x: TensorLike,
        state: State | None = None,
        *,
        lengths: TensorLike | None = None,
        is_real: TensorLike | None = None,
        is_padding: TensorLike | None = None,
        training: bool = False,
    ) -> tuple[Tensor, State]:
        """Return the outputs, `[batch, time, directions * cells]`, and the final state.

        Padding leaves the state as it is, and its outputs are zero. Describe it in at most one of the three ways.

        Args:
            x: The sequences, `[batch, time, inputs]`.
            state: The initial state, by default zeros. Its first axis goes by layer, and forward before backward.
            lengths: The number of real steps in each row, if the padding is on the right.
            is_real: A mask, `[batch, time]`, that is True on real steps.
            is_padding: A mask, `[batch, time]`, that is True on padding.
            training: Apply dropout.
        """
        with self._calling():
            x = self._input("x", x, [None, None, self.inputs])
            state = self.initial_state(functional.size(x, 0)) if state is None else state
            shape = [self.units, x.spec.dims[0], self.cells]
            initial = [self._input("state", part, shape) for part in self._parts(state)]
            real = real_steps(x, lengths, is_real, is_padding)
            timelines = [
                Timeline(backward) if real is None else PaddedTimeline(backward, real)
                for backward in (False, True)[: self.directions]
            ]
            finals = []
            for layer in range(self.layers):
                x, outputs = self.dropout(x, training=training and layer > 0), []
                for unit, timeline in enumerate(timelines, layer * self.directions):
                    before = [part[unit] for part in initial]
                    histories = self._scan(timeline.to_steps(x), before, self._weights[unit])
                    outputs.append(timeline.from_steps(histories[-1]))
                    finals.append(list(map(timeline.last, before, histories)))
                x = functional.concat(outputs, -1) if len(outputs) > 1 else outputs[0]
            return x, self._state([functional.stack(parts) for parts in zip(*finals, strict=True)])

    def initial_state(self, batch: int | Tensor) -> State:
        """Return the state of zeros: arrays, or Tensors if `batch` is one."""
        raise NotImplementedError

    def _parts(self, state: State) -> Sequence[TensorLike]:
        """Return the tensors of a state, of which the last is also the output."""
        raise NotImplementedError

    def _state(self, parts: Sequence[Tensor]) -> State:
        raise NotImplementedError

    def _declare(self, unit: str, inputs: int, initializer: Initializer, recurrent: Initializer) -> Sequence[Tensor]:
        """Add the variables of one unit."""
        raise NotImplementedError

    def _scan(self, steps: Tensor, before: Sequence[Tensor], weights: Sequence[Tensor]) -> Sequence[Tensor]:
        """Return each part of one unit's state after each of `steps[step, batch, inputs]`."""
        raise NotImplementedError

    def _widths(self) -> Iterator[tuple[str, int]]:
        """Yield each unit's name, which is PyTorch's, and the size of its input."""
        for layer in range(self.layers):
            for suffix in ("", "_reverse")[: self.directions]:
                yield f"l{layer}{suffix}", self.directions * self.cells if layer else self.inputs

    def _pytorch_units(self, weights: ForeignWeights) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Yield each unit's input and recurrent weights, as `[inputs, gates * cells]`, and then their biases."""
        columns, has_bias = self.gates * self.cells, "bias_ih_l0" in weights
        for unit, width in self._widths():
            biases = [
                weights.named(f"bias_{of}_{unit}", columns) if has_bias else np.zeros(columns) for of in ("ih", "hh")
            ]
            of_input = weights.named(f"weight_ih_{unit}", columns, width)
            yield of_input.T, weights.named(f"weight_hh_{unit}", columns, self.cells).T, biases[0], biases[1]
