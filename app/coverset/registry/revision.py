"""Tells the processes of one machine, without a query, that the registry is changing."""

import mmap
import os
from pathlib import Path

_SIZE = 8


class SharedRevision:
    """The newest revision that any writer here has begun to commit, in shared memory."""

    def __init__(self, file: Path | None) -> None:
        if file is None:
            memory = mmap.mmap(-1, _SIZE)
        else:
            descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                if os.fstat(descriptor).st_size < _SIZE:
                    # Really written: touching a sparse page on a full disk kills the process.
                    os.pwrite(descriptor, bytes(_SIZE), 0)
                memory = mmap.mmap(descriptor, _SIZE)
            finally:
                os.close(descriptor)
        self._cell = memoryview(memory).cast("q")

    @property
    def revision(self) -> int:
        return self._cell[0]

    def announce(self, revision: int) -> None:
        self._cell[0] = revision
