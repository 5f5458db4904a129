"""Measurements that have not reached their registry yet."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

Record = dict[str, Any]


class Journal:
    """A file with a JSON object on each line. Any number of processes may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, record: Record) -> None:
        with self._locked() as file:
            # The first newline ends a line that a killed process left unfinished.
            file.write(f"\n{json.dumps(record)}\n".encode())

    def read(self) -> list[Record]:
        with self._locked() as file:
            return self._parse(file)

    @contextlib.contextmanager
    def drain(self) -> Iterator[list[Record]]:
        """Keeps others out during the block, and removes the journal if it succeeds."""
        with self._locked() as file:
            yield self._parse(file)
            self.path.unlink()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[IO[bytes]]:
        while True:
            with self.path.open("a+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if os.fstat(file.fileno()).st_nlink > 0:  # Or it was drained while this waited.
                    yield file
                    return

    @staticmethod
    def _parse(file: IO[bytes]) -> list[Record]:
        file.seek(0)
        records = []
        for line in file:
            with contextlib.suppress(ValueError):
                records.append(json.loads(line))
        return records
