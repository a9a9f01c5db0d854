"""The devices, by name."""

import re

from graphops.cpu.device import Cpu
from graphops.steps.device import Device
from ops_registry import InvalidArgumentError
from ops_registry.core import Array


def open_device(name: str, host: Cpu) -> Device:
    if name == "cpu":
        return host
    if not (gpu := re.fullmatch(r"cuda(?::([0-9]{1,4}))?", str(name))):
        raise InvalidArgumentError(f"device must be 'cpu', 'cuda' or one such as 'cuda:1', not {name!r}")
    from graphops.cuda.device import Gpu

    return Gpu(int(gpu[1] or 0), host)


def copy_on(name: str, array: object) -> Array:
    """Return a new array on a device, with the elements of one that is there or on the host."""
    device = open_device(name, Cpu(1))
    return device.deliver([device.accept(array, None).copy()], keep_on_device=True)[0]
