"""Times the launches of a running program, and files the results."""

from __future__ import annotations

import math
import os
import threading
import time
from pathlib import Path

import torch

from planreg._lookup import FilePath
from planreg._table import Progress, Row, best_time_ns, budget_seconds, check_cap, say
from planreg._writer import FitSummary, Writer
from planreg.triton._arguments import Mode
from planreg.triton._history import History, journal_of, publish
from planreg.triton._keys import Sizes
from planreg.triton._launch import Config, Kernel, Launch, parameters_of
from planreg.triton._measure import Meter
from planreg.triton._model import Model
from planreg.triton._protocol import current_device
from planreg.triton._session import Choice, Session

# Every configuration is timed on a kernel's first few shapes, and on up to the second number while
# half of the budget is left. After that, the model says which are worth timing.
_FEW_SHAPES, _ENOUGH_SHAPES = 3, 32


class _Tuned:
    """A kernel in one mode."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._model: Model | None = None
        self._fitted_shapes = 0

    def model(self, sizes: Sizes) -> Model:
        """Refitted as the shapes grow by a quarter, or sooner if its keys have fallen behind."""
        shapes = len(self.history.rows)
        if (
            self._model is None
            or shapes >= 1.25 * self._fitted_shapes
            or (shapes > self._fitted_shapes and self._model.surprise(sizes))
        ):
            note, table = self.history.tabulate()
            self._model = Model(self.history.operation, note, table.selector())
            self._fitted_shapes = shapes
        return self._model


class Tuning(Session):
    """What `tune` returns. After its `with` block, `summaries` describes each kernel's model."""

    def __init__(
        self,
        path: FilePath,
        budget: str | float | None,
        max_configs: int | None,
        cold_cache: bool,
        quiet: bool,
    ) -> None:
        super().__init__()
        check_cap(max_configs)
        self.summaries: list[FitSummary] = []
        self._path = Path(path).absolute()
        self._budget = budget_seconds(budget)
        self._spent = 0.0
        self._max_configs = max_configs
        self._quiet = quiet
        self._progress = Progress(quiet)
        self._meter = Meter(cold_cache)
        self._journal = journal_of(self._path)
        self._tuned: dict[tuple[Kernel, Mode], _Tuned] = {}
        self._lock = threading.RLock()
        self._pid = os.getpid()
        Writer(self._path).close()  # Fails now if the results could not be filed.

    def __exit__(self, *_: object) -> None:
        self.stop()
        if os.getpid() != self._pid:
            return
        for tuned in self._tuned.values():  # Another rank may have filed this one's results.
            self._journal.append(tuned.history.record())
        self._tuned.clear()
        self.summaries = publish(self._path)
        if not self._quiet:
            for line in [*map(str, self.summaries)] or ["no autotuned kernel was launched"]:
                say(line)

    def choose(self, launch: Launch, mode: Mode, sizes: Sizes) -> Choice:
        allowed = launch.kernel.by_name(launch.allowed())
        with self._lock:
            start = time.monotonic()
            tuned = self._tuned.get((launch.kernel, mode)) or self._prepare(launch.kernel, mode)
            history = tuned.history
            is_capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
            may_time = not launch.kwargs.get("warmup") and not is_capturing
            if may_time and (wanted := self._wanted(tuned, sizes, allowed)):
                # A kernel with no timings would be left to Triton, which takes longer still.
                deadline = start + self._budget - self._spent if history.rows else math.inf
                results = self._meter.measure(launch, wanted, deadline)
                self._record(history, sizes, wanted, results)
                self._spent += time.monotonic() - start
                self._report(launch.kernel, history, results)
            row = history.rows.get(sizes)
            if row is None and history.rows:
                model = tuned.model(sizes)
                return Choice([*model.ranking(model.problem(sizes), allowed), *allowed.values()])
        times = {name: one.time_ns or math.inf for name, one in (row or {}).items()}
        return Choice([allowed[name] for name in sorted(allowed, key=lambda n: times.get(n, 1e30))])

    def _prepare(self, kernel: Kernel, mode: Mode) -> _Tuned:
        device, driver = current_device(kernel.is_interpreted)
        history = History(
            device, kernel.operation(mode), kernel.subject(mode, driver), self._max_configs
        )
        self._journal.append(history.record())
        records = self._journal.read()
        file = Writer(self._path)
        try:
            file.add_device(device)
            history.gather(file, records)
        finally:
            file.close()
        tuned = self._tuned[kernel, mode] = _Tuned(history)
        return tuned

    def _wanted(self, tuned: _Tuned, sizes: Sizes, allowed: dict[str, Config]) -> dict[str, Config]:
        rows = tuned.history.rows
        missing = {name: one for name, one in allowed.items() if name not in rows.get(sizes, ())}
        if not missing or (rows and self._spent >= self._budget):
            return {}
        if len(rows) < (_ENOUGH_SHAPES if self._spent < self._budget / 2 else _FEW_SHAPES):
            return missing
        model = tuned.model(sizes)
        if model.surprise(sizes):
            return missing
        advice = model.selector.advise(model.problem(sizes), bans=self._left_out(tuned, allowed))
        new = missing.keys() - tuned.history.configurations.keys()
        return {name: missing[name] for name in [*advice.kernels, *sorted(new)] if name in missing}

    @staticmethod
    def _left_out(tuned: _Tuned, allowed: dict[str, Config]) -> list[str]:
        return [name for name in tuned.history.configurations if name not in allowed]

    def _record(self, history: History, sizes: Sizes, configs: dict[str, Config], row: Row) -> None:
        """Where nothing runs, the fault is the caller's, and the launch will raise it."""
        if row and math.isfinite(best_time_ns(history.rows.get(sizes, {}) | row)):
            history.configurations |= {name: parameters_of(configs[name]) for name in row}
            history.rows.setdefault(sizes, {}).update(row)
            self._journal.append(history.record(sizes, row))

    def _report(self, kernel: Kernel, history: History, row: Row) -> None:
        failures = sum(bool(result.failure) for result in row.values())
        counts = f"{len(row) - failures} timed" + (f", {failures} failed" if failures else "")
        shape = len(history.rows)
        self._progress.show(f"{self._spent:.0f} s: {kernel.name}, shape {shape}: {counts}")

    def __repr__(self) -> str:
        return f"<Tuning {str(self._path)!r}>"
