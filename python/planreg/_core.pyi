import os
from collections.abc import Sequence
from typing import Any, SupportsIndex, final

_Path = str | os.PathLike[str]
_Device = tuple[Any, ...]
_Parameters = Sequence[tuple[str, int | float | bool | str]]
_Ranges = Sequence[tuple[str, tuple[int, int]]]

__version__: str
MAX_KERNELS: int

@final
class Problem:
    """An operation with its keys. An integer is a size, and text is a label."""

    def __init__(self, operation: str, /, **keys: SupportsIndex | str) -> None: ...
    @staticmethod
    def parse(text: str) -> Problem:
        """Reads the text that regtool takes, for built-in operations too."""

    @property
    def operation(self) -> str: ...
    @property
    def keys(self) -> dict[str, int | str]:
        """Its sizes and labels, under lower-case names."""

    def __getitem__(self, name: str, /) -> Any:
        """A size or a label, by its name in any case."""

    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Registry:
    @staticmethod
    def open(path: _Path, /) -> Registry: ...
    def devices(self) -> list[_Device]: ...
    def notes(self) -> list[tuple[str, str, str]]: ...

@final
class Query:
    def __init__(
        self,
        kernel: str,
        parameters: _Parameters,
        bans: Sequence[tuple[str, _Ranges]],
        max_workspace_bytes: int,
        deterministic: bool,
        constant_weights: bool,
        model_only: bool,
        refuse_extrapolated: bool,
        scope: int,
        /,
    ) -> None: ...

@final
class Selector:
    def __init__(
        self,
        layers: Sequence[Registry],
        device: _Device,
        nearest_device: bool,
        stale: int,
        price_launches: bool,
        cache_bytes: int,
        miss_log_capacity: int,
        operations: Sequence[str],
        /,
    ) -> None: ...
    def select(
        self, problem: Problem, count: int, query: Query | None
    ) -> tuple[list[tuple[Any, ...]], bool]: ...
    def names(self, problem: Problem, count: int, query: Query | None) -> list[str]: ...
    def explain(
        self, problem: Problem, query: Query | None
    ) -> tuple[list[tuple[Any, ...]], list[str], str]: ...
    def advise(
        self, problem: Problem, count: int, query: Query | None
    ) -> tuple[list[str], float, bool]: ...
    def miss_log(self) -> str: ...
    def device(self) -> _Device: ...
    def is_nearest_device(self) -> bool: ...
    def staleness(self) -> str: ...

@final
class Writer:
    @staticmethod
    def start(path: _Path | None) -> Writer: ...
    def add_device(self, device: _Device, /) -> None: ...
    def add_kernel(
        self,
        device: str,
        name: str,
        parameters: _Parameters,
        payload: bytes,
        reqs: Sequence[str],
        workspace_bytes: str,
        deterministic: bool,
        any_traits: bool,
        /,
    ) -> None: ...
    def add_timing(
        self,
        device: str,
        kernel: str,
        problem: Problem,
        time_ns: float,
        programs: int,
        spread: float,
        is_exact: bool,
        /,
    ) -> None: ...
    def add_failure(
        self, device: str, kernel: str, problem: Problem, kind: int | None, message: str
    ) -> None: ...
    def pin(self, device: str, kernel: str, problem: Problem, ranges: _Ranges, /) -> None: ...
    def set_note(self, device: str, operation: str, text: str, /) -> None: ...
    def note(self, device: str, operation: str, /) -> str: ...
    def results(self, device: str, operation: str, /) -> list[tuple[Any, ...]]: ...
    def remove_operation(self, device: str, operation: str, /) -> None: ...
    def update(self, newer: Writer, replace: bool, /) -> None: ...
    def fit(self, pruning: int, max_kernels: int, with_residual: bool, /) -> None: ...
    def summarize(self) -> list[tuple[Any, ...]]: ...
    def to_registry(self) -> Registry: ...
    def publish(self, path: _Path, /) -> None: ...

def implement_torch_operator() -> None: ...
def cuda_device(ordinal: int, /) -> _Device: ...
def cuda_compilers() -> tuple[bool, bool]: ...

@final
class Engine:
    @staticmethod
    def create(
        layers: Sequence[Registry], ordinal: int, price_launches: bool, cache_folder: _Path, /
    ) -> Engine: ...
    def assess(self, problem: Problem, /) -> tuple[str, float, int, str | None]: ...
    def stop(self) -> None: ...

@final
class Layer:
    @staticmethod
    def add(
        number: int,
        engine: Engine,
        pattern: str,
        rules: Sequence[tuple[int, int, int]],
        tensors: Sequence[str],
        weight_axes: str,
        /,
    ) -> Layer: ...
    def start(self, sizes: Sequence[int], /) -> None: ...
    def settle(self, sizes: Sequence[int], /) -> None: ...
    def latest(self) -> tuple[str, str, str]: ...
