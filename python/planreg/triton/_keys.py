"""Chooses, among all the sizes of a kernel's launches, the few that make its problems."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from planreg._core import Problem

Sizes = tuple[int, ...]
Factors = tuple[tuple[int, int], ...]  # Each is a key's position among the sizes, and a divisor.

# What a size is, in the order in which they are preferred as keys.
DECISIVE = 0  # A flag, a constexpr, or an argument that the autotuner's own key names.
ARGUMENT, DIMENSION, STRIDE, GRID = 1, 2, 3, 4

_MAX_KEYS = 32
_MAX_KEY_TEXT = 500  # The library limits the length of a problem's names.
_MAX_FACTORS = 3
_MAX_PRODUCTS = 20_000
_LAUNCHES_FOR_PRODUCTS = 4  # On fewer, some product would match by chance.
_MAX_SAMPLES = 128


def distinct_names(names: Iterable[str], max_length: int) -> list[str]:
    """Identifiers like the given names that differ in more than case."""
    taken: set[str] = set()
    distinct = []
    for name in names:
        stem = re.sub(r"\W+", "_", name.replace(".shape", ""), flags=re.ASCII)
        new = stem = stem.rstrip("_")[:max_length] or "_"
        count = 1
        while new.lower() in taken:
            count += 1
            new = f"{stem}_{count}"
        taken.add(new.lower())
        distinct.append(new)
    return distinct


@dataclass(frozen=True)
class Keys:
    """How a launch's sizes become a problem, and how a tuned problem gives them back.

    Each size is a key, or was constant, or was a fixed multiple of a product of rounded-up keys.
    """

    names: dict[int, str]
    constants: dict[int, int]
    derived: dict[int, tuple[Fraction, Factors]]

    @classmethod
    def choose(
        cls, launches: Sequence[Sizes], sizes: dict[str, int], divisors: Sequence[int]
    ) -> Keys:
        """`sizes` gives each size's name and kind. `divisors` are likely block sizes."""
        columns = list(zip(*launches, strict=True))
        kinds = list(sizes.values())
        constants = {i: column[0] for i, column in enumerate(columns) if len(set(column)) == 1}
        derived: dict[int, tuple[Fraction, Factors]] = {}
        copies: dict[Sizes, int] = {}
        products = _Products(len(launches), divisors)
        varying = set(range(len(columns))) - constants.keys()
        for i in sorted(varying, key=lambda i: (kinds[i], sum(map(abs, columns[i])), i)):
            column = columns[i]
            if column in copies:
                derived[i] = Fraction(1), ((copies[column], 1),)
            elif kinds[i] != DECISIVE and (formula := products.explain(column)):
                derived[i] = formula
            elif len(copies) == _MAX_KEYS:
                derived[i] = Fraction(column[0]), ()
            else:
                copies[column] = i
                products.add_key(i, column)
        keys = sorted(copies.values())
        all_names = list(sizes)
        names = distinct_names((all_names[i] for i in keys), _MAX_KEY_TEXT // max(len(keys), 1) - 4)
        return cls(dict(zip(keys, names, strict=True)), constants, derived)

    @classmethod
    def from_json(cls, stored: dict[str, Any], size_names: Iterable[str]) -> Keys:
        at = {name: i for i, name in enumerate(size_names)}
        return cls(
            {at[name]: key for name, key in stored["keys"].items()},
            {at[name]: value for name, value in stored["constants"].items()},
            {
                at[name]: (Fraction(scale), tuple((at[key], divisor) for key, divisor in factors))
                for name, (scale, factors) in stored["derived"].items()
            },
        )

    def to_json(self, size_names: Iterable[str]) -> dict[str, Any]:
        names = list(size_names)
        return {
            "keys": {names[i]: key for i, key in self.names.items()},
            "constants": {names[i]: value for i, value in self.constants.items()},
            "derived": {
                names[i]: [str(scale), [[names[key], divisor] for key, divisor in factors]]
                for i, (scale, factors) in self.derived.items()
            },
        }

    def problem(self, operation: str, sizes: Sequence[int]) -> Problem:
        keys = {name: sizes[i] for i, name in self.names.items()}
        return Problem(operation, **(keys or {"launch": 1}))

    def sizes(self, keys: Iterable[int]) -> Sizes:
        """All sizes of the launch with these values of the keys."""
        sizes = {**self.constants, **dict(zip(self.names, keys, strict=True))}
        for i, (scale, factors) in self.derived.items():
            sizes[i] = math.ceil(scale * math.prod(-(-sizes[key] // by) for key, by in factors))
        return tuple(sizes[i] for i in range(len(sizes)))

    def copies(self) -> dict[int, int]:
        """The sizes that always equalled a key, each with that key."""
        return {
            i: factors[0][0]
            for i, (scale, factors) in self.derived.items()
            if scale == 1 and [divisor for _, divisor in factors] == [1]
        }

    def samples(self, launches: Sequence[Sizes]) -> list[list[int]]:
        """Each key's values. Of many: the smallest, and one for each power-of-two factor."""
        samples = []
        for i in self.names:
            seen = sorted({sizes[i] for sizes in launches})
            by_factor = {math.gcd(value, 256): value for value in seen}
            samples.append(sorted({*seen[:_MAX_SAMPLES], *by_factor.values()}))
        return samples


class _Products:
    """Products of the keys so far, found by their columns up to a scale."""

    def __init__(self, launches: int, divisors: Sequence[int]) -> None:
        is_telling = launches >= _LAUNCHES_FOR_PRODUCTS
        self._divisors = [1, *divisors] if is_telling else [1]
        self._max_factors = _MAX_FACTORS if is_telling else 1
        self._all: list[tuple[Factors, Sizes]] = [((), (1,) * launches)]
        self._simplest: dict[Sizes, tuple[int, Factors]] = {}

    def add_key(self, position: int, column: Sizes) -> None:
        stems = self._all if len(self._all) < _MAX_PRODUCTS else self._all[:1]
        stems = [stem for stem in stems if len(stem[0]) < self._max_factors]
        for divisor in self._divisors:
            blocks = [-(-value // divisor) for value in column]
            for stem, stem_column in stems:
                factors = (*stem, (position, divisor))
                product = tuple(a * b for a, b in zip(stem_column, blocks, strict=True))
                self._all.append((factors, product))
                if scale := math.gcd(*product):
                    reduced = tuple(value // scale for value in product)
                    known = self._simplest.get(reduced)
                    if known is None or len(factors) < len(known[1]):
                        self._simplest[reduced] = scale, factors

    def explain(self, column: Sizes) -> tuple[Fraction, Factors] | None:
        scale = math.gcd(*column)
        known = self._simplest.get(tuple(value // scale for value in column))
        return None if known is None else (Fraction(scale, known[0]), known[1])
