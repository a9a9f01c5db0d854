"""A least-recently-used cache that is bounded in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from graphops.runtime.state.forking import renew_in_children

Value = TypeVar("Value")


class LruCache(Generic[Value]):
    """Drops the least recently used entries beyond `limit`, but always keeps the newest."""

    def __init__(self, limit: int) -> None:
        self.limit, self.nbytes = limit, 0
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()
        renew_in_children(self)

    def forget_other_threads(self) -> None:
        self._lock, self.nbytes = threading.Lock(), sum(nbytes for _, nbytes in self._entries.values())

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: Hashable) -> Value | None:
        try:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        except KeyError:
            return None

    def put(self, key: Hashable, value: Value, nbytes: int) -> None:
        with self._lock:
            self.nbytes += nbytes - self._entries.pop(key, (value, 0))[1]
            self._entries[key] = value, nbytes
            while self.nbytes > self.limit and len(self) > 1:
                self.nbytes -= self._entries.popitem(last=False)[1][1]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.nbytes = 0
