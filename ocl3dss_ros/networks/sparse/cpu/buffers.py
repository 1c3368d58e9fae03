"""Memory for activations, reused because page faults cost a narrow layer more than its sums."""

import math
import threading
import weakref
from collections import deque

import numpy as np
import torch
from torch import Tensor

_MIN_POOLED_BYTES = 128 << 10  # The system's allocator already reuses anything smaller.
_ALIGNMENT = 64


class Pool:
    """Reusable memory: `floor` bytes, or a quarter more than was ever in use, up to `ceiling`."""

    def __init__(self, floor: int, ceiling: int) -> None:
        self.held = 0
        self._limit = floor
        self._ceiling = ceiling
        self._idle: list[np.ndarray] = []  # Oldest first.
        # Filled without the lock: the garbage collector may run in a thread that holds it.
        self._returned: deque[np.ndarray] = deque()
        self._lock = threading.Lock()

    def empty(self, *shape: int) -> Tensor:
        """A float32 tensor whose memory comes back here when its last view is gone."""
        size = 4 * math.prod(shape)
        with self._lock:
            block = self._take(size) if size >= _MIN_POOLED_BYTES else None
        if block is None:
            return torch.empty(shape, dtype=torch.float32)
        array: np.ndarray = np.ndarray(shape, np.float32, block)
        weakref.finalize(array, self._returned.append, block)
        return torch.from_numpy(array)

    def _take(self, size: int) -> np.ndarray | None:
        while self._returned:
            self._idle.append(self._returned.popleft())
        # The newest is the likeliest to be in cache still.
        for i in reversed(range(len(self._idle))):
            if size <= len(self._idle[i]) <= size * 4 // 3:
                return self._idle.pop(i)
        size += size // 8  # So that a slightly larger scan can use it too.
        in_use = self.held - sum(map(len, self._idle)) + size
        self._limit = min(self._ceiling, max(self._limit, in_use * 5 // 4))
        while self._idle and self.held + size > self._limit:
            self.held -= len(self._idle.pop(0))
        if self.held + size > self._limit:
            return None
        block = np.empty(size + _ALIGNMENT, np.uint8)
        self.held += size
        return block[-block.ctypes.data % _ALIGNMENT :][:size]


empty = Pool(floor=256 << 20, ceiling=2 << 30).empty
