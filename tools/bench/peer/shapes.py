"""Restates planreg's problems as the operations that other libraries take."""

import math
from dataclasses import dataclass
from typing import Any

DATA_TYPES = ("f32", "f16", "bf16")
BYTE_TYPES = ("s8", "u8")


class UnsupportedError(Exception):
    """No peer can be given the same work."""


@dataclass(frozen=True)
class Conv:
    """A 2D or 3D convolution with equal padding on both sides, and one-based dilation."""

    direction: str
    groups: int
    src: tuple[int, ...]
    wei: tuple[int, ...]
    dst: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]

    @property
    def is_depthwise(self) -> bool:
        return self.groups > 1 and self.groups == self.src[1]


@dataclass(frozen=True)
class Product:
    """A batch of m×k by k×n products."""

    batch: int
    m: int
    n: int
    k: int
    # The storage orders that a peer may choose from: "NT" has the second operand transposed.
    orders: tuple[str, ...]


@dataclass(frozen=True)
class Norm:
    """A batch normalisation with a scale and a shift, of an image with two spatial axes."""

    direction: str  # FWD computes statistics, FWD_G is given them, and BWD has all gradients.
    src: tuple[int, ...]
    layouts: tuple[str, ...]


@dataclass(frozen=True)
class Case:
    shape: Conv | Product | Norm
    data_type: str  # One of DATA_TYPES, or "int8".
    allows_tf32: bool
    group: str  # Cases of one group share a geometric mean.
    has_wide_output: bool = False  # For int8: whether an output has four bytes.

    @property
    def arithmetic(self) -> str:
        return "tf32" if self.allows_tf32 else self.data_type


@dataclass(frozen=True)
class Timing:
    case: Case
    library: str
    setting: str
    time_ns: float
    first_call_ns: float | None = None  # Wall clock. Set for the library's default setting alone.


def symmetric_axis(
    size: int, output: int, kernel: int, stride: int, dilation: int
) -> tuple[int, int]:
    """An input size and a padding for both sides that give `output`. The size never grows."""
    reach = (output - 1) * stride + (kernel - 1) * dilation + 1
    padding = max(0, math.ceil((reach - size) / 2))
    if (size + 2 * padding - reach) // stride == 0:
        return size, padding
    if reach <= 2 * padding:
        raise UnsupportedError("PyTorch cannot express its padding")
    return reach - 2 * padding, padding


