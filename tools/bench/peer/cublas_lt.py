"""Products of bytes through cuBLASLt itself, since PyTorch offers one algorithm and one output."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from peer.shapes import Product
from peer.weights import in_turn

MOST_ALGORITHMS = 8
WORKSPACE_BYTES = 32 << 20

# From cublasLt.h and the headers that it includes.
TYPE_F32, TYPE_S8, TYPE_S32 = 0, 3, 10
COMPUTE_S32 = 72
DESCRIPTOR_TRANSPOSES_A, DESCRIPTOR_TRANSPOSES_B = 3, 4
LAYOUT_BATCH_COUNT, LAYOUT_BATCH_STRIDE = 5, 6
PREFERENCE_WORKSPACE_BYTES = 1
STATUS_NOT_SUPPORTED = 15

# A cublasLtMatmulHeuristicResult_t, which starts with the algorithm.
Suggestion = ctypes.c_uint64 * 12


@functools.cache
def library() -> ctypes.CDLL:
    """The one that PyTorch has loaded."""
    return ctypes.CDLL(f"libcublasLt.so.{torch.version.cuda.split('.')[0]}")


def call(name: str, *arguments: object, tolerated: int = 0) -> None:
    status = getattr(library(), "cublasLt" + name)(*arguments)
    if status not in (0, tolerated):
        raise RuntimeError(f"cublasLt{name} gave status {status}")


def create(kind: str, *arguments: object) -> ctypes.c_void_p:
    made = ctypes.c_void_p()
    call(kind + "Create", ctypes.byref(made), *arguments)
    return made


@functools.cache
def handle() -> ctypes.c_void_p:
    return create("")


def set_attribute(kind: str, target: ctypes.c_void_p, attribute: int, value: Any) -> None:
    size = ctypes.c_size_t(ctypes.sizeof(value))
    call(kind + "SetAttribute", target, attribute, ctypes.byref(value), size)


def matrix_layout(element_type: int, batch: int, lines: int, length: int) -> ctypes.c_void_p:
    """Dense matrices of contiguous lines, which cuBLASLt calls columns."""
    layout = create("MatrixLayout", element_type, *map(ctypes.c_int64, (length, lines, length)))
    set_attribute("MatrixLayout", layout, LAYOUT_BATCH_COUNT, ctypes.c_int32(batch))
    set_attribute("MatrixLayout", layout, LAYOUT_BATCH_STRIDE, ctypes.c_int64(lines * length))
    return layout


def calls_in_order(
    product: Product, order: str, *, is_wide: bool
) -> Iterator[tuple[str, Callable[[], object]]]:
    """cuBLASLt is column-major, so it computes the transposed output, with the weights first."""
    batch, m, n, k = product.batch, product.m, product.n, product.k
    descriptor = create("MatmulDesc", COMPUTE_S32, TYPE_S32 if is_wide else TYPE_F32)
    for attribute, letter in zip(
        (DESCRIPTOR_TRANSPOSES_B, DESCRIPTOR_TRANSPOSES_A), order, strict=True
    ):
        set_attribute("MatmulDesc", descriptor, attribute, ctypes.c_int32(letter == "T"))
    src_layout = matrix_layout(TYPE_S8, batch, *((m, k) if order[0] == "N" else (k, m)))
    wei_layout = matrix_layout(TYPE_S8, batch, *((k, n) if order[1] == "N" else (n, k)))
    dst_layout = matrix_layout(TYPE_S32 if is_wide else TYPE_S8, batch, m, n)
    preference = create("MatmulPreference")
    workspace_bytes = ctypes.c_size_t(WORKSPACE_BYTES)
    set_attribute("MatmulPreference", preference, PREFERENCE_WORKSPACE_BYTES, workspace_bytes)

    suggestions, count = (Suggestion * MOST_ALGORITHMS)(), ctypes.c_int()
    question = (handle(), descriptor, wei_layout, src_layout, dst_layout, dst_layout, preference)
    answer = (MOST_ALGORITHMS, suggestions, ctypes.byref(count))
    call("MatmulAlgoGetHeuristic", *question, *answer, tolerated=STATUS_NOT_SUPPORTED)

    tensors = [
        torch.randint(-128, 128, (size,), dtype=torch.int8, device="cuda")
        for size in (
            batch * m * k,
            batch * k * n,
            batch * m * n * (4 if is_wide else 1),
            WORKSPACE_BYTES,
        )
    ]
    weights = in_turn(tensors[1])
    alpha = ctypes.c_int32(1) if is_wide else ctypes.c_float(1 / (128 * k**0.5))
    beta = ctypes.c_int32(0)  # The same bits as a float.

    def multiply(algorithm: Any) -> None:
        tensors[1] = next(weights)
        src, wei, dst, workspace = (ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors)
        inputs = (ctypes.byref(alpha), wei, wei_layout, src, src_layout)
        outputs = (ctypes.byref(beta), dst, dst_layout, dst, dst_layout)
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        means = (algorithm, workspace, workspace_bytes, stream)
        call("Matmul", handle(), descriptor, *inputs, *outputs, *means)

    for index in range(count.value):
        yield f"{order} algorithm {index}", functools.partial(multiply, suggestions[index])


def byte_product_calls(
    product: Product, *, is_wide: bool
) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each algorithm that cuBLASLt suggests, for an output of s32 if `is_wide`, and else of s8."""
    for order in product.orders:
        yield from calls_in_order(product, order, is_wide=is_wide)
