"""The four operations of the benchmark, and their shapes."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

Shape = tuple[int, ...]
Call = Callable[[], Any]

DEVICE = "cuda"


def _between(draw: random.Random, low: int, high: int, step: int = 1) -> int:
    return step * round(math.exp(draw.uniform(math.log(low), math.log(high))) / step)


def _normal(*shape: int, scale: float = 1) -> Any:
    return torch.randn(shape, dtype=torch.bfloat16, device=DEVICE).mul_(scale)


def _draw_delta_rule(draw: random.Random) -> Shape | None:
    batch, length = _between(draw, 1, 32), _between(draw, 40, 8192)
    return (batch, length) if batch * length <= 32768 else None


def _delta_rule(batch: int, length: int) -> Call:
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    q, k, v = (_normal(batch, length, 16, 128) for _ in range(3))
    gate = torch.nn.functional.logsigmoid(_normal(batch, length, 16).float() + 2)
    beta = _normal(batch, length, 16).sigmoid()
    return lambda: chunk_gated_delta_rule(
        q, k, v, gate, beta, output_final_state=True, use_qk_l2norm_in_kernel=True
    )[0]


def _draw_swiglu(draw: random.Random) -> Shape | None:
    batch, length = _between(draw, 1, 8), _between(draw, 1, 4096)
    widths = draw.choice([(1024, 3072), (1536, 8960), (2048, 8192), (4096, 14336)])
    return (batch, length, *widths) if batch * length <= 8192 else None


def _swiglu(batch: int, length: int, width: int, hidden: int) -> Call:
    from liger_kernel.ops.mlp import gemm_swiglu

    x = _normal(batch, length, width)
    gate, up = (_normal(hidden, width, scale=width**-0.5) for _ in range(2))
    return lambda: gemm_swiglu(x, gate, up, 1.0, store_preact=False)[0]


def _draw_matmul(draw: random.Random) -> Shape | None:
    return _between(draw, 1, 8192), _between(draw, 512, 16384, 128), _between(draw, 512, 16384, 128)


def _matmul(m: int, n: int, k: int) -> Call:
    from kernels import matmul

    a, weights = _normal(m, k), _normal(n, k, scale=k**-0.5)
    return lambda: matmul(a, weights)


def _draw_attention(draw: random.Random) -> Shape | None:
    heads, keys = _between(draw, 4, 512), _between(draw, 32, 8192)
    queries = draw.choice([1, keys, keys, _between(draw, 1, keys)])
    shape = heads, queries, keys, draw.choice([64, 128]), draw.choice([0, 1])
    return shape if heads * queries * keys <= 2**29 and heads * keys <= 2**20 else None


def _attention(heads: int, queries: int, keys: int, features: int, causal: int) -> Call:
    from kernels import attention

    q, k, v = (_normal(heads, length, features) for length in (queries, keys, keys))
    return lambda: attention(q, k, v, bool(causal))


@dataclass(frozen=True)
class Workload:
    draw: Callable[[random.Random], Shape | None]
    make: Callable[..., Call]  # Makes a shape's inputs.

    def shapes(self) -> tuple[list[Shape], list[Shape]]:
        """32 shapes to tune on, and 200 others."""
        generator = random.Random(1)
        shapes: dict[Shape, None] = {}
        while len(shapes) < 232:
            if shape := self.draw(generator):
                shapes[shape] = None
        return list(shapes)[:32], list(shapes)[32:]


WORKLOADS = {
    "delta_rule": Workload(_draw_delta_rule, _delta_rule),
    "swiglu": Workload(_draw_swiglu, _swiglu),
    "matmul": Workload(_draw_matmul, _matmul),
    "attention": Workload(_draw_attention, _attention),
}
