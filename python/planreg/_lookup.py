"""Registries and selectors. Every answer is a copy, so it may outlive what gave it."""

from __future__ import annotations

import numbers
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from planreg import _core
from planreg._core import Problem
from planreg._errors import InvalidArgumentError, NothingFitsError, PlanregWarning

if TYPE_CHECKING:
    from typing_extensions import Unpack

Value = int | float | bool | str
FilePath = str | os.PathLike[str]
Ranges = Mapping[str, tuple[int, int]]


@dataclass(frozen=True)
class Device:
    """A device as a registry knows it. The name identifies it; 0 and "" mean unknown."""

    name: str
    vendor: str = ""
    driver: str = ""
    is_gpu: bool = True
    compute_units: int = 0
    compute_capability: int = 0


@dataclass(frozen=True)
class Candidate:
    """A kernel that fits a problem, with its measured or predicted time."""

    kernel: str
    parameters: dict[str, Value]
    time_ns: float
    source: Literal["pinned", "measured", "modelled", "extrapolated"]
    workspace_bytes: int
    payload: bytes = field(repr=False)


@dataclass(frozen=True)
class KernelExplanation:
    """Why a kernel does not fit, if `obstacle` is not empty, or else what it costs."""

    kernel: str
    family: str
    state: Literal["active", "inactive", "untimed", "rejected"]
    parameters: dict[str, Value]
    obstacle: str
    modelled_ns: float
    measured_ns: float
    terms_ns: dict[str, float]
    facts: dict[str, float]

    def __str__(self) -> str:
        if self.obstacle:
            return f"{self.kernel}: {self.obstacle}"
        measured = f", measured {self.measured_ns:.0f} ns" if self.measured_ns else ""
        return f"{self.kernel}: {self.state}, modelled {self.modelled_ns:.0f} ns{measured}"


@dataclass(frozen=True)
class Explanation:
    """Every kernel of a problem's bucket, the pick first. Print it to read it."""

    kernels: list[KernelExplanation]
    notes: list[str]
    reason: str

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.reason, *map(str, self.kernels), *self.notes]))


@dataclass(frozen=True)
class Advice:
    """Which kernels are worth timing on a problem, most promising first."""

    kernels: list[str]
    expected_loss: float
    is_sure: bool


class Query(TypedDict, total=False):
    """The keywords that steer a lookup. docs/reference/selection.md explains them."""

    kernel: str
    parameters: Mapping[str, Value]
    bans: Iterable[str] | Mapping[str, Ranges]
    max_workspace_bytes: int
    deterministic: bool
    constant_weights: bool
    model_only: bool
    refuse_extrapolated: bool
    scope: Literal["active", "timed", "enumerated"]


def choice(option: str, value: str, values: list[str]) -> int:
    """The position of `value`, which is the library's number for it."""
    if value not in values:
        raise InvalidArgumentError(f"{option} is {value!r}, and must be one of {', '.join(values)}")
    return values.index(value)


def plain_values(parameters: Mapping[str, object]) -> dict[str, Value]:
    """The same parameters, with NumPy's numbers and the like made Python's."""
    plain: dict[str, Value] = {}
    for name, value in parameters.items():
        if isinstance(value, bool | str):
            plain[name] = value
        elif isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63:
            plain[name] = int(value)
        elif isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
            plain[name] = float(value)
        else:
            raise InvalidArgumentError(
                f"parameter {name} is {value!r}, and must be a 64-bit number, a boolean or text"
            )
    return plain


def as_problem(problem: Problem | str) -> Problem:
    return Problem.parse(problem) if isinstance(problem, str) else problem


def compile_query(query: Query) -> _core.Query | None:
    if not query:
        return None
    if unknown := query.keys() - Query.__optional_keys__:
        raise TypeError(f"a query has no option {min(unknown)!r}")
    bans = query.get("bans", ())
    if not isinstance(bans, Mapping):
        bans = {kernel: {} for kernel in ([bans] if isinstance(bans, str) else bans)}
    return _core.Query(
        query.get("kernel", ""),
        list(plain_values(query.get("parameters", {})).items()),
        [(kernel, list(ranges.items())) for kernel, ranges in bans.items()],
        query.get("max_workspace_bytes", 2**64 - 1),
        query.get("deterministic", False),
        query.get("constant_weights", False),
        query.get("model_only", False),
        query.get("refuse_extrapolated", False),
        choice("scope", query.get("scope", "active"), ["active", "timed", "enumerated"]),
    )


