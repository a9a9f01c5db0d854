"""The errors that graphops raises, named after TensorFlow's status codes."""

import difflib
from collections.abc import Iterable

_FEW = 8  # names, which a message can list in full


class GraphOpsError(Exception):
    """The base of every error that graphops raises on purpose."""


class InvalidArgumentError(GraphOpsError, ValueError):
    """A shape, dtype or value is wrong, at build time or at run time."""


class UnimplementedError(GraphOpsError, NotImplementedError):
    """The request may be valid in TensorFlow, but graphops cannot serve it."""


class NotFoundError(GraphOpsError, KeyError):
    """A name or a file does not exist."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would quote the message.


class DataLossError(GraphOpsError):
    """A file is damaged, or is not what it was given as."""


class ResourceExhaustedError(GraphOpsError):
    """A run needs more memory than there is."""


class FailedPreconditionError(GraphOpsError):
    """Something has to be done first, such as giving a variable its value."""


class DeadlineExceededError(GraphOpsError):
    """A run took longer than its timeout."""


def not_found(what: str, name: str, known: Iterable[str]) -> NotFoundError:
    """Return the error for a missing name, with the nearest of the known ones.

    >>> print(not_found("node", "lsmt", ["lstm", "head"]))
    there is no node named 'lsmt'; did you mean 'lstm'?
    """
    names, hint = list(known), ""
    if near := difflib.get_close_matches(name, names):
        hint = f"; did you mean {' or '.join(map(repr, near))}?"
    elif 0 < len(names) <= _FEW:
        hint = f"; there is only {', '.join(map(repr, names))}"
    return NotFoundError(f"there is no {what} named {name!r}{hint}")
