"""Finds the layers of a graph of ATen operators, and what can be fused into each."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from planreg._errors import NothingFitsError
from planreg.torch._forms import TYPE_NAMES, Form, PostOp, Shape, Tensor

Node = Any
aten = torch.ops.aten

CONVOLUTION = aten.convolution.default
BATCHED = "it is a batched product"
_FAST_PATH = "its layers are one operator until torch.backends.mha.set_fastpath_enabled(False)"
_NEVER_TAKEN = {
    aten.bmm.default: BATCHED,
    aten.baddbmm.default: BATCHED,
    aten._native_multi_head_attention.default: _FAST_PATH,
    aten._transformer_encoder_layer_fwd.default: _FAST_PATH,
}
LAYERS = CONVOLUTION, aten.addmm.default, aten.mm.default, *_NEVER_TAKEN
_VIEWS = aten.reshape.default, aten.permute.default
_BINARY = {aten.add.Tensor: "add", aten.mul.Tensor: "mul"}
_CAST = torch.ops.prims.convert_element_type.default
_MAX_POST_OPS = 6
_MAX_ACTIVATION_NODES = 12
_ALIGNMENT = 16

# Activations as Inductor decomposes them, or as models spell them out. # is a constant.
_CUBIC = "add(x,mul({},0.044715)),0.7978845608028654"
_ACTIVATIONS = [
    (re.compile(re.escape(formula).replace(r"\#", r"(-?[\d.]+(?:e-?\d+)?)")), kind)
    for formula, kind in {
        "relu(x)": "relu",
        "where(gt(x,0),x,mul(x,#))": "relu",
        "clamp_max(clamp_min(x,#),#)": "clip",
        "div(x,add(exp(neg(x)),1))": "swish",
        "mul(x,sigmoid(x))": "swish",
        "mul(x,sigmoid(mul(x,#)))": "swish",
        "mul(mul(x,0.5),add(erf(mul(x,0.7071067811865476)),1))": "gelu_erf",
        f"mul(mul(x,0.5),add(tanh(mul({_CUBIC.format('mul(mul(x,x),x)')})),1))": "gelu_tanh",
        f"mul(mul(x,0.5),add(tanh(mul({_CUBIC.format('pow(x,3)')})),1))": "gelu_tanh",
    }.items()
]


@dataclass
class Match:
    """A layer and its epilogue. `end`, seen through `views`, is the layer's result."""

    form: Form
    shape: Shape  # The source's, in the call that is being compiled.
    source: Node
    weights: Node
    end: Node
    views: list[Node] = field(default_factory=list)
    # The bias and the post-ops' operands, each with the views that lie before it.
    operands: list[tuple[Node, list[Node] | None]] = field(default_factory=list)

    def given_weights_tag(self) -> str:
        """A plan's weights have axes for the group, the output, the input and then the filter."""
        weights = value_of(self.weights)
        letters = {"conv": ["ab", *"cdef"], "deconv": ["ac", *"bdef"], "matmul": ["a", "b"]}
        order = sorted(range(weights.dim()), key=lambda axis: -weights.stride(axis))
        return "".join(letters[self.form.operation][axis] for axis in order)

    def needs_own_pass(self) -> bool:
        """Whether Inductor would launch a kernel just for the epilogue."""
        has_epilogue = self.form.post_ops or (self.form.has_bias and self.form.filter)
        return bool(has_epilogue) and _is_stored(self.end)


def value_of(node: Node) -> Tensor:
    return node.meta["val"]


def axis_order(value: Tensor) -> list[int]:
    """The axes that are longer than 1, outermost first."""
    sizes, strides = _sizes_now(value.shape), _sizes_now(value.stride())
    return sorted((axis for axis, size in enumerate(sizes) if size > 1), key=lambda a: -strides[a])


def match_layer(node: Node) -> Match:
    """Raises NothingFitsError, with the reason, for a layer that no plan could take."""
    if node.target in _NEVER_TAKEN:
        raise NothingFitsError(_NEVER_TAKEN[node.target])
    if node.target is CONVOLUTION:
        source, weights, bias, stride, padding, dilation, is_transposed, extra, groups = node.args
    else:
        bias, source, weights = (None, *node.args)[-3:]
    x, w = value_of(source), value_of(weights)
    if x.dtype not in TYPE_NAMES:
        raise NothingFitsError(f"its type is {x.dtype}")
    if not all(isinstance(size, int) for size in w.shape):
        raise NothingFitsError("its weights vary in size")
    shape = _sizes_now(x.shape)
    if 0 in (*shape, *w.shape):
        raise NothingFitsError("it is empty")
    if not (_is_dense(x) and _is_dense(w)):
        raise NothingFitsError("its source or weights are strided, broadcast or misaligned")
    if node.target is CONVOLUTION:
        rank = w.dim() - 2
        lists: list[Any] = [tuple(one * rank)[:rank] for one in (stride, padding, dilation, extra)]
        if x.dim() != w.dim() or not all(type(n) is int for n in sum(lists, (groups,))):
            raise NothingFitsError("its geometry varies")
        name, channels = ("deconv", w.size(1) * groups) if is_transposed else ("conv", w.size(0))
        form = Form(name, x.dtype, channels, tuple(w.shape[2:]), *lists)
        form = replace(form, groups=groups)
    else:
        form = Form("matmul", x.dtype, w.size(1))

    match = Match(form, shape, source, weights, node)
    bias_axis = 0 if form.filter else -1
    if node.kwargs or (bias is not None and not _take_operand(match, "add", bias, bias_axis, [])):
        raise NothingFitsError("it is scaled, or its bias is neither a vector nor a whole matrix")
    _take_epilogue(match)
    return match


