"""The main loop of a compiler process, which `workers.py` starts."""

import gc
import json
import os
import sys
from base64 import b64encode
from contextlib import suppress


def serve() -> None:
    """Answer each request on standard input. After an error the parent compiles that kernel, and so sees it."""
    gc.disable()  # Nearly all that the compiler allocates stays in use.
    from graphops.cpu.compiler.object_code import compile_entry
    from graphops.cpu.target import Target

    for line in sys.stdin.buffer:
        key, target, name, options = json.loads(line)
        entry = b""
        with suppress(Exception):
            entry = compile_entry(Target(*target), name, options)
        print(key, b64encode(entry).decode(), flush=True)
        gc.collect(0)
    os._exit(0)  # There is nothing to save, and freeing every object is slow.
