# mypy: ignore-errors
"""A matmul and an attention kernel, autotuned as their authors usually do it."""

import torch
import triton
import triton.language as tl


@triton.autotune(
    configs=[
        triton.Config({"BM": bm, "BN": bn, "BK": bk}, num_warps=warps, num_stages=stages)
        for bm in (16, 32, 64, 128, 256)
        for bn in (32, 64, 128, 256)
        for bk, stages in ((64, 5), (128, 3))
        for warps in [8 if bm * bn >= 128 * 128 else 4]
        if bm * bn <= 128 * 256
    ]
    + [
        triton.Config({"BM": bm, "BN": bn, "BK": 64}, num_warps=8, num_stages=3)
        for bm, bn in ((128, 128), (128, 256), (256, 128))
    ],
    key=["M", "N", "K"],
)
@triton.jit
def matmul_kernel(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    # Eight rows of tiles at a time share their columns of b in the cache.
    band, place = tl.program_id(0) // (8 * tl.cdiv(N, BN)), tl.program_id(0) % (8 * tl.cdiv(N, BN))
    height = tl.minimum(tl.cdiv(M, BM) - 8 * band, 8)
    rows = (8 * band + place % height) * BM + tl.arange(0, BM)
    columns = place // height * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    a_tile = a + rows[:, None] * K + depth[None, :]
    b_tile = b + columns[None, :] * K + depth[:, None]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        left = tl.load(a_tile + start, (rows[:, None] < M) & (depth[None, :] < K - start), 0.0)
        right = tl.load(b_tile + start, (columns[None, :] < N) & (depth[:, None] < K - start), 0.0)
        total = tl.dot(left, right, total)
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * N + columns[None, :], total.to(c.dtype.element_ty), inside)


def matmul(a: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """a @ weights.T"""
    (M, K), N = a.shape, len(weights)
    c = a.new_empty(M, N)
    matmul_kernel[lambda meta: (triton.cdiv(M, meta["BM"]) * triton.cdiv(N, meta["BN"]),)](
        a, weights, c, M, N, K
    )
    return c


@triton.autotune(
    configs=[
        triton.Config({"BM": bm, "BN": bn}, num_warps=warps, num_stages=stages)
        for bm in (16, 32, 64, 128)
        for bn in (32, 64, 128)
        for warps in ((4, 8) if bm == 128 else (4,))
        for stages in (2, 3)
    ],
    key=["Q", "KV", "D", "CAUSAL"],
)
@triton.jit(do_not_specialize=["Q", "KV"])
def attention_kernel(
    q, k, v, out, scale, Q, KV, D: tl.constexpr, CAUSAL: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr,
):  # fmt: skip
    head = tl.program_id(1).to(tl.int64)
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    features = tl.arange(0, D)
    row_offsets = (head * Q + rows[:, None]) * D + features[None, :]
    queries = tl.load(q + row_offsets, rows[:, None] < Q, 0.0)
    peak = tl.full((BM,), float("-inf"), tl.float32)
    mass = tl.zeros((BM,), tl.float32)
    total = tl.zeros((BM, D), tl.float32)
    end = tl.minimum(KV, (tl.program_id(0) + 1) * BM + KV - Q) if CAUSAL else KV
    for start in range(0, end, BN):
        columns = start + tl.arange(0, BN)
        offsets = (head * KV + columns[:, None]) * D + features[None, :]
        keys = tl.load(k + offsets, columns[:, None] < KV, 0.0)
        visible = columns[None, :] < KV
        if CAUSAL:
            visible = visible & (columns[None, :] <= rows[:, None] + KV - Q)
        scores = tl.where(visible, tl.dot(queries, tl.trans(keys)) * scale, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        values = tl.load(v + offsets, columns[:, None] < KV, 0.0)
        total = tl.dot(weights.to(values.dtype), values, total * decay[:, None])
        mass = mass * decay + tl.sum(weights, 1)
        peak = new_peak
    result = (total / mass[:, None]).to(out.dtype.element_ty)
    tl.store(out + row_offsets, result, rows[:, None] < Q)


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> torch.Tensor:
    """Each has the shape (heads, length, features). The queries are the last of the keys."""
    (H, Q, D), KV = q.shape, k.shape[1]
    out = torch.empty_like(q)
    attention_kernel[lambda meta: (triton.cdiv(Q, meta["BM"]), H)](
        q, k, v, out, 1.4426950408889634 * D**-0.5, Q, KV, D, causal
    )
    return out
