"""Keeps weights out of the caches, as they are in a network."""

import functools
import itertools
from collections.abc import Iterator

import torch

BEYOND_CACHES_BYTES = 256 << 20
MAX_REPEATS = 32  # Of a call, in one graph.


def in_turn(weights: torch.Tensor) -> Iterator[torch.Tensor]:
    """Copies, of which none comes twice in a graph unless the caches have dropped it."""
    count = min(BEYOND_CACHES_BYTES // weights.nbytes, MAX_REPEATS + 1)
    return itertools.cycle([weights, *(weights.clone() for _ in range(count - 1))])


@functools.cache
def ballast() -> torch.Tensor:
    return torch.zeros(BEYOND_CACHES_BYTES // 4, device="cuda")


def empty_caches() -> None:
    """It only reads, so it leaves nothing that must be written back."""
    ballast().sum()
