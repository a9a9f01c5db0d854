"""The layout of what every device's tape starts with, which the Python side and the walker share.

A tape is an array of 64-bit words that holds no size and no address. Each is instead the number of a *slot*. A tape's
slots are a second array, of which each workspace has a copy. A pointer is two slots, a base and a byte offset.

A tape starts with a header, which says how to fill the slots for a call. The walker puts the sizes of the inputs in
their slots. If one has changed, it runs the *size program*, which checks the guards and computes all other sizes.
"""

from ops_registry.core.sizes import operators

# The first slots: 0; the addresses of the slots, of the arena and of the word that cancels the call; the addresses of
# the tape and of the slots of the segment's next variant; and whether the other slots follow from the inputs' sizes.
ZERO, SELF, ARENA, CANCEL, TAPE, NEXT, IS_CURRENT, FIRST_FREE = range(8)

# The header: the slot of the arena's bytes, whether it overwrites any input, and the position of each later part
ARENA_BYTES, OVERWRITES, RESULTS, SIZE_PROGRAM, STEPS, INPUTS = range(6)

# An input. From FIRST_SLOT on are its address, its sizes, and then ELEMENTS numbers of ITEMSIZE bytes each.
# If that is 0, they are instead ELEMENTS bytes, which it must equal. An input that IS_OVERWRITTEN must own its memory.
FIRST_SLOT, RANK, ELEMENTS, ITEMSIZE, IS_OVERWRITTEN, INPUT_WORDS = range(6)

# A result: the slots of its address and of its bytes, the input whose memory it takes and the one that it borrows,
# each -1 if none, and its rank. The slots of its sizes follow.
RESULT_ADDRESS, RESULT_BYTES, TAKEN_INPUT, BORROWED_INPUT, RESULT_RANK, RESULT_SIZES = range(6)

# An instruction of the size program
OPERATOR, TARGET, LEFT, RIGHT, INSTRUCTION_WORDS = range(5)

STORE = operators.GUARDS.stop
"""One more operator. It puts the slot LEFT in a table: in RIGHT bytes, from the byte TARGET of the slots on."""

REMOTE = -1 << 62
"""This is added to an address in a device's own memory. So it is negative, and the walker knows not to follow it."""

# On such a device the walker launches nothing, but fills a *command queue*, which Python flushes. Commands grow upward
# to NEXT_COMMAND, and the data that they need from the host downward to DATA. That is uploaded to its address plus
# TO_DEVICE. Nothing may be added once the queue IS_CLOSED. If it has too little room, ROOM_WANTED says how much.
NEXT_COMMAND, DATA, TO_DEVICE, IS_CLOSED, ROOM_WANTED, QUEUE_WORDS = range(6)
DATA_ALIGNMENT = 16

# A command starts with the number of a tape. The address of a copy of its slots follows, and then its arguments.
# If that number is COPY, a target, a source and a number of bytes follow.
COMMAND, COMMAND_SLOTS, COMMAND_ARGUMENTS = range(3)
COPY, COPY_WORDS = 0, 4

# The operands of the one step of such a device's tape: its NUMBER, or 0 if it launches nothing; how many of its slots
# are copied, and how many of the first are BLANKED in the copy, so that a new address in one is nothing to upload;
# whether it CLOSES the queue; and the lengths of the three lists that follow.
# - For each input that a launch reads: the slots of its address and of its bytes.
# - For each result that the size program computes: its position among the RUN's operands, and its byte in the slots.
# - The slots of the launches' arguments.
NUMBER, COPIED_SLOTS, BLANKED, CLOSES, READ_WORDS, KNOWN_WORDS, ARGUMENT_WORDS, LISTS = range(8)
