"""The profiler's timer, which both native tapes and Python can switch from one node to another.

Each node has an *account*, and at any moment exactly one account is being charged the time that passes.
"""

import ctypes

import numpy as np

from graphops.cpu.compiler.loader import load_kernel

ABSOLUTE = 0
from graphops.cpu.device import Cpu
from graphops.cpu.tape.writer import TapeWriter
from graphops.steps.buffers import constant_buffer as lasting_buffer
from graphops.steps.memory import address_of

# The words of an account
NANOSECONDS, CALLS, SWITCHES, ACCOUNT_WORDS = range(4)

# The words of a stopwatch. An entry of its log is an account's address, the calls counted, and the time.
RUNNING, SINCE, LOGGED, CAPACITY, LOG = range(5)
ENTRY_WORDS = 3

_LOG_ENTRIES = 500_000
_TRIALS, _SWITCHES_PER_TRIAL = 9, 100

_Words = ctypes.POINTER(ctypes.c_int64)
_Kernel = ctypes.PYFUNCTYPE(ctypes.c_int64, _Words, _Words, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Account:
    """The nanoseconds, calls and switches that have been charged to one node, in memory that native code updates."""

    def __init__(self) -> None:
        self.words = np.zeros(ACCOUNT_WORDS, np.int64)
        self.address = address_of(self.words)

    @property
    def calls(self) -> int:
        return int(self.words[CALLS])


class Stopwatch:
    """Charges elapsed time to accounts. `idle` is charged when no other is.

    It serves one call at a time, and must outlive the tapes that hold its address.
    """

    def __init__(self, device: Cpu) -> None:
        self._kernel = load_kernel(device.target, "tape.clock.switch")
        self._switch = _Kernel(self._kernel.address)
        self._words = np.zeros(LOG + ENTRY_WORDS * _LOG_ENTRIES, np.int64)
        self._arguments = (ctypes.c_int64 * 4)(ABSOLUTE, address_of(self._words))
        self._bases = (ctypes.c_int64 * (ABSOLUTE + 1))()
        self._accounts: dict[int, Account] = {}
        self.idle = self.new_account()
        self._words[[RUNNING, CAPACITY]] = self.idle.address, _LOG_ENTRIES
        self._switch_cost = self._measure_switch(device)

    def new_account(self) -> Account:
        account = Account()
        self._accounts[account.address] = account
        return account

    def switch(self, account: Account, calls: int = 0) -> None:
        """Charge `account` from now on, and add to its calls."""
        self._arguments[2], self._arguments[3] = account.address, calls
        self._switch(self._arguments, self._bases, 0, 1, 0)

    def write_switch(self, tape: TapeWriter, account: Account, calls: int = 0) -> None:
        """Add a step that does what `switch` does."""
        watch = lasting_buffer(self._words)
        tape.call(self._kernel, 1, watch=watch, account=account.address, calls=calls)

    def seconds(self, account: Account) -> float:
        """Return what has been charged to an account, less the stopwatch's own time."""
        return max(0.0, float(account.words[NANOSECONDS] - account.words[SWITCHES] * self._switch_cost) / 1e9)

    def clear_accounts(self) -> None:
        for account in self._accounts.values():
            account.words[:] = 0

    def clear_log(self) -> None:
        self._words[LOGGED] = 0

    def log(self) -> list[tuple[Account, int, float]]:
        """Return the first `_LOG_ENTRIES` switches: to which account, with how many calls, and after what seconds."""
        entries = self._words[LOG:].reshape(-1, ENTRY_WORDS)[: self._words[LOGGED]].tolist()
        return [(self._accounts[address], calls, (time - entries[0][2]) / 1e9) for address, calls, time in entries]

    def _measure_switch(self, device: Cpu) -> float:
        """Return the nanoseconds that a switch on a tape adds to an account."""
        writer, account = TapeWriter(device.engine), self.new_account()
        for _ in range(_SWITCHES_PER_TRIAL):
            self.write_switch(writer, account)
        self.write_switch(writer, self.idle)
        tape, trials = writer.finish([]), []
        for _ in range(_TRIALS):
            self.clear_accounts()
            self.clear_log()
            tape.run([], device.arenas)
            trials.append(int(account.words[NANOSECONDS]))
        return min(trials) / _SWITCHES_PER_TRIAL
