"""Launching the reduction kernel, which combines the last axes of views, for reductions and pools."""

from math import prod

from graphops.cuda.driver.interface import Driver
from graphops.cuda.tape.writer import GpuWriter, walk
from graphops.steps.buffers import View
from ops_registry.core import dtypes
from ops_registry.core.dtypes import DType
from ops_registry.core.sizes import less, maximum, minimum, select

_RUN = 512  # the most terms that a thread takes, so that rounding errors add up slowly
_SHORT_RUN = 32  # while there are too few results to keep the GPU busy
_BLOCKS_PER_PROCESSOR = 4


def power_of_two(least: int) -> int:
    return 1 << maximum(least - 1, 0).bit_length()


def choose_team(driver: Driver, count: int, terms: int, is_along: bool) -> tuple[int, int]:
    """Return the size and the spacing of the teams for `count` results.

    Neighbouring threads should read neighbouring elements, which are the terms of one result if `is_along`.
    """
    wanted = power_of_two(terms // 4)
    if is_along:
        return minimum(wanted, driver.threads), 1
    spare = power_of_two(_BLOCKS_PER_PROCESSOR * driver.processors * driver.threads // count)
    team = minimum(minimum(wanted, spare), driver.threads // minimum(driver.side, power_of_two(count)))
    return team, driver.threads // team


class Folder:
    """Combines elements by a formula."""

    def __init__(
        self, driver: Driver, dtype: DType, formula: str = "AddV2", identity: float = 0, averages: bool = False
    ) -> None:
        self._identity = float(identity) if dtypes.is_in(dtype, dtypes.FLOATS) else int(identity)
        self._driver, self._averages = driver, averages
        self._options = {"dtype": dtype, "formula": formula, "finishing": "Mean" if averages else "Total"}

    def fold(self, tape: GpuWriter, x: View, out: View) -> None:
        """`x` has the axes of `out`, and then those to combine."""
        count, rank = prod(out.shape), len(out.shape)
        divisor = prod(x.shape[rank:])
        while count:
            terms = prod(x.shape[rank:])
            combined = walk(x.shape[rank:], x.strides[rank:])
            is_along = -1 <= combined[3] <= 1
            team, spacing = choose_team(self._driver, count, terms, is_along)
            is_idle = less(count * team, self._driver.processors * self._driver.threads)
            span = team * select(is_idle * less(2 * team * _SHORT_RUN, terms), _SHORT_RUN, _RUN)
            parts = maximum(1, -(-terms // span))
            partial = tape.allocate(out.buffer.dtype, (parts, *out.shape)).view()
            target = out if parts == 1 else partial.along(0, 0)
            tape.call(
                self._driver.load("math.reductions.fold", **self._options),
                count * parts * team,
                count=count,
                x=x,
                out=target,
                kept=walk(out.shape, x.strides[:rank], target.strides),
                combined=combined,
                terms=terms,
                span=span,
                parts=parts,
                team=team,
                spacing=spacing,
                identity=self._identity,
                divisor=divisor if self._averages and parts == 1 else 1,
            )
            if parts == 1:
                return
            x = partial.transposed([*range(1, rank + 1), 0])
