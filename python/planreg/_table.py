"""What both tuners share: a table of results, a budget and a line of progress."""

from __future__ import annotations

import math
import re
import shutil
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from planreg._core import Problem
from planreg._errors import InvalidArgumentError
from planreg._lookup import Device, Selector, Value
from planreg._writer import FitSummary, Result, Writer

Row = dict[str, Result]  # By the configuration's name.


def configuration_name(parameters: Mapping[str, object]) -> str:
    return ",".join(f"{name}={parameters[name]}" for name in sorted(parameters)) or "default"


def add_result(row: Row, name: str, result: Result) -> None:
    """Of two results, a rejection holds, and then the lower time."""

    def order(one: Result) -> tuple[bool, float]:
        return one.failure in (None, "cannot_run"), one.time_ns or math.inf

    row[name] = min(row.get(name, result), result, key=order)


def best_time_ns(row: Row) -> float:
    return min((result.time_ns for result in row.values() if not result.failure), default=math.inf)


def check_cap(max_configs: int | None) -> None:
    if max_configs is not None and (not isinstance(max_configs, int) or max_configs < 1):
        raise InvalidArgumentError(f"max_configs is {max_configs!r}, and must be at least 1")


@dataclass
class Table:
    """The results of one operation on one device."""

    device: Device
    configurations: dict[str, dict[str, Value]] = field(default_factory=dict)
    rows: dict[Problem, Row] = field(default_factory=dict)

    @classmethod
    def stored_in(cls, writer: Writer, device: Device, operation: str) -> Table:
        table = cls(device)
        for kernel in writer.results(device.name, operation):
            table.configurations[kernel.name] = kernel.parameters
            for problem, result in kernel.results.items():
                table.rows.setdefault(problem, {})[kernel.name] = result
        return table

    def selector(self) -> Selector:
        """A selector over a quick fit, with nothing pruned."""
        writer = self.to_writer()
        writer.fit(with_residual=False)
        return Selector(writer.to_registry())

    def store(self, file: Writer, keeps_fewest: bool, max_configs: int | None) -> list[FitSummary]:
        """Fits it by itself, so that the file's other operations stay as they are."""
        writer = self.to_writer()
        is_pruned = keeps_fewest or max_configs is not None
        summaries = writer.fit(pruning="fewest" if is_pruned else "off", max_kernels=max_configs)
        file.update(writer, replace=True)
        return summaries

    def to_writer(self) -> Writer:
        writer = Writer()
        writer.add_device(self.device)
        device = self.device.name
        for name, parameters in self.configurations.items():
            writer.add_kernel(device, name, parameters)
        for problem, row in self.rows.items():
            for name, result in row.items():
                if result.failure:
                    writer.add_failure(device, name, problem, result.failure, result.message)
                else:
                    writer.add_timing(
                        device, name, problem, result.time_ns, programs=result.programs
                    )
        return writer


def budget_seconds(budget: str | float | None) -> float:
    """Reads seconds, or text such as "90s", "2m" or "1.5h". None is no limit."""
    if budget is None:
        return math.inf
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(ms|s|m|min|h|)\s*", str(budget))
    units = {"ms": 1e-3, "s": 1, "": 1, "m": 60, "min": 60, "h": 3600}
    seconds = float(found[1]) * units[found[2]] if found else 0
    if isinstance(budget, int | float):
        seconds = budget
    if not seconds > 0:
        raise InvalidArgumentError(
            f"the budget is {budget!r}, and must be a positive time such as 90s, 2m or 1h"
        )
    return seconds


def describe_error(error: BaseException) -> str:
    """Its type and the end of its text, which is where compilers put the cause."""
    text = " ".join(str(error).split())[-300:]
    return f"{type(error).__name__}: {text}".encode(errors="replace").decode()


def say(text: str) -> None:
    """Prints a line to stderr, over any line of progress."""
    start = "\r\033[K" if sys.stderr.isatty() else ""
    print(f"{start}planreg: {text}", file=sys.stderr, flush=True)


class Progress:
    """One line that changes on a terminal, and otherwise a line every few seconds."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._next_line = -math.inf

    def show(self, text: str) -> None:
        if self._quiet:
            return
        if sys.stderr.isatty():
            line = f"planreg: {text}"[: shutil.get_terminal_size().columns - 1]
            print(f"\r\033[K{line}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + 5
            say(text)
