"""Collects kernels and timings, fits their models and publishes a registry."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from typing import Literal

from planreg import _core
from planreg._core import Problem
from planreg._errors import InvalidArgumentError
from planreg._lookup import (
    Device,
    FilePath,
    Ranges,
    Registry,
    Value,
    as_problem,
    choice,
    plain_values,
)

Failure = Literal["cannot_run", "wrong_result", "out_of_bounds", "crash", "hang"]
_REJECTIONS = ["wrong_result", "out_of_bounds", "crash", "hang"]
_FIRST_REJECTION = 2  # planreg::Failure::kWrongResult


@dataclass(frozen=True)
class Result:
    """What became of a kernel on a problem: a time, or a failure and its message."""

    time_ns: float = 0
    programs: int = 0
    failure: Failure | None = None
    message: str = ""


@dataclass(frozen=True)
class StoredKernel:
    name: str
    parameters: dict[str, Value]
    results: dict[Problem, Result]


@dataclass(frozen=True)
class FitSummary:
    """A bucket's model. The shares are of the best speed, on problems that a fit did not see.

    They are None where there are too few problems to tell.
    """

    device: str
    operation: str
    bucket: str
    problems: int
    kernels: int
    kept: list[str]
    pick_share: float | None
    worst_pick_share: float | None

    def __str__(self) -> str:
        name = self.bucket.replace(") forward 32-bit", ")")  # A problem's default traits.
        quality = "too few to judge picks on others"
        if self.pick_share is not None and self.worst_pick_share is not None:
            quality = (
                f"held-out picks reach {self.pick_share:.1%} of the best"
                f" (worst {self.worst_pick_share:.1%})"
            )
        return (
            f"{name}: keeps {len(self.kept)} of {self.kernels} configurations;"
            f" timed on {self.problems} problem{'' if self.problems == 1 else 's'}; {quality}"
        )


class Writer:
    """Starts empty or, given a path, from what that file holds.

    With a path, other writers of the file wait until this one publishes or closes. A `with` block
    publishes there unless it ends in an exception. A call that fails changes nothing.
    """

    def __init__(self, path: FilePath | None = None) -> None:
        self._path = path
        self._open: _core.Writer | None = _core.Writer.start(path)
        self._lock = threading.Lock()  # Fits release the GIL.

    def add_device(self, device: Device | str) -> None:
        """The other calls refer to it by name."""
        with self._lock:
            self._core.add_device(astuple(Device(device) if isinstance(device, str) else device))

    def add_kernel(
        self,
        device: str,
        name: str,
        parameters: Mapping[str, Value] | None = None,
        *,
        payload: bytes = b"",
        reqs: Iterable[str] = (),
        workspace_bytes: int | str = 0,
        deterministic: bool = True,
        any_traits: bool = False,
    ) -> None:
        """Declares a kernel. `reqs` and `workspace_bytes` are expressions."""
        with self._lock:
            self._core.add_kernel(
                device,
                name,
                list(plain_values(parameters or {}).items()),
                payload,
                [reqs] if isinstance(reqs, str) else list(reqs),
                str(workspace_bytes),
                deterministic,
                any_traits,
            )

    def add_timing(
        self,
        device: str,
        kernel: str,
        problem: Problem | str,
        time_ns: float,
        *,
        programs: int = 0,
        spread: float = 0,
        is_exact: bool = True,
    ) -> None:
        """Of two timings of one pair, the lower is kept. `programs` is the size of the grid."""
        with self._lock:
            self._core.add_timing(
                device, kernel, as_problem(problem), time_ns, programs, spread, is_exact
            )

    def add_failure(
        self, device: str, kernel: str, problem: Problem | str, failure: Failure, message: str = ""
    ) -> None:
        """A kernel that cannot run is ruled out on similar problems, and any other on all."""
        position = choice("failure", failure, ["cannot_run", *_REJECTIONS])
        kind = _FIRST_REJECTION + position - 1 if position else None
        with self._lock:
            self._core.add_failure(device, kernel, as_problem(problem), kind, message)

    def pin(
        self, device: str, kernel: str | None, problem: Problem | str, ranges: Ranges | None = None
    ) -> None:
        """Makes a kernel the pick for a problem, or inside ranges of its keys. None unpins."""
        with self._lock:
            self._core.pin(device, kernel or "", as_problem(problem), list((ranges or {}).items()))

    def set_note(self, device: str, operation: str, text: str) -> None:
        with self._lock:
            self._core.set_note(device, operation, text)

    def note(self, device: str, operation: str) -> str:
        with self._lock:
            return self._core.note(device, operation)

    def results(self, device: str, operation: str) -> list[StoredKernel]:
        """All that is stored on an operation's kernels. Any rejection reads as a wrong result."""
        with self._lock:
            kernels = self._core.results(device, operation)

        def result(time_ns: float, programs: int, message: str, rejects: bool) -> Result:
            if time_ns:
                return Result(time_ns, programs)
            return Result(failure="wrong_result" if rejects else "cannot_run", message=message)

        return [
            StoredKernel(name, parameters, {problem: result(*rest) for problem, *rest in results})
            for name, parameters, results in kernels
        ]

    def remove_operation(self, device: str, operation: str) -> None:
        with self._lock:
            self._core.remove_operation(device, operation)

    def update(self, newer: Writer, *, replace: bool = False) -> None:
        """Takes in all that `newer` holds. With `replace`, its results replace older ones."""
        first, second = sorted([self, newer], key=id)
        if first is not second:
            with first._lock, second._lock:
                self._core.update(newer._core, replace)

    def fit(
        self,
        *,
        pruning: Literal["as_before", "off", "on", "fewest"] = "as_before",
        max_kernels: int | None = None,
        with_residual: bool = True,
    ) -> list[FitSummary]:
        """Fits the buckets whose timings have changed, and describes all buckets."""
        if max_kernels is not None and max_kernels < 1:
            raise InvalidArgumentError(f"max_kernels is {max_kernels}, and must be at least 1")
        mode = choice("pruning", pruning, ["as_before", "off", "on", "fewest"])
        with self._lock:
            self._core.fit(mode, max_kernels or 0, with_residual)
            return [FitSummary(*fields) for fields in self._core.summarize()]

    def to_registry(self) -> Registry:
        """Fits what needs it, and gives a registry without writing a file."""
        with self._lock:
            return Registry(self._core.to_registry())

    def publish(self, path: FilePath | None = None) -> None:
        """Fits what needs it, and replaces the file in one step."""
        path = self._path if path is None else path
        if path is None:
            raise InvalidArgumentError("this writer was made without a path, so publish needs one")
        with self._lock:
            self._core.publish(path)

    def close(self) -> None:
        """Drops what was not published, and lets other writers in."""
        with self._lock:
            self._open = None

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None and self._path is not None and self._open is not None:
                self.publish()
        finally:
            self.close()

    @property
    def _core(self) -> _core.Writer:
        if self._open is None:
            raise InvalidArgumentError("the writer is closed")
        return self._open

    def __repr__(self) -> str:
        place = "in memory" if self._path is None else repr(str(self._path))
        return f"<Writer {place}{'' if self._open else ', closed'}>"
