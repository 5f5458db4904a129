"""What a layer computes, as a problem for planreg and as operators of PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

from planreg._core import Problem

Tensor = Any  # PyTorch is not there when types are checked.
Shape = tuple[int, ...]

TYPE_NAMES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}

# Each takes the value so far, and then its constants or its operand.
_POST_OPS: dict[str, Callable[..., Tensor]] = {
    "relu": lambda x, slope=0: functional.leaky_relu(x, slope) if slope else x.relu(),
    "clip": torch.clamp,
    "gelu_erf": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "swish": lambda x, slope: functional.silu(x) if slope == 1 else x * (slope * x).sigmoid(),
    "add": torch.add,
    "mul": torch.mul,
}


@dataclass(frozen=True)
class PostOp:
    kind: str
    constants: tuple[float, ...] = ()
    operand: str = ""  # "per_oc" or "per_tensor", if it has one.


@dataclass(frozen=True)
class Form:
    """A layer, but for the sizes of its source. A matmul has no spatial axes."""

    operation: str  # "conv", "deconv" or "matmul".
    dtype: Any
    out_channels: int
    filter: Shape = ()
    stride: Shape = ()
    padding: Shape = ()
    dilation: Shape = ()
    output_padding: Shape = ()
    groups: int = 1
    weights_tag: str = "any"
    has_bias: bool = False
    post_ops: tuple[PostOp, ...] = ()
    allows_tf32: bool = False
    is_deterministic: bool = False

    def tensor_names(self) -> list[str]:
        """What a plan calls the inputs, in the order in which the operator takes them."""
        operands = [f"post{i}" for i, post_op in enumerate(self.post_ops) if post_op.operand]
        return ["src", "wei", *["bia"] * self.has_bias, *operands]

    def axis_rules(self) -> list[tuple[int, int, int]]:
        """Each axis of the result has (source's * scale + offset) // divisor + 1 elements."""
        rules = [(1, -1, 1), (0, self.out_channels - 1, 1)]
        for axis, stride in enumerate(self.stride):
            overhang = (self.filter[axis] - 1) * self.dilation[axis] - 2 * self.padding[axis]
            if self.operation == "deconv":
                rules.append((stride, overhang + self.output_padding[axis] - stride, 1))
            else:
                rules.append((1, -overhang - 1, stride))
        return rules

    def result_shape(self, source: Sequence[int]) -> Shape:
        return tuple(
            (size * scale + offset) // divisor + 1 if scale else offset + 1
            for size, (scale, offset, divisor) in zip(source, self.axis_rules(), strict=True)
        )

    def pattern(self) -> str:
        """The problem's text, with {0} to {4} for the source's sizes and {5} on the result's."""
        name = TYPE_NAMES[self.dtype]
        steps = [
            ":".join([one.kind, *([name, one.operand] if one.operand else map(str, one.constants))])
            for one in self.post_ops
        ]
        words = [self.operation, f"--dt={name}", f"--wtag={self.weights_tag}"]
        words += [f"--bia-dt={name}"] * self.has_bias
        words += [f"--attr-post-ops={'+'.join(steps)}"] * bool(steps)
        words += ["--attr-fpmath=tf32"] * self.allows_tf32
        words += ["--attr-deterministic=true"] * self.is_deterministic
        if self.operation == "matmul":
            return " ".join([*words, "--stag=ab --dtag=ab {0}x{1}:{1}x{6}"])
        sizes = f"g{self.groups}mb{{0}}ic{{1}}oc{{6}}"
        for i, axis in enumerate("dhw"[-len(self.filter) :]):
            sizes += f"i{axis}{{{i + 2}}}o{axis}{{{i + 7}}}k{axis}{self.filter[i]}"
            sizes += f"s{axis}{self.stride[i]}p{axis}{self.padding[i]}d{axis}{self.dilation[i] - 1}"
        return " ".join([*words, "--dir=FWD_I --stag=axb --dtag=axb", sizes])

    def problem(self, source: Sequence[int]) -> Problem:
        unused = [0] * (5 - len(source))
        return Problem.parse(self.pattern().format(*source, *unused, *self.result_shape(source)))

    def run_by_pytorch(self, source: Tensor, weights: Tensor, *others: Tensor) -> Tensor:
        operands = iter(others)
        bias = next(operands) if self.has_bias else None
        if self.operation == "matmul":
            result = functional.linear(source, weights.t(), bias)
        else:
            is_transposed = self.operation == "deconv"
            if weights.dim() > source.dim():  # They were laid out for a plan.
                weights = (weights.transpose(1, 2) if is_transposed else weights).flatten(0, 1)
            geometry = self.stride, self.padding, self.dilation, is_transposed, self.output_padding
            result = torch.convolution(source, weights, bias, *geometry, self.groups)
        for post_op in self.post_ops:
            arguments = [next(operands)] if post_op.operand else post_op.constants
            if post_op.operand == "per_oc":
                arguments = [arguments[0].view(-1, *[1] * len(self.filter))]  # type: ignore[union-attr]
            result = _POST_OPS[post_op.kind](result, *arguments)
        return result


def empty_channels_last(like: Tensor, shape: Sequence[int]) -> Tensor:
    """A tensor whose second axis is innermost, which makes a matrix row-major."""
    strides, stride = [1] * len(shape), 1
    for axis in (1, *range(len(shape) - 1, 1, -1), 0) if len(shape) > 1 else ():
        strides[axis], stride = stride, stride * shape[axis]
    return like.new_empty_strided(shape, strides)
