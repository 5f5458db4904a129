"""Tunes any callable."""

from __future__ import annotations

import math
import os
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from planreg._core import Problem
from planreg._errors import DeviceError, InvalidArgumentError, NothingFitsError
from planreg._journal import Journal, Record
from planreg._lookup import FilePath, Value, as_problem, plain_values
from planreg._table import (
    Progress,
    Table,
    add_result,
    best_time_ns,
    budget_seconds,
    check_cap,
    configuration_name,
    describe_error,
    say,
)
from planreg._timers import Timer
from planreg._writer import FitSummary, Result, Writer

Configuration = Mapping[str, Value]

_FULL_PROBLEMS = 4  # Every configuration is timed on this many before the model is asked.
_FATAL_ATTEMPTS = 2  # One death in a configuration may be a kill from outside.


@dataclass(frozen=True)
class Tuning:
    """What `tune` did. The counts leave out what an earlier run had measured."""

    summaries: list[FitSummary]
    timings: int
    failures: int

    def __str__(self) -> str:
        counts = f"{self.timings} new timings, {self.failures} new failures"
        return "\n".join([counts, *map(str, self.summaries)])


def tune(
    path: FilePath,
    configurations: Iterable[Configuration] | Mapping[str, Configuration],
    problems: Iterable[Problem | str],
    run: Callable[[Any, Configuration], Any],
    *,
    timer: Timer,
    budget: str | float | None = None,
    setup: Callable[[Problem], Any] | None = None,
    reference: Callable[[Any], Any] | None = None,
    tolerance: float = 1e-2,
    programs: Callable[[Problem, Configuration], int] | None = None,
    max_configs: int | None = None,
    quiet: bool = False,
) -> Tuning:
    """Times `run(inputs, configuration)`, and adds the results to the registry at `path`.

    `inputs` is `setup(problem)`, or else the problem. If there is a `reference(inputs)`, what `run`
    returns must match it to within `tolerance` of its largest value. A configuration that raises
    is not offered on similar problems, and one that is wrong is never offered. `programs` gives
    the size of the grid, which helps the model. A second call times only what is still missing.
    """
    check_cap(max_configs)
    seconds = budget_seconds(budget)
    if not isinstance(configurations, Mapping):
        configurations = {configuration_name(plain_values(one)): one for one in configurations}
    distinct = list(dict.fromkeys(map(as_problem, problems)))
    operations = {problem.operation for problem in distinct}
    if not configurations or len(operations) != 1:
        raise InvalidArgumentError("tune needs configurations, and problems of one operation")
    trial = _Trial(run, timer, setup or (lambda problem: problem), reference, tolerance, programs)
    search = _Search(Path(path), operations.pop(), configurations, trial, seconds, quiet)
    try:
        search.run(distinct)
    finally:
        summaries = search.publish(max_configs)
    tuning = Tuning(summaries, search.timings, search.failures)
    if not quiet:
        for line in str(tuning).splitlines():
            say(line)
    if not any(summary.kept for summary in summaries):
        results = [result for row in search.table.rows.values() for result in row.values()]
        causes = [result.message for result in results if result.failure]
        raise NothingFitsError(f"no configuration works: {causes[0] if causes else 'none ran'}")
    return tuning


def _mismatch(got: Any, expected: Any, tolerance: float) -> str:
    """Compares numbers, arrays of NumPy, PyTorch or CuPy, or sequences of them."""
    if got is None:
        raise InvalidArgumentError("with a reference, run must return its result")
    if isinstance(expected, tuple | list):
        if len(got) != len(expected):
            return f"it gives {len(got)} results, not {len(expected)}"
        return next(filter(None, map(_mismatch, got, expected, [tolerance] * len(got))), "")
    shape, expected_shape = (tuple(getattr(one, "shape", ())) for one in (got, expected))
    if shape != expected_shape:
        return f"its result has the shape {shape}, not {expected_shape}"
    if not shape:
        error, scale = 0 if got == expected else abs(float(got) - float(expected)), abs(expected)
    else:
        differs = (got != expected) & ((got == got) | (expected == expected))  # NaN matches NaN.
        if not differs.any():
            return ""
        error = abs(got[differs] * 1.0 - expected[differs] * 1.0).max()
        finite = abs(expected * 1.0)
        finite = finite[finite < math.inf]
        scale = finite.max() if len(finite) else 0
    if float(error) <= tolerance * float(scale) and math.isfinite(error):
        return ""
    return f"it is off by {float(error):.3g}, where the largest value is {float(scale):.3g}"