def shipped_registry(name: Literal["hopper", "h100"] = "hopper") -> Path:
    """A registry of the built-in kernels. "hopper" is from an NVIDIA H200."""
    if name not in ("hopper", "h100"):
        raise InvalidArgumentError(
            f"the shipped registries are 'hopper' and 'h100', and not {name!r}"
        )
    return Path(_core.__file__).with_name(f"{name}.planreg")


class Registry:
    """A registry file, checked and copied into memory. Later changes to the file do not show."""

    def __init__(self, source: FilePath | _core.Registry) -> None:
        is_file = not isinstance(source, _core.Registry)
        self._name = repr(str(source)) if is_file else "in memory"
        self._core = source if isinstance(source, _core.Registry) else _core.Registry.open(source)

    @property
    def devices(self) -> list[Device]:
        return [Device(*fields) for fields in self._core.devices()]

    @property
    def notes(self) -> dict[tuple[str, str], str]:
        """The texts that `Writer.set_note` stored, by device and operation."""
        return {(device, operation): text for device, operation, text in self._core.notes()}

    def __repr__(self) -> str:
        return f"<Registry {self._name} for {[device.name for device in self.devices]}>"


class Selector:
    """Ranks kernels for one device. Earlier layers lie over later ones. Any thread may use it."""

    def __init__(
        self,
        *layers: FilePath | Registry,
        device: Device | str = "",
        nearest_device: bool = False,
        stale: Literal["keep", "models_only", "refuse"] = "keep",
        price_launches: bool = True,
        cache_bytes: int = 2**20,
        miss_log_capacity: int = 0,
        operations: Iterable[str] = (),
    ) -> None:
        self._core = _core.Selector(
            [(layer if isinstance(layer, Registry) else Registry(layer))._core for layer in layers],
            astuple(Device(device) if isinstance(device, str) else device),
            nearest_device,
            choice("stale", stale, ["keep", "models_only", "refuse"]),
            price_launches,
            cache_bytes,
            miss_log_capacity,
            [operations] if isinstance(operations, str) else list(operations),
        )

    def select(self, problem: Problem | str, **query: Unpack[Query]) -> Candidate:
        """The best kernel. Raises NothingFitsError, with the causes, if there is none."""
        candidates = self._rank(problem, 1, query)
        if not candidates:
            raise NothingFitsError(f"{problem}: {self.explain(problem, **query).reason}")
        return candidates[0]

    def rank(
        self, problem: Problem | str, count: int | None = None, **query: Unpack[Query]
    ) -> list[Candidate]:
        """The best `count` kernels, or all that fit, best first. It may be empty."""
        if count is not None and count < 1:
            raise InvalidArgumentError(f"count is {count}, and must be at least 1")
        return self._rank(problem, _core.MAX_KERNELS if count is None else count, query)

    def explain(self, problem: Problem | str, **query: Unpack[Query]) -> Explanation:
        kernels, notes, reason = self._core.explain(as_problem(problem), compile_query(query))
        return Explanation([KernelExplanation(*fields) for fields in kernels], notes, reason)

    def advise(self, problem: Problem | str, count: int = 8, **query: Unpack[Query]) -> Advice:
        """Up to `count` kernels whose timings on this problem could change its pick."""
        return Advice(*self._core.advise(as_problem(problem), count, compile_query(query)))

    def miss_log(self) -> str:
        """The problems that were modelled or unanswered, as the text of a workload file."""
        return self._core.miss_log()

    @property
    def device(self) -> Device:
        """The entry that answers come from."""
        return Device(*self._core.device())

    @property
    def is_nearest_device(self) -> bool:
        return self._core.is_nearest_device()

    @property
    def staleness(self) -> str:
        """Names the old and the new driver if they differ; otherwise empty."""
        return self._core.staleness()

    def _rank(self, problem: Problem | str, count: int, query: Query) -> list[Candidate]:
        rows: list[Any]
        if "bans" in query and not isinstance(query["bans"], Mapping | str):
            query["bans"] = list(query["bans"])  # An explanation reads them again.
        rows, has_ignored = self._core.select(as_problem(problem), count, compile_query(query))
        if has_ignored:
            notes = "; ".join(self.explain(problem, **query).notes)
            warnings.warn(f"{problem}: {notes}", PlanregWarning, stacklevel=3)
        return [Candidate(*fields) for fields in rows]

    def __repr__(self) -> str:
        return f"<Selector for {self.device.name!r}>"
