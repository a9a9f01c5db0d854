"""The layouts of a tape, a frame and the thread pool, which the Python side and the native side share.

A tape is an array of 64-bit words: steps, then END. A step is a header and the arguments of its
kernel. An argument takes one word, and a pointer two: the number of a base, and a byte offset.
So a tape holds no address of any call's memory, and all calls can share it.

A frame is the first words of a call's arena: where the call has got to, and then its bases.
A fork is a step whose branches threads walk in parallel (fork-join). Each branch has a frame too,
which borrows those bases.
"""

from graphops.steps import arena

ABSOLUTE, ARENA, ARRAYS = arena.ABSOLUTE, arena.ARENA, arena.ARRAYS

# A step's header
KERNEL, LENGTH, UNITS, COST, ARGUMENTS = range(5)

# What may stand in place of a kernel's address
END, JUMP = range(2)

# The rest of a JUMP, which moves by DISTANCE words if the byte that FLAG points to is nonzero just when WHEN is
DISTANCE, FLAG, WHEN = UNITS, ARGUMENTS, ARGUMENTS + 2

# A frame. Its bases start out with the ids of UNRESOLVED arrays, where the walker puts their addresses.
# Another thread may set the word CANCEL, and a kernel that watches it then gives up.
STEP, UNITS_DONE, STATUS, CULPRIT, CANCEL, UNRESOLVED, BASES_ADDRESS, BASES = range(8)
BRANCH_FRAME_WORDS = 16  # Two cache lines apart, threads do not disturb each other.

# What a kernel or the walker returns, from best to worst
DONE, PAUSED, FAULT, CANCELLED, CRASHED = range(5)

SLICE_COST = 4_000_000
"""The work after which the walker pauses, so that Python sees Ctrl-C; a cost of 1 is about 1 ns."""

LONG_UNIT_COST = 2 * SLICE_COST
"""The walker cannot pause within a unit. A tape with one that costs this much is walked on another thread instead."""

CALL_COST = 40
"""What any step is charged besides its units, or a loop of tiny steps would go far too long without a pause."""

# The pool is MAX_JOBS jobs, and then a record for each worker.
MAX_JOBS, JOB_WORDS, WORKER_WORDS = 4, 32, 48
WORKERS = MAX_JOBS * JOB_WORDS

# A job: a kernel call in pieces. TICKETS has three fields, from the top: the number of workers that may help, the
# first unclaimed piece, and the last plus one. The words that threads write lie on other cache lines than those that
# they poll.
TICKETS, PIECES, JOB_KERNEL, JOB_ARGUMENTS, JOB_BASES, JOB_START, JOB_UNITS = range(7)
UNFINISHED, JOB_STATUS, TAKEN = 16, 17, 24

# A worker: its state, such as asleep, and a pthread mutex and condition on which it sleeps
MOOD, MUTEX, CONDITION = 0, 16, 32
AWAKE, ASLEEP, DISMISSED = range(3)

SYMBOL = "entry"
"""The one function that a kernel's object code exports."""
