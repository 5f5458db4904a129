"""Replaces Triton's autotuner for every `@triton.autotune` kernel of the process.

docs/reference/triton.md is the manual. Triton and PyTorch are loaded by the first call.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from planreg._lookup import FilePath

if TYPE_CHECKING:
    from planreg.triton._serving import Serving
    from planreg.triton._tuning import Tuning

__all__ = ["serve", "tune"]


def _load_triton() -> None:
    # Under `python -m planreg.triton` this import starts a session, so it comes before the others.
    import triton  # noqa: F401

    from planreg.triton._protocol import check_triton

    check_triton()


def tune(
    path: FilePath,
    *,
    budget: str | float | None = None,
    max_configs: int | None = None,
    cold_cache: bool = False,
    quiet: bool = False,
) -> Tuning:
    """Inside its `with` block, times each kernel on each new shape. Adds the results to `path`.

    `budget` limits the time spent on compiling and timing, as in "2m". `max_configs` caps how many
    configurations serving may pick for a kernel. `cold_cache` flushes the cache before each run.
    """
    _load_triton()
    from planreg.triton._tuning import Tuning

    return Tuning(path, budget, max_configs, cold_cache, quiet)


def serve(
    path: FilePath,
    *,
    strict: bool = False,
    compile_ahead: bool = False,
    miss_log: FilePath | None = None,
) -> Serving:
    """From now on, picks configurations from the file at `path`, and times nothing.

    A launch that the file was not tuned for is left to Triton with a warning or, if `strict`,
    raises NotTunedError. With `compile_ahead`, a kernel's first launch compiles all that later ones
    may pick. `miss_log` is a file that gets a line for each shape that was not tuned on.
    """
    _load_triton()
    from planreg.triton._serving import Serving

    return Serving(path, strict, compile_ahead, miss_log).start()