@dataclass(frozen=True)
class _Trial:
    """Checks and times one configuration on one problem."""

    run: Callable[[Any, Configuration], Any]
    timer: Timer
    setup: Callable[[Problem], Any]
    reference: Callable[[Any], Any] | None
    tolerance: float
    programs: Callable[[Problem, Configuration], int] | None

    def measure(
        self, problem: Problem, inputs: Any, configuration: Configuration, slow_ns: float
    ) -> Result:
        expected = self.reference(inputs) if self.reference else None
        try:
            got = self.run(inputs, configuration)
            self.timer.synchronize()
        except Exception as error:
            return self._failure(error)
        if self.reference and (mismatch := _mismatch(got, expected, self.tolerance)):
            return Result(failure="wrong_result", message=mismatch)
        try:
            time_ns = self.timer.time_ns(lambda: self.run(inputs, configuration), slow_ns=slow_ns)
        except Exception as error:
            return self._failure(error)
        return Result(time_ns, int(self.programs(problem, configuration)) if self.programs else 0)

    def _failure(self, error: Exception) -> Result:
        try:
            self.timer.synchronize()
        except DeviceError as fault:
            return Result(failure="crash", message=describe_error(fault))
        return Result(failure="cannot_run", message=describe_error(error))


class _Search:
    """Chooses what to time next, and keeps the results safe."""

    def __init__(
        self,
        path: Path,
        operation: str,
        configurations: Mapping[str, Configuration],
        trial: _Trial,
        seconds: float,
        quiet: bool,
    ) -> None:
        self.timings = self.failures = 0
        self._path = path.absolute()
        self._operation = operation
        self._configurations = configurations
        self._parameters = {name: plain_values(one) for name, one in configurations.items()}
        self._trial = trial
        self._progress = Progress(quiet)
        self._start = time.monotonic()
        self._deadline = self._start + seconds
        self._journal = Journal(Path(f"{self._path}.{operation}.tuning"))
        with Writer() as blank:  # Refuses a bad name or parameter before anything is timed.
            Table(trial.timer.device, self._parameters).store(blank, False, None)
        file = Writer(self._path)
        try:
            self.table = self._gather(file, self._journal.read())
        finally:
            file.close()

    def run(self, problems: list[Problem]) -> None:
        """Times a few problems in full, then what the model asks for, then the rest, best first."""
        random.Random(0).shuffle(problems)
        buckets: dict[tuple[Any, ...], list[Problem]] = {}
        for problem in problems:
            labels = [item for item in problem.keys.items() if isinstance(item[1], str)]
            buckets.setdefault((*problem.keys, *labels), []).append(problem)
        for turn in range(_FULL_PROBLEMS):
            for bucket in buckets.values():
                if turn < len(bucket):
                    self._measure(bucket[turn], self._configurations)
        if math.isfinite(self._deadline):  # Otherwise the order does not matter.
            while self._has_time() and self._follow_advice(problems):
                pass
            count = 2
            while self._has_time() and count < len(self._configurations):
                selector = self.table.selector()
                for problem in problems:
                    likely = selector.rank(problem, count, model_only=True)
                    self._measure(problem, [one.kernel for one in likely])
                count *= 3
        for problem in problems:
            self._measure(problem, self._configurations)

    def publish(self, max_configs: int | None) -> list[FitSummary]:
        with self._journal.drain() as records, Writer(self._path) as file:
            others = [r for r in records if r["device"] != self.table.device.name]
            table = self._gather(file, records)
            if any(math.isfinite(best_time_ns(row)) for row in table.rows.values()):
                summaries = table.store(file, False, max_configs)
            else:  # Where nothing works, the fault is likelier the caller's than the kernels'.
                summaries = []
                file.close()
        for record in others:
            self._journal.append(record)
        return summaries

    def _follow_advice(self, problems: list[Problem]) -> bool:
        """Refits, and visits the problems that the model is least sure of. False if it had none."""
        selector = self.table.selector()
        advised = [(selector.advise(problem), problem) for problem in problems]
        unsure = [(one, p) for one, p in advised if self._missing(p, one.kernels)]
        unsure.sort(key=lambda pair: -pair[0].expected_loss)
        for advice, problem in unsure[: max(_FULL_PROBLEMS, len(self.table.rows) // 2)]:
            self._measure(problem, advice.kernels)
        return bool(unsure)

    def _has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _missing(self, problem: Problem, names: Iterable[str]) -> list[str]:
        row = self.table.rows.get(problem, {})
        return [
            name
            for name in names
            if name in self._configurations and name not in row and name not in self._rejected
        ]

    def _measure(self, problem: Problem, names: Iterable[str]) -> None:
        inputs = None
        for name in self._missing(problem, names):
            if not self._has_time() and self.timings:
                return
            # A check needs fresh inputs: the last configuration's output may lie in the old ones.
            if inputs is None or self._trial.reference:
                inputs = self._trial.setup(problem)
            row = self.table.rows.setdefault(problem, {})
            record = {"device": self.table.device.name, "problem": str(problem), "name": name}
            self._journal.append({**record, "started_by": os.getpid()})
            slow_ns = 2 * best_time_ns(row)
            result = self._trial.measure(problem, inputs, self._configurations[name], slow_ns)
            self._journal.append(
                {**record, "parameters": self._parameters[name], "result": astuple(result)}
            )
            row[name] = result
            self.failures += bool(result.failure)
            self.timings += not result.failure
            if result.failure == "wrong_result":
                self._rejected.add(name)
            if result.failure == "crash":
                raise DeviceError(
                    f"{name} left the device unusable on {problem} ({result.message});"
                    " run again to go on without it"
                )
        if inputs is not None:
            elapsed = time.monotonic() - self._start
            progress = f"{elapsed:.0f} s, {self.timings} timings, {self.failures} failures"
            self._progress.show(f"{progress}: {problem}")

    def _gather(self, file: Writer, records: list[Record]) -> Table:
        """Joins what the file and the journal hold."""
        device = self._trial.timer.device
        file.add_device(device)
        table = Table.stored_in(file, device, self._operation)
        for name, parameters in self._parameters.items():
            if table.configurations.get(name, parameters) != parameters:
                for row in table.rows.values():
                    row.pop(name, None)
        table.configurations.update(self._parameters)
        deaths: Counter[tuple[str, str]] = Counter()
        for record in records:
            name = record["name"]
            if record["device"] != device.name:
                continue
            if "started_by" in record:
                deaths[record["problem"], name] += not _is_other_process(record["started_by"])
            elif (
                table.configurations.setdefault(name, record["parameters"]) == record["parameters"]
            ):
                row = table.rows.setdefault(Problem.parse(record["problem"]), {})
                add_result(row, name, Result(*record["result"]))
        for (text, name), count in deaths.items():
            if count >= _FATAL_ATTEMPTS and name in table.configurations:
                crash = Result(failure="crash", message="the process died in it twice")
                table.rows.setdefault(Problem.parse(text), {}).setdefault(name, crash)
        self._rejected = {
            name
            for row in table.rows.values()
            for name, result in row.items()
            if result.failure not in (None, "cannot_run")
        }
        return table


def _is_other_process(pid: int) -> bool:
    return pid != os.getpid() and Path(f"/proc/{pid}").exists()
