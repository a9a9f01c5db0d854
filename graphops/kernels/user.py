"""The error that blames a user's kernel itself."""

from ops_registry import InvalidArgumentError


class BrokenKernel(InvalidArgumentError):
    """A kernel does not compile, or only a forced bounds check stopped it. Neither is a refusal of its inputs."""
