"""What planreg relies on in Triton's autotuner, and the check that it still holds."""

from __future__ import annotations

import ast
import contextvars
import inspect
import math
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import triton
from triton.runtime import autotuner

from planreg._errors import UnsupportedTritonError
from planreg._lookup import Device
from planreg._timers import loaded_driver_version
from planreg.triton._source import digest, outline

# The code that planreg replaces or calls. A Triton in which it reads the same behaves the same.
_PROTOCOL = {
    "Autotuner": ("run", "_bench", "prune_configs"),
    "Config": ("all_kwargs",),
    "Heuristics": ("run",),
}
_KNOWN = {
    "cb7bbe823b7c62db": ("3.6", "3.7"),
    "1a49a0e60b367ab0": ("3.8",),
    "3b3bf3197cbb99da": ("3.9",),
}


def protocol_digest(source: str) -> str:
    return digest(
        [
            outline(method)
            for owner in ast.parse(source).body
            if isinstance(owner, ast.ClassDef)
            for method in owner.body
            if isinstance(method, ast.FunctionDef) and method.name in _PROTOCOL.get(owner.name, ())
        ]
    )


def check_triton() -> None:
    known_versions = [version for versions in _KNOWN.values() for version in versions]
    is_known = protocol_digest(inspect.getsource(autotuner)) in _KNOWN
    if is_known and ".".join(triton.__version__.split(".")[:2]) not in known_versions:
        # In a version that nobody has tried, no method may have been replaced either.
        methods = [
            getattr(getattr(autotuner, owner), name, None)
            for owner, names in _PROTOCOL.items()
            for name in names
        ]
        owners = {getattr(one, "__module__", "") for one in methods}
        is_known = owners <= {autotuner.__name__, "planreg.triton._session"}
    if not is_known:
        raise UnsupportedTritonError(
            f"the autotuner of Triton {triton.__version__} differs from those that planreg knows"
            f" (Triton {', '.join(known_versions)}); use one of those, or a newer planreg"
        )


def current_device(is_interpreted: bool) -> tuple[Device, str]:
    """The device, and its driver's version. Each operation stores that for itself."""
    if is_interpreted:
        return Device("Triton interpreter", is_gpu=False), ""
    driver = triton.runtime.driver.active
    target = driver.get_current_target()
    facts = driver.get_device_interface().get_device_properties(driver.get_current_device())
    device = Device(
        facts.name,
        compute_units=getattr(facts, "multi_processor_count", 0),
        compute_capability=target.arch if target.backend == "cuda" else 0,
    )
    return device, loaded_driver_version()


def is_compile_failure(error: Exception) -> bool:
    """Whether it says that one configuration cannot be built or loaded, so that nothing ran."""
    errors = triton.runtime.errors
    if isinstance(error, errors.InterpreterError):  # How the interpreter fails a static_assert.
        return isinstance(error.__cause__, AssertionError) or "AssertionError" in str(error)
    return isinstance(
        error, errors.OutOfResources | errors.PTXASError | triton.CompilationError
    ) or (isinstance(error, RuntimeError) and "PassManager::run failed" in str(error))


class _CompilerPool(ThreadPoolExecutor):
    def __init__(self, deadline: float) -> None:
        super().__init__(len(os.sched_getaffinity(0)), "planreg-compiler")
        self.deadline = deadline

    def submit(self, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        def unless_late() -> Any:
            if time.monotonic() > self.deadline:
                raise TimeoutError
            return job(*args, **kwargs)

        return super().submit(unless_late)


def compile_and_load(
    warmups: Iterable[Callable[[], Any]], deadline: float = math.inf
) -> list[Exception | None]:
    """Compiles on all cores, and gives each one's error. Those not begun in time have TimeoutError.

    A warm-up is a launch with `warmup=True`.
    """

    def load(handle: Any) -> Exception | None:
        try:
            compiled = handle.result() if hasattr(type(handle), "result") else handle
            if compiled is not None:
                compiled.run  # noqa: B018  # Loads it, which is when too much memory is refused.
        except Exception as error:
            return error
        return None

    def run() -> list[Exception | None]:
        with _CompilerPool(deadline) as pool, triton.AsyncCompileMode(pool, ignore_errors=True):
            try:
                handles = [warmup() for warmup in warmups]
                return [load(handle) for handle in handles]
            finally:
                pool.deadline = 0  # After Ctrl-C, waits only for those that have begun.

    return contextvars.Context().run(run)  # The caller may be compiling in such a mode too.
