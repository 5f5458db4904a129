"""Makes Dynamo compile again when something changes that a graph has taken for granted.

Dynamo has no public way to add a guard, so all that relies on its insides is here.
"""

from __future__ import annotations

import operator
import re
import weakref
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import GlobalStateSource
from torch._guards import TracingContext
from torch._subclasses import FakeTensor

from planreg.torch._forms import Form


class Switches(NamedTuple):
    """PyTorch's settings that decide a layer's numerics."""

    conv_tf32: bool
    matmul_tf32: bool
    conv_deterministic: bool
    matmul_deterministic: bool

    @classmethod
    def now(cls) -> Switches:
        precision = torch._C._get_fp32_precision_getter  # torch.backends is slow for a guard.
        is_deterministic = torch.are_deterministic_algorithms_enabled()
        return cls(
            torch._C._get_cudnn_enabled() and precision("cuda", "conv") == "tf32",
            precision("cuda", "matmul") == "tf32",
            is_deterministic or torch._C._get_cudnn_deterministic(),
            is_deterministic,
        )

    def apply(self, form: Form) -> Form:
        tf32 = self.conv_tf32 if form.filter else self.matmul_tf32
        return replace(
            form,
            allows_tf32=tf32 and form.dtype == torch.float32,
            is_deterministic=self.conv_deterministic if form.filter else self.matmul_deterministic,
        )


def _guard(read: Callable[[], object], text: str) -> None:
    expected = read()

    def add(builder: Any, guard: Any) -> None:
        builder.guard_manager.root.add_lambda_guard(lambda _: read() == expected, [text], None)

    install_guard(GlobalStateSource().make_guard(add))


def guard_switches() -> None:
    """Dynamo does not watch those of cuDNN, which PyTorch's own operators read on each call."""
    _guard(Switches.now, "planreg: the TF32 and determinism switches are as they were")


def _is_weight(node: Any, value: Any) -> bool:
    """Dynamo also calls caches, state and marked inputs static, but only their addresses are."""
    if not node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type"):
        return False
    buffer = re.search(r"_buffers\['(\w+)'\]$", node._dynamo_source.name)
    # No guard sees a write to a tensor of inference mode, and a buffer can be a cache.
    if buffer and (not value.is_inference() or buffer[1] in ("running_mean", "running_var")):
        return True
    return isinstance(value, torch.nn.Parameter)


def _may_write_to_shared_memory(graph: Any) -> bool:
    """Whether an input that may be written is a view of the same tensor as another.

    Many writes leave no trace before Inductor runs, so only parameters are taken to be read-only.
    """
    values = (node.meta.get("example_value") for node in graph.find_nodes(op="placeholder"))
    tensors = [v for v in values if isinstance(v, FakeTensor) and v.layout == torch.strided]
    sharers = Counter(tensor.untyped_storage() for tensor in tensors)
    writable = (tensor for tensor in tensors if not isinstance(tensor, torch.nn.Parameter))
    return any(sharers[tensor.untyped_storage()] > 1 for tensor in writable)


def make_weights_constant(module: Any, inputs: list[Any]) -> list[Any]:
    """Turns a model's tensors from inputs into attributes, and gives the inputs that remain.

    Inductor freezes only attributes, and Dynamo makes them only if freezing is on globally. Dynamo
    shares the graph, and so passes no argument for a placeholder that is gone.
    """
    graph, remaining = module.graph, []
    if _may_write_to_shared_memory(graph):
        return inputs  # PyTorch merges such inputs, and its freezing then mistakes which is which.
    first_step = next(node for node in graph.nodes if node.op != "placeholder")
    for node, value in zip(graph.find_nodes(op="placeholder"), inputs, strict=True):
        if not _is_weight(node, value):
            remaining.append(value)
            continue
        name = f"frozen_{node.name}"
        is_parameter = isinstance(value, torch.nn.Parameter)
        (module.register_parameter if is_parameter else module.register_buffer)(name, value)
        module._param_name_to_source[name] = node._dynamo_source
        install_guard(node._dynamo_source.make_guard(GuardBuilder.ID_MATCH))
        with graph.inserting_before(first_step):
            node.replace_all_uses_with(graph.get_attr(name))
        graph.erase_node(node)
    module.recompile()
    return remaining


def guard_frozen_weights(module: Any) -> None:
    """Call it after Inductor has compiled. Tensors that the graph writes to were not frozen."""
    live = set(map(id, TracingContext.get().params_flat or []))
    frozen = [
        weakref.proxy(tensor)  # A guard can outlive the model.
        for tensor in (*module.parameters(), *module.buffers())
        if id(tensor) not in live and type(tensor) in (torch.Tensor, torch.nn.Parameter)
        if not tensor.is_inference()
    ]
    version = operator.attrgetter("_version")
    _guard(lambda: list(map(version, frozen)), "planreg: no frozen weight has been written to")
