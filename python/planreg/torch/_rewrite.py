"""Inductor's pass, which hands layers to planreg."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.fx_passes.reinplace import inplaceable_ops
from torch._inductor.graph import GraphLowering
from torch.utils._python_dispatch import _disable_current_modes

from planreg._errors import Error
from planreg.torch._forms import Form, Tensor, empty_channels_last
from planreg.torch._guards import Switches
from planreg.torch._matching import (
    CONVOLUTION,
    LAYERS,
    Match,
    Node,
    aten,
    axis_order,
    match_layer,
    value_of,
)
from planreg.torch._report import Layer, Row

_STRIDE_READERS = (
    aten.as_strided.default,
    aten.as_strided_scatter.default,
    aten.resize.default,
    aten.view.dtype,
    aten.view_as_complex.default,
    # Inductor runs these in place on what, by its strides, seems to be a reshaped copy.
    aten.diagonal_scatter.default,
    aten.select_scatter.default,
    aten.slice_scatter.default,
    *inplaceable_ops,
)


@dataclass(frozen=True)
class Placement:
    """What stands for a layer in the graph."""

    operator: Any
    number: int
    weight_axes: str = ""  # How constant weights must lie, outermost first.


# Fills in the row, and raises an Error, with the reason, to leave the layer to PyTorch.
Placer = Callable[[Match, Row], Placement]


def layer_name(node: Node) -> str:
    """The path of the module that made the node, such as "layer1.0.conv1"."""
    # Layers that Inductor merged have no path, but the view of their source has the first one's.
    views = [one for one in node.all_input_nodes if one.target is aten.reshape.default]
    stacks = filter(None, (one.meta.get("nn_module_stack") for one in (node, *views)))
    paths = [path for path, _ in next(stacks, {}).values()]
    inner = re.sub(r"^\w+\['\w+'\]|\._modules", "", paths[-1]) if paths else ""
    return ".".join(re.findall(r"\w+", inner)) or str(node.name)


class Rewrite(CustomGraphPass):  # type: ignore[misc]
    def __init__(self, place: Placer, earlier_pass: Callable[[Any], None] | None) -> None:
        self.rows: list[Row] = []
        self._place = place
        self._earlier_pass = earlier_pass

    def uuid(self) -> None:
        """Turns off Inductor's cache of whole graphs: a layer's number holds in one process."""

    def __deepcopy__(self, memo: object) -> Rewrite:
        return self  # Inductor copies its options.

    def __call__(self, graph: Any) -> None:
        if self._earlier_pass:
            self._earlier_pass(graph)
        switches = Switches.now()
        prefers_channels_last = GraphLowering.decide_layout_opt(
            graph.owning_module, is_inference=True
        )
        laid_out: dict[tuple[Node, Form, str], Node] = {}
        replaced: dict[Node, Tensor] = {}
        for node in [node for node in graph.nodes if node.target in LAYERS]:
            row = Row(Layer(layer_name(node)))
            self.rows.append(row)
            try:
                match = match_layer(node)
                is_constant = match.weights.op == "get_attr"
                tag = "any" if is_constant else match.given_weights_tag()
                match.form = switches.apply(replace(match.form, weights_tag=tag))
                placement = self._place(match, row)
            except Error as error:
                row.layer = replace(row.layer, reason=str(error))
                continue
            with graph.inserting_before(match.end):
                if placement.weight_axes:
                    key = match.weights, match.form, placement.weight_axes
                    match.weights = laid_out[key] = laid_out.get(key) or _lay_out(*key)
                replaced[_substitute(match, placement)] = value_of(match.end)
        _restore_strides(graph, replaced)
        if replaced:
            _flatten_searches(graph)
        # Inductor would choose the layout by the few convolutions that are left.
        if prefers_channels_last and graph.find_nodes(op="call_function", target=CONVOLUTION):
            config.force_layout_optimization = True
        # This frees the weights that were laid out anew.
        targets = {node.target for node in graph.find_nodes(op="get_attr")}
        for target in {node.target for node, _, _ in laid_out} - targets:
            delattr(graph.owning_module, target)


def _lay_out(node: Node, form: Form, axes: str) -> Node:
    module = node.graph.owning_module
    with _disable_current_modes():
        weights = getattr(module, node.target).detach()
        if form.filter:
            weights = weights.unflatten(0, (form.groups, -1))
        if form.operation == "deconv":
            weights = weights.transpose(1, 2)
        order = [ord(letter) - ord("a") for letter in axes]
        order += [axis for axis in range(weights.dim()) if axis not in order]
        weights = weights.permute(order).contiguous().permute(_inverse(order))
    name = f"{node.target}_{axes}_{len(module._buffers)}"
    module.register_buffer(name, weights)
    constant = node.graph.get_attr(name)
    constant.meta["val"] = value_of(node).fake_mode.from_tensor(weights, static_shapes=True)
    return constant


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=lambda i: order[i] % len(order))


def _call(graph: Any, mode: Any, target: Any, *arguments: object, **keywords: object) -> Node:
    node = graph.call_function(target, arguments, keywords)
    with mode:
        node.meta["val"] = target(*torch.fx.map_arg(arguments, value_of), **keywords)
    return node


def _substitute(match: Match, placement: Placement) -> Node:
    """Gives the node that takes the place of `match.end`."""
    mode = value_of(match.source).fake_mode
    call = functools.partial(_call, match.end.graph, mode)
    inputs = [match.source, match.weights]
    for operand, views in match.operands:
        if views is None:
            operand = call(aten.reshape.default, operand, [-1])
        for view in reversed(views or []):
            is_permute = view.target is aten.permute.default
            undo = _inverse(view.args[1]) if is_permute else [-1, match.form.out_channels]
            operand = call(view.target, operand, undo)
        inputs.append(operand)
    result = call(placement.operator, placement.number, inputs)
    with mode:
        # Inductor gives the operator its inputs with the strides of these.
        wanted = [empty_channels_last(value, value.shape) for value in map(value_of, inputs)]
    wanted[1] = value_of(match.weights)
    result.meta["eager_input_vals"] = (placement.number, wanted), {}
    for view in match.views:
        result = call(view.target, result, view.args[1])
    match.end.replace_all_uses_with(result)
    _erase_unused(match.end)
    return result


def _reads_strides(node: Node) -> bool:
    """Higher-order operators include those that write to a view, which they describe by strides."""
    return (
        node.target in _STRIDE_READERS
        or isinstance(node.target, torch._ops.HigherOrderOperator)
        or torch.Tag.needs_fixed_stride_order in getattr(node.target, "tags", ())
    )


def _restore_strides(graph: Any, replaced: dict[Node, Tensor]) -> None:
    """Gives a result the layout of the value that it replaced, if that can change what follows."""
    reached = set(filter(_reads_strides, graph.nodes))
    for node in reversed(graph.nodes):
        if node in reached and node not in replaced:
            reached.update(node.all_input_nodes)
    for node, value in replaced.items():
        if node not in reached or (order := axis_order(value)) == axis_order(value_of(node)):
            continue
        order += [axis for axis in range(value.dim()) if axis not in order]
        call, users = functools.partial(_call, graph, value.fake_mode), list(node.users)
        with graph.inserting_before(node.next):
            copy = call(aten.permute.default, node, order)
            copy = call(aten.clone.default, copy, memory_format=torch.contiguous_format)
            copy = call(aten.permute.default, copy, _inverse(order))
        for user in reached.intersection(users) - replaced.keys():
            user.replace_input_with(node, copy)


def _flatten_searches(graph: Any) -> None:
    """Over several axes, Inductor's argmax and argmin count in the order of memory."""
    for node in graph.nodes:
        if node.target in (aten.argmax.default, aten.argmin.default):
            source, axis = (*node.args, None)[:2]
            if axis is None and (rank := value_of(source).dim()) > 1:
                with graph.inserting_before(node):
                    mode, sizes = value_of(source).fake_mode, [1] * (rank - 1) + [-1]
                    node.update_arg(0, _call(graph, mode, aten.reshape.default, source, sizes))


def _erase_unused(node: Node) -> None:
    if not node.users and node.op != "placeholder" and not node._erased:
        inputs = node.all_input_nodes
        node.graph.erase_node(node)
        for one in inputs:
            _erase_unused(one)
