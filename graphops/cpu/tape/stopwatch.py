"""The profiler's timer, which tapes, programs and Python can all switch from one node to another.

Each node has an *account*, and at any moment exactly one account is being charged the time that passes.
"""

import ctypes

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.device import Cpu
from graphops.cpu.tape.writer import TapeWriter
from graphops.steps.buffers import constant_buffer
from graphops.steps.ir import Host, Instruction
from graphops.steps.memory import address_of

# The words of an account
NANOSECONDS, CALLS, SWITCHES, FLOPS, BYTES, ACCOUNT_WORDS = range(6)

# The words of a stopwatch. An entry of its log is an account's address, the calls counted, and the time.
RUNNING, SINCE, LOGGED, CAPACITY, LOG = range(5)
ENTRY_WORDS = 3

_LOG_ENTRIES = 500_000

_Words = ctypes.POINTER(ctypes.c_int64)
_Kernel = ctypes.PYFUNCTYPE(ctypes.c_int64, _Words, _Words, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_ARGUMENTS = (ctypes.c_int64 * 6)(*range(6))  # Each word of the kernel's arguments has a slot of its own.


class Account:
    """What has been charged to one node, in memory that native code updates."""

    def __init__(self) -> None:
        self.words = np.zeros(ACCOUNT_WORDS, np.int64)
        self.address = address_of(self.words)

    def __getitem__(self, word: int) -> int:
        return int(self.words[word])


class Stopwatch:
    """Charges elapsed time to accounts. `idle` is charged when no other is.

    It serves one thread at a time, and must outlive the steps that hold its address.
    """

    def __init__(self, device: Cpu) -> None:
        self._kernel = load_kernel(device.target, "tape.clock.switch")
        self._switch = _Kernel(self._kernel.address)
        self._words = np.zeros(LOG + ENTRY_WORDS * _LOG_ENTRIES, np.int64)
        self._slots = (ctypes.c_int64 * len(_ARGUMENTS))(address_of(self._words))
        self._accounts: dict[int, Account] = {}
        self.idle = self.new_account()
        self._words[[RUNNING, CAPACITY]] = self.idle.address, _LOG_ENTRIES

    def new_account(self) -> Account:
        account = Account()
        self._accounts[account.address] = account
        return account

    def switch(self, account: Account, calls: int = 0, flops: int = 0, nbytes: int = 0) -> None:
        """Charge `account` from now on, and add to its calls. The `flops` and `nbytes` go to the account before it."""
        self._slots[2:] = [account.address, calls, flops, nbytes]
        self._switch(_ARGUMENTS, self._slots, 0, 1, 0)

    def write_switch(self, tape: TapeWriter, account: Account, calls: int, flops: int, nbytes: int) -> None:
        """Add a step to a tape that does what `switch` does. The amounts may be traced sizes."""
        watch = constant_buffer(self._words)
        tape.call(self._kernel, 1, watch=watch, account=account.address, calls=calls, flops=flops, nbytes=nbytes)

    def instruction(self, account: Account, is_call: bool = False) -> Instruction:
        """Return a step of a program that does what `switch` does."""
        settings = address_of(self._words), account.address + is_call
        return Instruction("clock.switch_in_program", [], Host(None, [], []), settings)

    def clear_accounts(self) -> None:
        for account in self._accounts.values():
            account.words[:] = 0

    def clear_log(self) -> None:
        self._words[LOGGED] = 0

    def log(self) -> list[tuple[Account, int, float]]:
        """Return the first `_LOG_ENTRIES` switches: to which account, with how many calls, and after what seconds."""
        entries = self._words[LOG:].reshape(-1, ENTRY_WORDS)[: self._words[LOGGED]].tolist()
        return [(self._accounts[address], calls, (time - entries[0][2]) / 1e9) for address, calls, time in entries]