def _take_epilogue(match: Match) -> None:
    current, views = match.end, list[Node]()
    channel_axis = 1 - value_of(current).dim()  # Counted from the last, as broadcasting does.
    while len(match.form.post_ops) < _MAX_POST_OPS:
        user = next(iter(current.users)) if len(current.users) == 1 else None
        if activation := _find_activation(current):
            post_op, current = activation
            match.form = replace(match.form, post_ops=(*match.form.post_ops, post_op))
        elif user is None or user.kwargs:
            return
        elif user.target in _VIEWS:
            if user.target is aten.permute.default:
                rank = len(user.args[1])
                channel_axis = [a % rank for a in user.args[1]].index(channel_axis + rank) - rank
            elif views or match.form.filter or not _has_channels(user, -1, match.form):
                return
            current, views = user, [*views, user]
            continue
        elif user.target in _BINARY and _is_like(value_of(user), value_of(current)):
            other = user.args[user.args[0] is current]
            if other is current or not _take_operand(
                match, _BINARY[user.target], other, channel_axis, views, current
            ):
                return
            current = user
        else:
            return
        match.end, match.views = current, views


def _take_operand(
    match: Match, kind: str, node: Node, channel_axis: int, views: list[Node], onto: Node = None
) -> bool:
    form = match.form
    value = value_of(node) if _is_node(node) else None
    if not isinstance(value, torch.Tensor) or value.dtype != form.dtype or not _is_dense(value):
        return False
    is_vector = statically_known_true(value.numel() == form.out_channels)
    if is_vector and _has_channels(node, channel_axis, form):
        if kind == "add" and not form.has_bias and not form.post_ops:
            match.form = replace(form, has_bias=True)
        else:
            match.form = replace(form, post_ops=(*form.post_ops, PostOp(kind, operand="per_oc")))
        match.operands.append((node, None))
    elif _is_like(value, value_of(onto or match.end)):
        match.form = replace(form, post_ops=(*form.post_ops, PostOp(kind, operand="per_tensor")))
        match.operands.append((node, views))
    else:
        return False
    return True


def _find_activation(x: Node) -> tuple[PostOp, Node] | None:
    """Spells out the nodes that follow from `x` alone, until they are a formula that is known."""
    texts = {x: "x"}
    types = value_of(x).dtype, torch.float32
    for _ in range(_MAX_ACTIVATION_NODES):
        users = [user for node in texts for user in node.users if user not in texts]
        user = min(users, default=None)  # Nodes compare by their place in the graph.
        if user is None or user.kwargs or not isinstance(user.target, torch._ops.OpOverload):
            return None
        if user.target is _CAST and user.args[1] in types:
            texts[user] = texts[user.args[0]]
        elif all(type(a) in (int, float) or (_is_node(a) and a in texts) for a in user.args):
            words = [texts.get(a) or repr(float(a)).removesuffix(".0") for a in user.args]
            texts[user] = f"{user.target.overloadpacket.__name__}({','.join(words)})"
        else:
            return None
        if len(set(users)) == 1 and all(
            other in texts for node in texts if node is not user for other in node.users
        ):
            for pattern, kind in _ACTIVATIONS:
                if (found := pattern.fullmatch(texts[user])) and value_of(user).dtype == types[0]:
                    constants = found.groups() or ["1"] * (kind == "swish")
                    return PostOp(kind, tuple(map(float, constants))), user
    return None


def _is_node(argument: object) -> bool:
    return isinstance(argument, torch.fx.Node)


def _sizes_now(sizes: Any) -> Shape:
    """The present values of sizes that may vary. Asking in any other way would fix them."""
    values = tuple(size if isinstance(size, int) else size.node.hint for size in sizes)
    if None in values:
        raise NothingFitsError("its sizes depend on data")
    return values


def _is_dense(value: Tensor) -> bool:
    expected = 1
    for stride, size in sorted(zip(*map(_sizes_now, (value.stride(), value.shape)), strict=True)):
        if size > 1 and stride != expected:
            return False
        expected *= size
    return _sizes_now([value.storage_offset()])[0] * int(value.itemsize) % _ALIGNMENT == 0


def _has_channels(node: Node, axis: int, form: Form) -> bool:
    value = value_of(node)
    return value.dim() >= -axis and statically_known_true(value.size(axis) == form.out_channels)  # type: ignore[no-any-return]


def _is_like(a: Tensor, b: Tensor) -> bool:
    same_kind = (a.dtype, a.device, a.dim()) == (b.dtype, b.device, b.dim())
    return same_kind and statically_known_true(sym_eq(a.shape, b.shape))


def _is_stored(node: Node) -> bool:
    """Whether a user needs it in memory, so that Inductor cannot compute it on the way."""
    return any(
        user.op == "output"
        or user.target in LAYERS
        or getattr(user.target, "namespace", "") == "planreg"
        or (user.target in _VIEWS and _is_stored(user))
        for user in node.users
    )
