"""Scans (prefix sums). A team of threads takes a sequence, and several blocks share one if sequences are few."""

from math import prod

import numpy as np

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import binds, on
from graphops.cuda.ops.math.folding import power_of_two
from graphops.cuda.ops.math.kernels.running_totals import layout_of_total
from graphops.cuda.ops.math.kernels.scans import ROWS
from graphops.cuda.tape.writer import GpuWriter
from graphops.kernels.storage import stored_as
from graphops.steps.binders.reductions import FORMULAS
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from ops_registry.core import dtypes
from ops_registry.core.sizes import less, minimum, select
from ops_registry.math.scans import Scan

_BLOCKS_PER_PROCESSOR = 4
_FEW_TILES = 4  # One block scans this many tiles in less time than a second launch would take.


@binds(Scan, when=on(dtypes.REALS))
def scan(op: Scan, driver: Driver) -> Bind:
    dtype, formula = dtypes.name_of(op.x.dtype), FORMULAS[op.ufunc]
    accumulator, words = layout_of_total(dtype, formula)
    kernel = driver.load("math.scans.scan", dtype=dtype, formula=formula)
    identity = np.array(op.ufunc.identity, op.x.dtype).view(stored_as(dtype)).item()
    settings = {"exclusive": op.exclusive, "reverse": op.reverse, "identity": identity}

    def bind(tape: GpuWriter, x: Buffer, axis: Buffer, out: Buffer) -> None:
        if not x.count:
            return
        position = axis.integer("axis") % x.rank
        length, inner = x.shape[position], prod(x.shape[position + 1 :])
        count = prod(x.shape[:position]) * inner
        spacing = minimum(power_of_two(inner), driver.warp)
        team = minimum(power_of_two(-(-length // ROWS)), driver.threads // spacing)
        lanes, blocks, tile = minimum(team, driver.warp // spacing), -(-count * team // driver.threads), ROWS * team
        span = tile * _tiles_per_part(driver, blocks, -(-length // tile))
        parts = -(-length // span)
        sizes = {
            "count": count,
            "length": length,
            "inner": inner,
            "span": span,
            "parts": parts,
            "units": blocks * parts,
        }
        arguments = settings | sizes | {"spacing": spacing, "lanes": lanes, "warps": team // lanes, "x": x, "out": out}
        totals = tape.allocate(np.dtype(accumulator), (parts, count, words) if parts > 1 else ())
        for only_totals in (True, False) if parts > 1 else (False,):
            tape.call_blocks(
                kernel, blocks * parts, driver.threads, totals=totals, only_totals=only_totals, **arguments
            )

    return bind


def _tiles_per_part(driver: Driver, blocks: int, tiles: int) -> int:
    """Cutting sequences into parts reads them twice, which pays only if processors would otherwise be idle."""
    parts = -(-_BLOCKS_PER_PROCESSOR * driver.processors // blocks)
    return select(less(blocks, driver.processors) * less(_FEW_TILES, tiles), -(-tiles // parts), tiles)
