"""Answers launches from a file."""

from __future__ import annotations

import functools
import itertools
import json
import threading
import warnings
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any

import triton

from planreg._core import Problem
from planreg._errors import NotTunedError, PlanregWarning
from planreg._lookup import Device, FilePath, Registry, Selector
from planreg.triton._arguments import Mode
from planreg.triton._history import Note
from planreg.triton._keys import Sizes
from planreg.triton._launch import Config, Kernel, Launch
from planreg.triton._model import Model
from planreg.triton._protocol import compile_and_load, current_device
from planreg.triton._session import Choice, Session
from planreg.triton._variants import variants


class _Served:
    """A kernel in one mode."""

    def __init__(self, model: Model) -> None:
        self.model = model
        # Programs that do not compile, so that no new shape pays for trying them again.
        self._failed: dict[str, set[Hashable]] = {}

    def note_failure(self, launch: Launch, config: Config) -> None:
        if not launch.kernel.is_interpreted:
            name = launch.kernel.name_of(config)
            self._failed.setdefault(name, set()).add(launch.program(config))

    def in_turn(self, launch: Launch, problem: Problem) -> Iterable[Config] | None:
        """What to try, best first. None if the pruner leaves a choice of which nothing is known."""
        left = launch.allowed()
        name = self.model.first(problem)
        best = launch.kernel.configs.get(name)
        if id(best) in map(id, left) and name not in self._failed:  # Usual, and so made quick.
            return itertools.chain((best,), self._after(best, launch, problem, left))
        allowed = launch.kernel.by_name(left)
        if len(allowed) > 1 and allowed.keys().isdisjoint(self.model.states(problem)):
            return None
        return self._after(None, launch, problem, left)

    def _after(
        self, failed: Config | None, launch: Launch, problem: Problem, left: list[Config]
    ) -> Iterator[Config]:
        """The ranked configurations, and as a last resort those that the file does not offer."""
        allowed = launch.kernel.by_name(left)
        tried = {id(failed)}
        known_to_fail = []
        if failed:
            self.note_failure(launch, failed)
        for config in *self.model.ranking(problem, allowed), *map(allowed.get, sorted(allowed)):
            if id(config) in tried:
                continue
            tried.add(id(config))
            programs = self._failed.get(launch.kernel.name_of(config))
            if programs and launch.program(config) in programs:
                known_to_fail.append(config)
            else:
                yield config
                self.note_failure(launch, config)  # Another is asked for only after a failure.
        yield from known_to_fail[:1]


