"""What became of each layer."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

from planreg import _core
from planreg._errors import PlanregWarning


@dataclass(frozen=True)
class Layer:
    """A convolution or a linear layer. It has a `kernel`, or a `reason` why PyTorch runs it.

    The times are those that were predicted when it was compiled, or 0.
    """

    name: str
    problem: str = ""
    kernel: str = ""
    reason: str = ""
    time_ns: float = 0
    pytorch_ns: float = 0

    def __str__(self) -> str:
        times = f" ({self.time_ns / 1e3:.1f} us, PyTorch {self.pytorch_ns / 1e3:.1f} us)"
        outcome = self.kernel or f"left to PyTorch: {self.reason}"
        return f"{self.name}: {outcome}{times if self.pytorch_ns else ''}"


class Report(list[Layer]):
    """A list of layers. Print it to read it."""

    def __str__(self) -> str:
        taken = sum(bool(layer.kernel) for layer in self)
        return "\n".join([*map(str, self), f"planreg runs {taken} of {len(self)} layers"])


@dataclass
class Row:
    layer: Layer
    runner: _core.Layer | None = None

    def latest(self) -> Layer:
        if not self.runner:
            return self.layer
        problem, kernel, reason = self.runner.latest()
        return replace(self.layer, problem=problem, kernel=kernel, reason=reason)


rows: list[Row] = []
warned: set[str] = set()


def explain() -> Report:
    """Every layer compiled since `torch.compiler.reset`, with what ran in its latest call."""
    return Report(row.latest() for row in rows)


def warn_once(message: str) -> None:
    if message not in warned:
        warned.add(message)
        warnings.warn(message, PlanregWarning, stacklevel=2)
