"""Stands in for `Autotuner.run`, and launches what a tuning or serving session chooses."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

from torch._C._dynamo import eval_frame
from triton.runtime.autotuner import Autotuner

from planreg.triton._arguments import Mode, Reader, Signature
from planreg.triton._keys import Sizes
from planreg.triton._launch import Config, Kernel, Launch
from planreg.triton._protocol import is_compile_failure

_MAX_REMEMBERED = 4096  # Launches of one kernel.
_BY_GRID = object()  # Only the grid tells these launches apart.
_BY_TRITON = object()

_Session = TypeVar("_Session", bound="Session")


class Choice(NamedTuple):
    configs: Iterable[Config] | None  # Best first. None leaves the launch to Triton.
    lasts: bool = False  # Whether it holds for later launches with the same sizes.
    reads_grid: bool = False


class _Tracked:
    """A kernel, with what the session has chosen for it."""

    def __init__(self, tuner: Any) -> None:
        self.kernel = Kernel(tuner)
        self.readers: list[Reader] = []  # One for each set of the arguments' names and types.
        self.picks: dict[Hashable, Any] = {}
        # Entries of the autotuner's cache, which libraries read: planreg's, and Triton's own.
        self.lent_keys: set[Hashable] = set()
        self.triton_keys: set[Hashable] = set(tuner.cache)


class Session:
    """Takes over every autotuned kernel of the process until it stops. The latest one answers."""

    _stack: list[Session] = []
    _stack_lock = threading.Lock()

    def __init__(self) -> None:
        self._tracked: dict[Any, _Tracked] = {}
        self._run = self._previous_run = self._stock_run = Autotuner.run

    def choose(self, launch: Launch, mode: Mode, sizes: Sizes) -> Choice:
        raise NotImplementedError

    def start(self: _Session) -> _Session:
        with Session._stack_lock:
            stack = Session._stack
            if self not in stack:
                self._run = self._make_run()
                self._previous_run = Autotuner.run
                self._stock_run = stack[0]._stock_run if stack else Autotuner.run
                stack.append(self)
                Autotuner.run = self._run
        return self

    def stop(self) -> None:
        """Gives the kernels back to the session before this one, or else to Triton."""
        with Session._stack_lock:
            if self not in Session._stack:
                return
            Session._stack.remove(self)
            # A library may have wrapped it, as fla does with a lock. It then passes launches on.
            if Autotuner.run is self._run:
                Autotuner.run = self._previous_run
            for later in Session._stack:
                if later._previous_run is self._run:
                    later._previous_run = self._previous_run
        for tuner, tracked in list(self._tracked.items()):
            for key in tracked.lent_keys - tracked.triton_keys:
                tuner.cache.pop(key, None)
        self._tracked.clear()

    def __enter__(self: _Session) -> _Session:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _make_run(self) -> Callable[..., Any]:
        all_tracked = self._tracked = {}
        found_run = Autotuner.run

        # Every launch passes through here, so the common case makes as few calls as it can.
        def run(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            tracked = all_tracked.get(tuner)
            if tracked is None or tracked.kernel.listed != tuner.configs:
                if self._run is not run or self not in Session._stack:
                    return found_run(tuner, *args, **kwargs)
                if len(tuner.configs) < 2:
                    return self._stock_run(tuner, *args, **kwargs)
                tracked = all_tracked[tuner] = _Tracked(tuner)
            for reader in tracked.readers:
                if signature := reader.sign(args, kwargs):
                    break
            else:
                tracked.readers.append(tracked.kernel.reader(args, kwargs))
                return run(tuner, *args, **kwargs)

            pick = tracked.picks.get(signature)
            if pick is _BY_GRID:
                fixed_grid = Launch(tracked.kernel, args, kwargs).grid(tracked.kernel.fixed_kwargs)
                pick = tracked.picks.get((signature, fixed_grid))
            if pick is _BY_TRITON:
                return self._stock_run(tuner, *args, **kwargs)
            if pick is not None:
                try:
                    return _launch(tuner, args, kwargs, *pick)
                except Exception as error:
                    if not is_compile_failure(error):
                        raise
            launch = Launch(tracked.kernel, args, kwargs)
            return self._choose_and_launch(tracked, launch, reader, signature)

        # A launch after a break in torch.compile's graph must not have this code traced.
        skip = eval_frame._FrameAction.SKIP
        eval_frame.set_code_exec_strategy(run.__code__, eval_frame._FrameExecStrategy(skip, skip))
        return run

    def _choose_and_launch(
        self, tracked: _Tracked, launch: Launch, reader: Reader, signature: Signature
    ) -> Any:
        tuner = launch.kernel.tuner
        mode, sizes = reader.expand(signature)
        sizes = launch.all_sizes(sizes)
        choice = self.choose(launch, mode, sizes)
        key = launch.triton_key(mode)
        picks = tracked.picks if choice.lasts else {}
        if len(picks) >= _MAX_REMEMBERED:
            picks.clear()
        if choice.reads_grid and callable(launch.kwargs["grid"]):
            picks[signature] = _BY_GRID
            signature = signature, sizes[-3:]

        if choice.configs is None:
            if key not in tracked.triton_keys:
                tracked.triton_keys.add(key)
                tuner.cache.pop(key, None)
            picks[signature] = _BY_TRITON
            return self._stock_run(tuner, *launch.args, **launch.kwargs)

        tracked.lent_keys.add(key)
        errors = []
        for config in choice.configs:
            pick = config, launch.kernel.kwargs_of(config), key
            try:
                result = _launch(tuner, launch.args, launch.kwargs, *pick)
            except Exception as error:
                if not is_compile_failure(error):
                    raise
                errors.append(error)
            else:
                picks[signature] = pick
                return result
        raise errors[0]


def _launch(
    tuner: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    config: Config,
    config_kwargs: dict[str, Any],
    triton_key: Hashable,
) -> Any:
    tuner.best_config = tuner.cache[triton_key] = config
    if config.pre_hook is not None:
        config.pre_hook(
            {**dict(zip(tuner.arg_names, args, strict=False)), **kwargs, **config_kwargs}
        )
    return tuner.fn.run(*args, **kwargs, **config_kwargs)
