"""The memory that a session allows for tapes."""

from weakref import ref

from graphops.steps.tape import Tape

_MOST_VARIANTS = 256  # of one segment; the walker tries each in turn


class TapeBudget:
    """Counts the live tapes of a session and of its clones against a `limit` in bytes."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._sizes: dict[ref[Tape], int] = {}

    @property
    def nbytes(self) -> int:
        return sum(list(self._sizes.values()))

    def admit(self, tape: Tape, variants: list[Tape]) -> list[Tape]:
        """Return a segment's variants with a new one last, and without the oldest if there are too many.

        Its first is not counted, since the weight of its plan includes that.
        """
        if variants:  # The callback is no Python code, in which a Ctrl-C would be lost.
            self._sizes[ref(tape, self._sizes.pop)] = tape.nbytes
        kept, excess = variants[1 - _MOST_VARIANTS :], self.nbytes - self.limit
        while kept and excess > 0:
            excess -= kept.pop(0).nbytes
        return [*kept, tape]
