"""Picks the fastest kernel for a problem, from timings taken ahead of time.

docs/reference/python.md is the manual. `planreg.triton` replaces Triton's autotuner, and
`planreg.torch` is a backend for `torch.compile`.
"""

from planreg._core import Problem, __version__
from planreg._errors import (
    DeviceError,
    Error,
    InvalidArgumentError,
    MissingRegistryError,
    NotFoundError,
    NothingFitsError,
    NotTunedError,
    PlanregWarning,
    RegistryError,
    UnsupportedTritonError,
)
from planreg._lookup import (
    Advice,
    Candidate,
    Device,
    Explanation,
    KernelExplanation,
    Registry,
    Selector,
    shipped_registry,
)
from planreg._timers import CpuTimer, CudaTimer, Timer
from planreg._tuner import Tuning, tune
from planreg._writer import FitSummary, Result, StoredKernel, Writer

__all__ = [
    "Advice",
    "Candidate",
    "CpuTimer",
    "CudaTimer",
    "Device",
    "DeviceError",
    "Error",
    "Explanation",
    "FitSummary",
    "InvalidArgumentError",
    "KernelExplanation",
    "MissingRegistryError",
    "NotFoundError",
    "NotTunedError",
    "NothingFitsError",
    "PlanregWarning",
    "Problem",
    "Registry",
    "RegistryError",
    "Result",
    "Selector",
    "StoredKernel",
    "Timer",
    "Tuning",
    "UnsupportedTritonError",
    "Writer",
    "__version__",
    "shipped_registry",
    "tune",
]
