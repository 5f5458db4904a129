#!/usr/bin/env python3
"""Checks that regtool finds in an ONNX export the layers that PyTorch runs.

Optional. It needs `pip install torch torchvision transformers onnx onnxscript`, and downloads
nothing: the weights are random.
"""

import argparse
import json
import math
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from torch.nn import functional
from torch.overrides import TorchFunctionMode

Layer = tuple[str, tuple[int, ...]]
Sizes = Mapping[str, int]

# PyTorch's default exporter with and without its optimizer, and the older one.
EXPORTERS = ("optimized", "dynamo", "torchscript")

# The entries of regtool's `dims` that make up a Layer.
DIMENSIONS = {
    "conv": ["g", "mb", "ic", "oc", *(key + axis for key in "iokspd" for axis in "hw")],
    "matmul": ["b", "m", "n", "k"],
    "bnorm": ["mb", "ic", "ih", "iw"],
}


@dataclass(frozen=True)
class Network:
    create: Callable[[], torch.nn.Module]
    make_input: Callable[[Sizes], torch.Tensor]
    axes: Mapping[int, str]  # The input's symbolic dimensions.
    sizes: Sequence[Sizes]  # The export is traced with the first.


class Encoder(torch.nn.Module):  # type: ignore[misc]
    """BERT-base, with attention as two visible products."""

    def __init__(self) -> None:
        super().__init__()
        self.bert = transformers.BertModel(transformers.BertConfig(attn_implementation="eager"))

    def forward(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        output = self.bert(tokens, attention_mask=(tokens != 0).long())
        return output.last_hidden_state, output.pooler_output


def image_network(create: Callable[[], torch.nn.Module]) -> Network:
    return Network(
        create,
        lambda sizes: torch.rand(sizes["batch"], 3, sizes["height"], sizes["width"]),
        {0: "batch", 2: "height", 3: "width"},
        [{"batch": 2, "height": 224, "width": 224}, {"batch": 1, "height": 97, "width": 160}],
    )


NETWORKS = {
    "resnet50": image_network(torchvision.models.resnet50),
    "mobilenet_v2": image_network(torchvision.models.mobilenet_v2),
    "bert": Network(
        Encoder,
        lambda sizes: torch.randint(1, 1000, (sizes["batch"], sizes["sequence"])),
        {0: "batch", 1: "sequence"},
        [{"batch": 2, "sequence": 16}, {"batch": 3, "sequence": 77}],
    ),
}


def layer_of(function: object, args: Sequence[Any], result: Any) -> Layer | None:
    if function is functional.conv2d:
        src, weights, _, stride, padding, dilation, groups = args
        channels = (groups, *src.shape[:2], result.shape[1])
        extents = (*src.shape[2:], *result.shape[2:], *weights.shape[2:])
        return "conv", (*channels, *extents, *stride, *padding, *(d - 1 for d in dilation))
    if function is functional.batch_norm:
        return "bnorm", tuple(args[0].shape)
    if function in (functional.linear, torch.matmul, torch.Tensor.matmul):
        return "matmul", (math.prod(result.shape[:-2]), *result.shape[-2:], args[0].shape[-1])
    return None


class LayerRecorder(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        self.layers: Counter[Layer] = Counter()

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if layer := layer_of(func, args, result):
            self.layers[layer] += 1
        return result


def layers_in_pytorch(model: torch.nn.Module, example: torch.Tensor) -> Counter[Layer]:
    recorder = LayerRecorder()
    with torch.no_grad(), recorder:
        model(example)
    return recorder.layers


def layers_in_regtool(regtool: Path, model: Path, sizes: Sizes) -> Counter[Layer]:
    command = [str(regtool), "problem", "--json", "--workload", str(model)]
    command += [f"--dim={name}={size}" for name, size in sizes.items()]
    layers: Counter[Layer] = Counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    for entry in map(json.loads, output.splitlines()):
        dims = tuple(entry["dims"][name] for name in DIMENSIONS[entry["op"]])
        layers[entry["op"], dims] += entry["count"]
    return layers


def export(model: torch.nn.Module, network: Network, exporter: str, path: Path) -> None:
    example = (network.make_input(network.sizes[0]),)
    if exporter != "torchscript":
        shapes = (dict(network.axes),)
        optimizes = exporter == "optimized"
        torch.onnx.export(
            model, example, path, dynamic_shapes=shapes, optimize=optimizes, verbose=False
        )
        Path(f"{path}.data").unlink(missing_ok=True)  # The weights must not be needed.
    else:
        torch.onnx.export(
            model,
            example,
            path,
            dynamo=False,
            input_names=["input"],
            dynamic_axes={"input": dict(network.axes)},
            do_constant_folding=False,
        )


def check_network(name: str, regtool: Path, folder: Path) -> bool:
    network = NETWORKS[name]
    model = network.create().eval()
    paths = {exporter: folder / f"{name}-{exporter}.onnx" for exporter in EXPORTERS}
    for exporter, path in paths.items():
        if not path.exists():
            export(model, network, exporter, path)
    agrees = True
    for sizes in network.sizes:
        layers_run = layers_in_pytorch(model, network.make_input(sizes))
        # The optimizer folds each batch norm into the convolution before it.
        folded = Counter({layer: n for layer, n in layers_run.items() if layer[0] != "bnorm"})
        for exporter, path in paths.items():
            expected = folded if exporter == "optimized" else layers_run
            found = layers_in_regtool(regtool, path, sizes)
            print(f"{path.name} {sizes}: {(found & expected).total()} of {expected.total()} layers")
            for label, layers in ("missing", expected - found), ("extra", found - expected):
                for layer, count in layers.items():
                    print(f"  {label}: {count} of {layer}")
            agrees = agrees and found == expected
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the exports; those in it are reused")
    parser.add_argument("--regtool", type=Path, default=Path("build/bin/regtool"))
    parser.add_argument("--network", choices=NETWORKS, action="append", help="default: all")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    results = [
        check_network(name, arguments.regtool, arguments.folder)
        for name in arguments.network or NETWORKS
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
