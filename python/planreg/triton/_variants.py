"""Makes up the launches that compiling ahead needs, from one real launch."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Sequence

from planreg.triton._history import Note
from planreg.triton._launch import Config, Launch

_MAX_COMBINATIONS = 4096
_MAX_PROGRAMS = 128  # For each configuration.


def _likely_values(seen: list[int], is_constexpr: bool) -> list[int]:
    """A key that took several values, and not only round ones, may take others."""
    if len(seen) <= 4 or all(value % 16 == 0 or value.bit_count() == 1 for value in seen):
        return seen
    if not is_constexpr:
        return [*seen, 1, 17, 256]
    if seen[0] >= 0 and seen[-1] <= _MAX_PROGRAMS:  # A count, such as a batch.
        return [*range(min(seen[0], 1), 2 ** (seen[-1] - 1).bit_length() + 1)]
    return seen


def variants(note: Note, launch: Launch, config: Config) -> list[Launch]:
    """The launch, and one for each other program that Triton may compile for the configuration."""
    keys, names = note.keys, list(note.subject.sizes)
    arguments = [
        (i, name)
        for i, name in enumerate(names)
        if i not in keys.constants and name in launch.named
    ]

    def with_keys(values: Sequence[int]) -> Launch:
        sizes = keys.sizes(values)
        changes = {name: type(launch.named[name])(sizes[i]) for i, name in arguments}
        args = tuple(changes.pop(name, one) for name, one in launch.positional.items())
        return Launch(launch.kernel, args, launch.kwargs | changes)

    choices = [
        _likely_values(seen, names[i] in launch.kernel.constexprs)
        for i, seen in zip(keys.names, note.samples, strict=True)
    ]
    # Each key keeps a value for each program. Round values of the others would hide its effect.
    odd = [min(values, key=lambda one: (one <= 1, math.gcd(one, 256))) for values in choices]
    for i, values in enumerate(choices):
        programs = {
            with_keys([*odd[:i], one, *odd[i + 1 :]]).program(config): one for one in values
        }
        choices[i] = list(programs.values())

    found: dict[Hashable, Launch] = {launch.program(config): launch}
    for combination in itertools.islice(itertools.product(*choices), _MAX_COMBINATIONS):
        variant = with_keys(combination)
        found.setdefault(variant.program(config), variant)
    return list(found.values())[: _MAX_PROGRAMS + 1]
