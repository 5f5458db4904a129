"""What `torch.compile` calls with each graph."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config, list_mode_options
from torch._inductor.compile_fx import compile_fx

from planreg._errors import DeviceError, InvalidArgumentError, NotFoundError
from planreg.torch import _guards, _report
from planreg.torch._matching import BATCHED
from planreg.torch._report import Layer, Row, warn_once
from planreg.torch._rewrite import Placer, Rewrite, layer_name
from planreg.torch._targets import Chooser

_PASS = "post_grad_custom_post_pass"
_LAYER_FUNCTIONS = re.compile(
    r"linear|addmm|mm|convolution|conv(_transpose)?[123]d|\w*(multi_head_attention|encoder_layer)\w*"
)


class Backend:
    """Inductor, with convolutions and linear layers given to planreg where that is faster."""

    __name__ = "planreg"

    def __call__(
        self,
        module: Any,
        inputs: list[Any],
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Callable[..., Any]:
        patches = inductor_options(mode, options)
        registry = patches.pop("planreg.registry", None)
        chooser = Chooser(
            None if registry is None else Path(registry).absolute(),
            is_replayed=patches.get("triton.cudagraphs", config.triton.cudagraphs),
            compares=patches.pop("planreg.compare", True),
        )
        nodes = module.graph.nodes
        layers = [n for n in nodes if _LAYER_FUNCTIONS.fullmatch(getattr(n.target, "__name__", ""))]
        if refusal := _refusal(module, chooser):
            _report.rows += [Row(Layer(layer_name(node), reason=refusal)) for node in layers]
            if layers:
                warn_once(f"planreg leaves a graph to PyTorch: {refusal}")
            return compile_graph(module, inputs, patches, None)[0]

        compiled, rows = compile_graph(module, inputs, patches, chooser)
        chooser.wait_for_programs()
        _report.rows += rows
        # Batched products are mostly attention, which says nothing of the layers of other graphs.
        has_layers = any(layers or row.layer.reason != BATCHED for row in rows)
        if has_layers and not any(row.latest().kernel for row in _report.rows):
            warn_once("planreg has taken no layer; planreg.torch.explain() gives the reasons")
        return compiled

    def reset(self) -> None:
        """`torch.compiler.reset` calls this."""
        _report.rows.clear()
        _report.warned.clear()


backend = Backend()


def inductor_options(mode: str | None, options: Mapping[str, Any] | None) -> dict[str, Any]:
    patches = dict(list_mode_options(mode or "default"))
    patches.update({name.replace("-", "_"): value for name, value in (options or {}).items()})
    known = {*config.get_config_copy(), "planreg.registry", "planreg.compare"}
    if unknown := patches.keys() - known:
        raise InvalidArgumentError(f"neither planreg nor Inductor has the option {min(unknown)!r}")
    return patches


def _tensors_of(nodes: Any) -> list[Any]:
    values = [node.meta.get("example_value") for node in nodes]
    return [value for value in values if isinstance(value, torch.Tensor)]


def _refusal(module: Any, chooser: Chooser) -> str:
    """Why no layer of the graph can be taken, if that is plain before compiling."""
    results = _tensors_of(module.graph.output_node().all_input_nodes)
    if any(result.requires_grad and result.grad_fn for result in results):
        return "it needs gradients; for inference, call the model under torch.no_grad()"
    reason = ""
    places = {tensor.device for tensor in _tensors_of(module.graph.nodes)}
    for place in sorted(places, key=lambda place: place.type == "cuda"):
        try:
            chooser.target(place)
            return ""
        except (NotFoundError, DeviceError) as error:
            reason = str(error)
    return reason


def compile_graph(
    module: Any, inputs: list[Any], patches: dict[str, Any], place: Placer | None
) -> tuple[Callable[..., Any], list[Row]]:
    rows = []
    if place:
        rewrite = Rewrite(place, patches.get(_PASS, getattr(config, _PASS)))
        # The pass may set this, and only what is patched is restored.
        layout = {"force_layout_optimization": config.force_layout_optimization}
        patches, rows = {**layout, **patches, _PASS: rewrite}, rewrite.rows
    is_frozen = patches.get("freezing", config.freezing) and not torch.is_grad_enabled()
    if is_frozen:
        inputs = _guards.make_weights_constant(module, inputs)
    compiled = compile_fx(module, inputs, config_patches=patches)
    if is_frozen:
        _guards.guard_frozen_weights(module)
    if any(row.runner for row in rows):
        _guards.guard_switches()
    return compiled, rows
