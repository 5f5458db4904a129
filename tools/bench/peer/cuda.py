"""Times cuDNN and cuBLAS through PyTorch."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch

from peer.cublas_lt import byte_product_calls
from peer.programs import ProgramError
from peer.report import Machine
from peer.shapes import Case, Conv, Norm, Product, Timing
from peer.weights import MAX_REPEATS, empty_caches, in_turn

Call = Callable[[], object]

TORCH_TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
# A graph this long, or of MAX_REPEATS calls, hides what replaying one costs.
GRAPH_NS = 1e6
REPLAYS = 3


def random_tensor(sizes: tuple[int, ...], data_type: str) -> torch.Tensor:
    return torch.empty(sizes, dtype=TORCH_TYPES[data_type], device="cuda").uniform_(-1, 1)


def with_cold(weights: torch.Tensor, call: Callable[..., object], *before: object) -> Any:
    """Like `partial(call, *before, weights)`, but each call gets another copy of the weights."""
    copies = in_turn(weights)
    return lambda *after, **options: call(*before, next(copies), *after, **options)


def conv_calls(conv: Conv, data_type: str) -> Iterator[tuple[str, Call]]:
    rank = len(conv.stride)
    plain = [random_tensor(sizes, data_type) for sizes in (conv.src, conv.wei, conv.dst)]
    layouts = {
        "channels last": torch.channels_last if rank == 2 else torch.channels_last_3d,
        "channels first": torch.contiguous_format,
    }
    geometry = (conv.stride, conv.padding, conv.dilation, False, [0] * rank, conv.groups)
    wanted = [conv.direction == "BWD_D", conv.direction == "BWD_W", False]
    for name, layout in layouts.items():
        src, wei, dst = (tensor.contiguous(memory_format=layout) for tensor in plain)
        if conv.direction != "FWD":
            backward = torch.ops.aten.convolution_backward.default
            yield name, partial(with_cold(wei, backward, dst, src), None, *geometry, wanted)
            continue
        yield (
            name,
            partial(with_cold(wei, torch.ops.aten.convolution.default, src), None, *geometry),
        )
        if conv.is_depthwise and layout == torch.contiguous_format:
            # The call above may go to a depthwise kernel of PyTorch's own.
            cudnn = torch.backends.cudnn
            shape = (conv.padding, conv.stride, conv.dilation, conv.groups)
            modes = (cudnn.benchmark, False, cudnn.allow_tf32)
            yield (
                f"{name} direct",
                partial(with_cold(wei, torch.cudnn_convolution, src), *shape, *modes),
            )


def product_calls(product: Product, case: Case) -> Iterator[tuple[str, Call]]:
    data_type = case.data_type
    if data_type == "int8":
        yield from byte_product_calls(product, is_wide=case.has_wide_output)
        return
    batch = (product.batch,) if product.batch > 1 else ()

    def operand(rows: int, columns: int) -> dict[str, torch.Tensor]:
        stored = random_tensor((*batch, rows, columns), data_type)
        return {"N": stored, "T": stored.view(*batch, columns, rows).transpose(-1, -2)}

    src, wei = operand(product.m, product.k), operand(product.k, product.n)
    dst = random_tensor((*batch, product.m, product.n), data_type)
    multiply = torch.bmm if batch else torch.mm
    for order in product.orders:
        yield order, partial(with_cold(wei[order[1]], multiply, src[order[0]]), out=dst)


def norm_calls(norm: Norm, data_type: str) -> Iterator[tuple[str, Call]]:
    """cuDNN's own entry points, since torch.batch_norm may choose a kernel of PyTorch's."""
    scale, shift, mean, variance = (random_tensor(norm.src[1:2], "f32").abs() for _ in range(4))
    is_given = norm.direction == "FWD_G"
    statistics = (mean, variance) if is_given else (None, None)
    epsilon = 1e-3

    def forward(src: torch.Tensor) -> Any:
        return torch.cudnn_batch_norm(src, scale, shift, *statistics, not is_given, 0.1, epsilon)

    def backward(src: torch.Tensor, gradient: torch.Tensor, saved: list[torch.Tensor]) -> object:
        # The first call, which is not among those timed, also runs the forward pass.
        if not saved:
            saved += forward(src)[1:]
        return torch.ops.aten.cudnn_batch_norm_backward.default(
            src, gradient, scale, None, None, saved[0], saved[1], epsilon, saved[2]
        )

    for name in norm.layouts:
        layout = torch.channels_last if name == "channels last" else torch.contiguous_format
        src, gradient = (
            random_tensor(norm.src, data_type).contiguous(memory_format=layout) for _ in range(2)
        )
        is_backward = norm.direction == "BWD"
        yield name, partial(backward, src, gradient, []) if is_backward else partial(forward, src)


def wall_clock_ns(call: Call) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter_ns()
    call()
    torch.cuda.synchronize()
    return time.perf_counter_ns() - start


def replayed_ns(call: Call) -> float:
    """Device time of a call that has been made before, on a stream other than the default."""
    repeats = max(1, min(MAX_REPEATS, round(GRAPH_NS / wall_clock_ns(call))))
    graph = torch.cuda.CUDAGraph()
    # torch.cuda.graph() would also collect garbage, which takes longer than all the rest.
    graph.capture_begin()
    try:
        for _ in range(repeats):
            call()
    finally:
        graph.capture_end()
    marks = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(REPLAYS)]
    graph.replay()  # Lets the host get ahead.
    for start, end in marks:
        empty_caches()
        call()  # Brings back all but the weights.
        start.record()
        graph.replay()
        end.record()
    torch.cuda.synchronize()
    best_ms: float = min(start.elapsed_time(end) for start, end in marks)
    return best_ms * 1e6 / repeats


def allow_tf32(*, allowed: bool) -> None:
    torch.backends.cudnn.allow_tf32 = allowed
    torch.backends.cuda.matmul.allow_tf32 = allowed


def time_case(case: Case, *, is_default_mode: bool) -> Iterator[Timing]:
    allow_tf32(allowed=case.allows_tf32)
    if isinstance(case.shape, Conv):
        library, mode = "cuDNN", "heuristic" if is_default_mode else "search"
        calls = conv_calls(case.shape, case.data_type)
    elif isinstance(case.shape, Norm):
        if not is_default_mode:
            return  # It has no search.
        library, mode = "cuDNN", "default"
        calls = norm_calls(case.shape, case.data_type)
    else:
        is_lt_only = case.data_type == "int8"
        if is_lt_only and not is_default_mode:
            return
        library, mode = "cuBLAS", "classic" if is_default_mode and not is_lt_only else "Lt"
        calls = product_calls(case.shape, case)
    for index, (layout, call) in enumerate(calls):
        try:
            first_call_ns = wall_clock_ns(call)
            time_ns = replayed_ns(call)
        except RuntimeError as error:
            print(f"{library} {layout} {mode} failed on {case.shape}: {error}", file=sys.stderr)
            continue
        is_default = is_default_mode and index == 0
        yield Timing(
            case, library, f"{layout} {mode}", time_ns, first_call_ns if is_default else None
        )


def time_in_mode(cases: list[Case], *, is_default_mode: bool) -> list[Timing]:
    torch.backends.cudnn.benchmark = not is_default_mode
    torch.backends.cuda.preferred_blas_library("cublas" if is_default_mode else "cublaslt")
    timings: list[Timing] = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for case in cases:
            timings += time_case(case, is_default_mode=is_default_mode)
            torch.cuda.empty_cache()  # Each graph leaves a memory pool behind.
    return timings


def time_cases(cases: list[Case]) -> list[Timing]:
    """Every setting's time for every case."""
    timings = time_in_mode(cases, is_default_mode=True)
    # PyTorch keeps the first cuDNN plan for a shape whatever the mode, but for each thread apart.
    with ThreadPoolExecutor(1) as pool:
        return timings + pool.submit(time_in_mode, cases, is_default_mode=False).result()


