"""Reading the machine code (SASS) that a GPU would run."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections import Counter
from typing import NamedTuple

from graphops.cuda.compiler.kernel import machine_code


class Instruction(NamedTuple):
    opcode: str  # such as "LDS.128"
    operands: str
    labels: tuple[str, ...]

    @property
    def name(self):
        return self.opcode.partition(".")[0]


def registers_of(cubin):
    """Read the attribute EIATTR_REGCOUNT: its format, its code, its length, a symbol's number, and the count."""
    assert cubin.startswith(b"\x7fELF")
    return max(ord(count) for count in re.findall(rb"\x04\x2f\x08\0..\0\0(.)\0\0\0", cubin, re.DOTALL))


def listing(design, architecture="sm_90"):
    folders = os.pathsep.join([f"{sysconfig.get_path('platlib')}/nvidia/cu13/bin", os.environ["PATH"]])
    with tempfile.NamedTemporaryFile() as cubin:
        cubin.write(machine_code(design, architecture)[1])
        cubin.flush()
        command = [shutil.which("nvdisasm", path=folders) or "nvdisasm", "--print-code", cubin.name]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def instructions(design, architecture="sm_90"):
    lines = re.findall(r"((?:\S+:\n)*) +/\*[0-9a-f]+\*/ +(?:@\S+ +)?([A-Z][\w.]*)(.*);", listing(design, architecture))
    return [Instruction(opcode, rest.strip(), tuple(labels.replace(":", "").split())) for labels, opcode, rest in lines]


def loops(code):
    """Return the instructions from the target of each backward branch to that branch."""
    places = {label: place for place, instruction in enumerate(code) for label in instruction.labels}
    jumps = ((end, re.search(r"`\((\S+)\)", each.operands)) for end, each in enumerate(code) if each.name == "BRA")
    return [code[places[target[1]] : end + 1] for end, target in jumps if target and places[target[1]] < end]


def inner_loop(code, name="FFMA"):
    """Return the shortest loop with a third of a kernel's instructions of some name, or else the one with the most.

    A product has its loop twice, for aligned factors and for others.
    """
    enough = -(-mix(code)[name] // 3)
    return max(loops(code), key=lambda loop: (min(mix(loop)[name], enough), -len(loop)))


def mix(code):
    return Counter(instruction.name for instruction in code)


def share(code, name="FFMA"):
    return mix(code)[name] / len(code)


def spills(code):
    """Count the loads and stores of local memory, which holds what does not stay in registers."""
    return mix(code)["LDL"] + mix(code)["STL"]
