"""Run mutated models, checkpoints and feeds through graphops, and report each fault.

A case must give a result or a GraphOpsError. Any other exception is a fault, and so are a crash, a hang, a
stray read or write, and an allocation that was not checked first. A case follows from the seed and its number.
"""

import argparse
import faulthandler
import multiprocessing
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from random import Random

from fuzz import seeds
from fuzz.targets import SHARES
from graphops import GraphOpsError

MEMORY_BYTES = 2 << 30
HANG_SECONDS = 10  # of the process's own CPU time, which a busy machine does not stretch
OUTCOMES = ("ran", "refused", "faults")


def draw(seed, number):
    """Return a case's target, and the generator that decides the rest."""
    random = Random(f"{seed}/{number}")
    return random.choices(list(SHARES), list(SHARES.values()))[0], random


def outcome_of(seed, number, folder):
    target, random = draw(seed, number)
    try:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):  # Some ops print.
            target(random, folder)
    except Exception as error:
        if isinstance(error, GraphOpsError) and not _ran_out_of_memory(error):
            return "refused"
        print(f"case {number} ({target.__name__}):\n{''.join(traceback.format_exception(error))}", flush=True)
        return "faults"
    return "ran"


def _ran_out_of_memory(error):
    """Without our cap, the allocation might have succeeded, and the process have been killed."""
    return error is not None and (isinstance(error, MemoryError) or _ran_out_of_memory(error.__context__))


def work(seed, numbers, folder, report):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    warnings.simplefilter("error", RuntimeWarning)
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    for number in numbers:
        shutil.rmtree(folder)
        folder.mkdir()
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        report.send(outcome_of(seed, number, folder))


def outcomes(seed, numbers, folder):
    """Yield each case's outcome. They run in a child, and after one that kills it, in a new child."""
    while numbers:
        receiver, sender = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(target=work, args=(seed, numbers, folder, sender))
        child.start()
        sender.close()
        try:
            while numbers:
                yield receiver.recv()
                numbers = numbers[1:]
        except EOFError:
            child.join()
            cause = "hung" if child.exitcode == -signal.SIGPROF else f"crashed with status {child.exitcode}"
            print(f"case {numbers[0]} {cause}\n", flush=True)
            numbers = numbers[1:]
            yield "faults"
        child.join()


def main():
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the number of the first one")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    numbers, counts = range(options.first, options.first + options.cases), Counter()
    seeds.op_classes()  # Each child then starts with them.
    with tempfile.TemporaryDirectory() as folder:
        for outcome, number in zip(outcomes(options.seed, numbers, Path(folder)), numbers, strict=True):
            counts[draw(options.seed, number)[0].__name__, outcome] += 1
            counts["all", outcome] += 1
    print(f"{'':14}", *(f"{outcome:>8}" for outcome in OUTCOMES))
    for name in [*(target.__name__ for target in SHARES), "all"]:
        print(f"{name:14}", *(f"{counts[name, outcome]:8}" for outcome in OUTCOMES))
    return int(counts["all", "faults"] > 0)


if __name__ == "__main__":
    sys.exit(main())