def make_conv(dims: dict[str, int], direction: str, *, is_deconv: bool) -> Conv:
    # A deconvolution is the convolution from its output to its input, run the other way.
    source, target = ("o", "i") if is_deconv else ("i", "o")
    if is_deconv:
        direction = {"FWD": "BWD_D", "BWD_D": "FWD"}.get(direction, direction)
    axes = "dhw" if dims["id"] * dims["od"] * dims["kd"] > 1 else "hw"
    outputs, kernel, stride = (tuple(dims[key + axis] for axis in axes) for key in target + "ks")
    dilation = tuple(dims["d" + axis] + 1 for axis in axes)
    given = (dims[source + axis] for axis in axes)
    inputs, padding = zip(
        *map(symmetric_axis, given, outputs, kernel, stride, dilation), strict=True
    )
    in_channels, out_channels = dims[source + "c"], dims[target + "c"]
    return Conv(
        direction=direction,
        groups=dims["g"],
        src=(dims["mb"], in_channels, *inputs),
        wei=(out_channels, in_channels // dims["g"], *kernel),
        dst=(dims["mb"], out_channels, *outputs),
        stride=stride,
        padding=padding,
        dilation=dilation,
    )


def make_inner_product(dims: dict[str, int], direction: str) -> Product:
    batch, outputs = dims["mb"], dims["oc"]
    inputs = dims["ic"] * dims["id"] * dims["ih"] * dims["iw"]
    if direction == "BWD_W":
        return Product(1, outputs, inputs, batch, ("TN",))
    if direction == "BWD_D":
        return Product(1, batch, inputs, outputs, ("NN", "NT"))
    return Product(1, batch, outputs, inputs, ("NT", "NN"))


def operand_orders(tag: str, rank: int) -> str:
    """N if the tag stores rows whole, T if columns, and both if it says neither."""
    column_axis, row_axis = "abcdef"[rank - 1], "abcdef"[rank - 2]
    if tag == "abx" or (tag.isalpha() and tag.endswith(column_axis)):
        return "N"
    return "T" if tag.isalpha() and tag.endswith(row_axis) else "NT"


def make_matmul(dims: dict[str, int], descriptor: str, options: dict[str, str]) -> Product:
    src, wei = ([int(size) for size in sizes.split("x")] for sizes in descriptor.split(":"))
    orders = tuple(
        first + second
        for first in operand_orders(options.get("stag", "any"), len(src))
        for second in operand_orders(options.get("wtag", "any"), len(wei))
    )
    if math.prod(wei[:-2]) == 1:
        return Product(1, dims["b"] * dims["m"], dims["n"], dims["k"], orders)
    if src[:-2] != wei[:-2]:
        raise UnsupportedError("a peer would have to copy the operand that broadcasts")
    return Product(dims["b"], dims["m"], dims["n"], dims["k"], orders)


def make_norm(dims: dict[str, int], direction: str, options: dict[str, str]) -> Norm:
    if "G" in options.get("flags", ""):
        if direction != "FWD":
            raise UnsupportedError("cuDNN has no backward pass for given statistics")
        direction = "FWD_G"
    tag = options.get("tag", "abx")
    layouts: tuple[str, ...] = ("channels last", "channels first")
    if tag in ("abx", "abc", "abcd", "abcde"):
        layouts = ("channels first",)
    elif tag in ("axb", "acb", "acdb", "acdeb"):
        layouts = ("channels last",)
    src = (dims["mb"], dims["ic"], dims["id"] * dims["ih"], dims["iw"])
    return Norm(direction if direction.startswith("FWD") else "BWD", src, layouts)


def read_types(operation: str, types: str) -> tuple[str, bool]:
    """Case.data_type and Case.has_wide_output for the value of --dt."""
    if types in DATA_TYPES:
        return types, False
    names = types.split(":")
    if operation in ("matmul", "ip") and all(name in BYTE_TYPES for name in names[:2]):
        return "int8", names[-1] in ("s32", "f32")
    raise UnsupportedError(
        f"peers take all tensors in one of {', '.join(DATA_TYPES)}, or a product of bytes"
    )


def row_band(rows: int) -> str:
    """Products of few rows are bound by memory, and those of many by arithmetic."""
    return "m1-16" if rows <= 16 else "m17-512" if rows <= 512 else "m513+"


def make_case(problem: dict[str, Any]) -> Case:
    """Reads one line of `regtool problem --json`."""
    operation, *words, descriptor = problem["problem"].split()
    options = dict(word.removeprefix("--").split("=", 1) for word in words)
    dims = problem["dims"]
    data_type, has_wide_output = read_types(operation, options.get("dt", "f32"))
    if not problem["operations"]:
        raise UnsupportedError("it has no work")
    direction = options.get("dir", "FWD")
    direction = "FWD" if direction.startswith("FWD") else direction.replace("WB", "W")

    shape: Conv | Product | Norm
    if operation in ("conv", "deconv"):
        shape = make_conv(dims, direction, is_deconv=operation == "deconv")
        operation = "depthwise" if shape.is_depthwise else operation
    elif operation == "ip":
        shape = make_inner_product(dims, direction)
    elif operation == "matmul":
        shape = make_matmul(dims, descriptor, options)
    elif operation == "bnorm":
        shape = make_norm(dims, direction, options)
        operation, direction = f"bnorm {options.get('tag', 'abx')}", shape.direction
    else:
        raise UnsupportedError(f"no peer runs {operation}")

    allows_tf32 = data_type == "f32" and options.get("attr-fpmath", "strict") != "strict"
    arithmetic = "tf32" if allows_tf32 else data_type
    if "mb" in dims:
        group = f"{operation} {direction} {arithmetic} mb{dims['mb']}"
    else:
        group = f"{operation} {arithmetic} {row_band(dims['m'])}"
    return Case(shape, data_type, allows_tf32, group, has_wide_output)