class Serving(Session):
    """What `serve` returns. `stop()`, or the end of a `with` block, undoes it."""

    def __init__(
        self, path: FilePath, strict: bool, compile_ahead: bool, miss_log: FilePath | None
    ) -> None:
        super().__init__()
        self._path = path
        self._registry = Registry(path)
        notes = {place: Note.parse(text) for place, text in self._registry.notes.items()}
        self._notes = {place: note for place, note in notes.items() if note}
        self._strict = strict
        self._compiles_ahead = compile_ahead
        self._miss_log = None if miss_log is None else Path(miss_log).absolute()
        if self._miss_log:
            self._miss_log.touch()
        self._served: dict[tuple[Kernel, Mode], _Served | str] = {}  # Or why it is not served.
        self._warned: set[Hashable] = set()
        self._lock = threading.RLock()

    def choose(self, launch: Launch, mode: Mode, sizes: Sizes) -> Choice:
        kernel = launch.kernel
        served = self._served.get((kernel, mode)) or self._prepare(launch, mode, sizes)
        if isinstance(served, str):
            return self._leave(kernel, mode, sizes, served)
        model = served.model
        surprise = model.surprise(sizes)
        if surprise and surprise[1]:
            return self._leave(kernel, mode, sizes, surprise[0])

        problem = model.problem(sizes)
        configs = served.in_turn(launch, problem)
        if configs is None:
            return self._leave(kernel, mode, sizes, "its pruner leaves no tuned configuration")
        if surprise:
            self._miss(kernel, mode, sizes, surprise[0], "its picks may be slow")
        elif self._miss_log:
            source = [one.source for one in model.selector.rank(problem, 1)]
            if source not in (["measured"], ["pinned"]):
                self._log(kernel, mode, sizes, source[0] if source else "extrapolated")
        return Choice(configs, True, model.reads_grid)

    def _prepare(self, launch: Launch, mode: Mode, sizes: Sizes) -> _Served | str:
        kernel = launch.kernel
        with self._lock:
            if served := self._served.get((kernel, mode)):
                return served
            device, driver = current_device(kernel.is_interpreted)
            operation = kernel.operation(mode)
            note = self._notes.get((device.name, operation))
            if note is None:
                served = self._why_missing(kernel, mode, device)
            else:
                self._warn_if_changed("Triton", note.subject.triton, triton.__version__)
                self._warn_if_changed("driver", note.subject.driver, driver)
                selector = Selector(
                    self._registry,
                    device=device.name,
                    price_launches=False,
                    cache_bytes=0,
                    operations=[operation],
                )
                served = _Served(Model(operation, note, selector))
                if self._compiles_ahead and not kernel.is_interpreted:
                    self._compile_ahead(served, launch, sizes)
            self._served[kernel, mode] = served
            return served

    def _compile_ahead(self, served: _Served, launch: Launch, sizes: Sizes) -> None:
        model = served.model
        known = launch.kernel.configs | launch.kernel.by_name(launch.allowed())
        states = model.states(model.problem(sizes))
        kept = [config for name, config in known.items() if states.get(name) == "active"]
        jobs = [(one, config) for config in kept for one in variants(model.note, launch, config)]

        def warm_up(variant: Launch, config: Config) -> Any:
            try:
                return variant.compile(config)
            except Exception:  # A heuristic or a hook may refuse sizes that are only made up.
                return None

        errors = compile_and_load(functools.partial(warm_up, *job) for job in jobs)
        for (variant, config), error in zip(jobs, errors, strict=True):
            if error:
                served.note_failure(variant, config)

    def _why_missing(self, kernel: Kernel, mode: Mode, device: Device) -> str:
        namesakes = {
            place: note.subject
            for place, note in self._notes.items()
            if note.subject.kernel == kernel.name
        }
        if not namesakes:
            return "the file does not have it"
        here = [subject for (name, _), subject in namesakes.items() if name == device.name]
        if not here:
            devices = ", ".join(sorted({name for name, _ in namesakes}))
            return f"it was tuned on {devices}, and not on {device.name}"
        given = kernel.mode_text(mode)
        differences = [
            [
                f"{name} is {text}, not {subject.mode.get(name)}"
                for name, text in given.items()
                if subject.mode.get(name) != text
            ]
            for subject in here
            if subject.source == kernel.source
        ]
        if not differences:
            return "its source or its configurations have changed since it was tuned"
        return f"it was tuned for other types or modes ({'; '.join(min(differences, key=len)[:3])})"

    def _leave(self, kernel: Kernel, mode: Mode, sizes: Sizes, cause: str) -> Choice:
        self._miss(kernel, mode, sizes, cause, "it is left to Triton's autotuner")
        return Choice(None, True)

    def _miss(self, kernel: Kernel, mode: Mode, sizes: Sizes, cause: str, outcome: str) -> None:
        self._log(kernel, mode, sizes, cause)
        message = f"{self._path}: kernel {kernel.name}: {cause}"
        if self._strict:
            raise NotTunedError(message)
        self._warn((kernel.tuner, outcome), f"{message}, so {outcome}")

    def _warn_if_changed(self, what: str, old: str, new: str) -> None:
        if old and new and old != new:
            message = f"{self._path} was tuned with {what} {old}, and this is {new}"
            self._warn((what, old), f"{message}; its picks are used, but may not be the best")

    def _warn(self, subject: Hashable, message: str) -> None:
        with self._lock:
            if subject in self._warned:
                return
            self._warned.add(subject)
        warnings.warn(message, PlanregWarning, stacklevel=1)

    def _log(self, kernel: Kernel, mode: Mode, sizes: Sizes, cause: str) -> None:
        if self._miss_log:
            named = dict(zip(kernel.size_kinds(mode), sizes, strict=True))
            types = {
                name: text
                for name, text in kernel.mode_text(mode).items()
                if name not in named and text != "None"
            }
            line = json.dumps(
                {"kernel": kernel.name, "cause": cause, "sizes": named, "mode": types}
            )
            try:
                with self._miss_log.open("ab", buffering=0) as file:
                    file.write(f"{line}\n".encode())
            except OSError as error:
                self._warn("miss log", f"misses are not logged: {error}")

    def __repr__(self) -> str:
        return f"<Serving {str(self._path)!r}>"
