#!/usr/bin/env python3
"""Times the example engine's ResNet-50 through cuDNN's fused calls, replayed as a CUDA graph.

As in the example, a time is the median elapsed time of one replay and the wait for it.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch

Layer = Callable[..., torch.Tensor]


def random_tensor(*sizes: int) -> torch.Tensor:
    tensor = torch.empty(sizes, dtype=torch.float16, device="cuda").uniform_(-1, 1)
    return tensor.contiguous(memory_format=torch.channels_last) if len(sizes) == 4 else tensor


def convolution(inputs: int, outputs: int, size: int, stride: int, fused: bool = True) -> Layer:
    weights = random_tensor(outputs, inputs, size, size) * (3 / (inputs * size * size)) ** 0.5
    bias = random_tensor(outputs) / 8
    geometry = ([stride] * 2, [size // 2] * 2, [1, 1], 1)

    def run(src: torch.Tensor, residual: torch.Tensor | None = None) -> torch.Tensor:
        if not fused:
            # A shortcut's bias can be folded into the bias of the layer that adds it.
            return torch.conv2d(src, weights, None, *geometry)
        if residual is None:
            return torch.cudnn_convolution_relu(src, weights, bias, *geometry)
        return torch.cudnn_convolution_add_relu(src, weights, residual, 1, bias, *geometry)

    return run


def block(inputs: int, width: int, stride: int) -> Layer:
    reduce, mix = convolution(inputs, width, 1, 1), convolution(width, width, 3, stride)
    expand = convolution(width, 4 * width, 1, 1)
    if inputs == 4 * width:
        return lambda src: expand(mix(reduce(src)), src)
    shortcut = convolution(inputs, 4 * width, 1, stride, fused=False)
    return lambda src: expand(mix(reduce(src)), shortcut(src))


def resnet50() -> list[Layer]:
    layers = [convolution(3, 64, 7, 2), lambda src: torch.max_pool2d(src, 3, 2, 1)]
    inputs = 64
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for index in range(count):
            layers.append(block(inputs, width, 2 if index == 0 and width > 64 else 1))
            inputs = 4 * width
    return layers


def median_ms(layers: list[Layer], batch: int, runs: int) -> float:
    images = random_tensor(batch, 3, 224, 224)

    def forward() -> None:
        tensor = images
        for layer in layers:
            tensor = layer(tensor)

    forward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()
    stream = torch.cuda.current_stream()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        graph.replay()
        stream.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", default="1,8,32")
    parser.add_argument("--runs", type=int, default=50)
    # PyTorch keeps the first algorithm that it finds for a shape, so each mode needs a process.
    parser.add_argument("--heuristic", action="store_true", help="turn cudnn.benchmark off")
    arguments = parser.parse_args()
    torch.backends.cudnn.benchmark = not arguments.heuristic
    layers = resnet50()
    print(f"{torch.cuda.get_device_name()}, f16\n\nbatch    latency")
    for batch in map(int, arguments.batch.split(",")):
        print(f"{batch:5}  {median_ms(layers, batch, arguments.runs):6.3f} ms")


if __name__ == "__main__":
    main()