def describe_machine(cases: list[Case]) -> Machine:
    """Measures the roofline: a large copy, and a large cuBLAS product in each type."""
    if not torch.cuda.is_available():
        raise ProgramError("PyTorch finds no CUDA device")
    side, copied_floats = 4096, 1 << 27

    def warm_ns(call: Call) -> float:
        call()
        return replayed_ns(call)

    def product_rate(case: Case) -> float:
        allow_tf32(allowed=case.allows_tf32)
        calls = product_calls(Product(1, side, side, side, ("NT",)), case)
        return 2 * side**3 / min(warm_ns(call) for _, call in calls)

    with torch.cuda.stream(torch.cuda.Stream()):
        source = random_tensor((copied_floats,), "f32")
        # An element-wise kernel: in a graph, a plain copy may go to the slower copy engines.
        copy_ns = warm_ns(partial(torch.neg, source, out=torch.empty_like(source)))
        examples = {case.arithmetic: case for case in cases}
        operations_per_ns = {name: product_rate(examples[name]) for name in sorted(examples)}
    return Machine(
        device=torch.cuda.get_device_name(),
        versions=f"PyTorch {torch.__version__}, CUDA {torch.version.cuda}, "
        f"cuDNN {torch.backends.cudnn.version()}",
        bytes_per_ns=2 * source.element_size() * copied_floats / copy_ns,
        operations_per_ns=operations_per_ns,
    )
