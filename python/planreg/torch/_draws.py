"""Random layers like those of real networks, on which PyTorch's operators are timed."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from planreg.torch._forms import Form, Shape

# The larger layers take about a millisecond on an H100, and longer ones only cost time.
_MOST_PRODUCTS = {torch.float16: 1.5e11, torch.float32: 1.5e10}
_MOST_ELEMENTS = 2**27
_SHARES = {
    "pointwise": 20,
    "spatial": 22,
    "depthwise": 12,
    "grouped": 3,
    "few_inputs": 5,
    "deconv": 8,
    "volume": 1,
    "matmul": 200,  # These need no search, and so are quick to time.
}


def draw_layers() -> Iterator[tuple[Form, Shape]]:
    """An endless series, the same on each call."""
    source = random.Random(1)
    while True:
        form, shape = _draw(source, source.choices(list(_SHARES), list(_SHARES.values()))[0])
        dtype = source.choice([torch.float16, torch.float32])
        allows_tf32 = dtype == torch.float32 and source.random() < 0.5
        result = form.result_shape(shape)
        products = math.prod((*result, *form.filter, shape[1])) // form.groups
        elements = max(math.prod(shape), math.prod(result))
        most = _MOST_PRODUCTS[dtype] * (4 if allows_tf32 else 1)
        if products <= most and elements <= _MOST_ELEMENTS:
            yield replace(form, dtype=dtype, allows_tf32=allows_tf32), shape


def _draw(source: random.Random, kind: str) -> tuple[Form, Shape]:
    def size(low: float, high: float, unit: int = 1) -> int:
        value = math.exp(source.uniform(math.log(low), math.log(high)))
        return max(round(value / unit), 1) * unit

    def channels(low: float, high: float) -> int:
        count = size(low, high)
        unit = source.choice([8, 32, 64, 64] if count < 512 else [8, 64, 128, 256])
        return size(count, count, unit if unit <= count else 8)

    is_ragged = source.random() < 0.08
    if kind == "matmul":
        outputs = size(2, 8192) if is_ragged else channels(64, 8192)
        return Form("matmul", None, outputs), (size(1, 131072), channels(64, 8192))

    side = size(5, 320)
    inputs = channels(max(16, 1000 / side), min(2560, 40000 / side))
    outputs = size(1, 300) if is_ragged else channels(max(16, inputs / 6), min(2560, inputs * 6))
    width, stride, groups = source.choice([3, 3, 3, 3, 3, 5]), source.choice([1, 1, 1, 2]), 1
    if kind == "pointwise":
        width, stride = 1, source.choice([1] * 5 + [2])
    elif kind == "depthwise":
        width, outputs, groups = source.choice([3, 3, 5, 7]), inputs, inputs
    elif kind == "grouped":
        groups = source.choice([2, 4, 8, 32])
        inputs = outputs = size(inputs, inputs, 4 * groups)
    elif kind == "few_inputs":
        side, inputs, outputs = size(64, 640), source.choice([1, 3, 3, 3, 4]), channels(16, 128)
        width, stride = source.choice([(3, 1), (3, 2), (7, 2), (4, 4), (16, 16)])
    elif kind == "deconv":
        width, stride = source.choice([2, 2, 3, 4]), 2
    # Images are never square, so no layer of a usual benchmark is drawn.
    image: Shape = side, side + size(1, side / 2)
    if kind == "volume":
        image, width = (size(4, 32), *(min(n, 56) for n in image)), 3
    padding = 0 if width == stride else (width - 1) // 2
    geometry: list[Any] = [(n,) * len(image) for n in (width, stride, padding, 1, 0)]
    form = Form("deconv" if kind == "deconv" else "conv", None, outputs, *geometry)
    return replace(form, groups=groups), (size(0.7, 64), inputs, *image)
