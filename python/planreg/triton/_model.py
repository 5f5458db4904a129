"""Ranks the configurations of one operation for a launch."""

from __future__ import annotations

import operator
from collections.abc import Iterator

from planreg import _core
from planreg._lookup import Selector, compile_query
from planreg.triton import _keys
from planreg.triton._history import Note
from planreg.triton._launch import Config

_MOST_RANKED = 1024
_ALL_TIMED = compile_query({"scope": "timed"})


class Model:
    def __init__(self, operation: str, note: Note, selector: Selector) -> None:
        self.operation = operation
        self.note = note
        self.selector = selector
        keys = note.keys
        self._names = list(note.subject.sizes)
        self._kinds = list(note.subject.sizes.values())
        self.reads_grid = any(self._kinds[i] == _keys.GRID for i in keys.names)
        self._copies = keys.copies()
        # Each is given position 0 twice, so that it always gives a tuple.
        self._dropped = operator.itemgetter(0, 0, *[*self._copies, *keys.constants])
        self._originals = operator.itemgetter(0, 0, *self._copies.values())
        self._constants = tuple(keys.constants.values())

    def problem(self, sizes: _keys.Sizes) -> _core.Problem:
        return self.note.keys.problem(self.operation, sizes)

    def surprise(self, sizes: _keys.Sizes) -> tuple[str, bool] | None:
        """Names a size that the keys cannot tell, and says if Triton would tune again for it."""
        if self._dropped(sizes) == self._originals(sizes) + self._constants:
            return None
        constants = self.note.keys.constants
        expected = {i: (value, str(value)) for i, value in constants.items()}
        expected |= {
            i: (sizes[key], f"equal to {self._names[key]}") for i, key in self._copies.items()
        }
        differing = (i for i, (value, _) in expected.items() if sizes[i] != value)
        i = min(differing, key=lambda i: (self._kinds[i], i))
        text = f"{self._names[i]} is {sizes[i]}, and was always {expected[i][1]} in tuning"
        return text, self._kinds[i] == _keys.DECISIVE

    def first(self, problem: _core.Problem) -> str:
        names = self.selector._core.names(problem, 1, None)
        return names[0] if names else ""

    def ranking(self, problem: _core.Problem, allowed: dict[str, Config]) -> Iterator[Config]:
        """Those of `allowed` that the file offers: the kept ones, and then the rest."""
        names = self.selector._core.names
        seen = set()
        for query in None, _ALL_TIMED:
            for name in names(problem, _MOST_RANKED, query):
                if name in allowed and name not in seen:
                    seen.add(name)
                    yield allowed[name]

    def states(self, problem: _core.Problem) -> dict[str, str]:
        """Every configuration that the file has. The kept ones are "active"."""
        return {one.kernel: one.state for one in self.selector.explain(problem).kernels}
