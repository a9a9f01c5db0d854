"""The launch that comes before a persistent LSTM, which lays out the weights for the threads that will hold them."""

from collections.abc import Callable

import numpy as np

from graphops.cuda.compiler.dialect import block, my_units, thread, unrolled
from graphops.cuda.compiler.formulas import conversions
from graphops.cuda.compiler.layouts import report
from graphops.cuda.ops.nn.kernels.lstm_tiles import GATES, divided
from graphops.kernels.arguments import A, Pointer, T, Table
from graphops.kernels.storage import computed_as


def pack(side: int, dtype: str, depth: int, parts: int) -> Callable[..., None]:
    threads, decode, zero = side**2, conversions(dtype)[0], getattr(np, computed_as(dtype))(0)

    def kernel(
        recurrent: Pointer[T],
        packed: Pointer[A],
        cells: int,
        width: int,
        members: int,
        cleared: Pointer[np.uint32],
        words: int,
        seq_len_max: Table,
        steps: int,
        fault: Table,
    ) -> None:
        """Lay out `recurrent[cell, gate, cell]` as `[members, depth, threads, 4]`, with zeros past its edges.

        So that they need no launch of their own, it also clears the barrier's memory and checks the length.
        """
        for position in my_units(members * depth * threads):
            member, rest = divided(position, depth * threads)
            k, owner = divided(rest, threads) if parts == 1 else divided(rest, depth)[::-1]  # So that reads coalesce.
            rank, lane = divided(owner, width)
            (part, offset), term = divided(lane, width // GATES), rank * depth + k
            for column in unrolled(range(GATES)):
                cell = member * width + (lane if parts == 1 else offset + column * (width // GATES))
                row, gate, other = (term, column, cell) if parts == 1 else (cell, part, term)
                weight = decode(recurrent[(row * GATES + gate) * cells + other]) if max(term, cell) < cells else zero
                packed[((member * depth + k) * threads + owner) * GATES + column] = weight
        for position in my_units(words):
            cleared[position] = 0
        if block() == thread() == 0 and not 0 <= seq_len_max[0] <= steps:
            report(fault, seq_len_max[0])

    return kernel
