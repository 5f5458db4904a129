"""A kernel for Triton's interpreter, whose times come from a formula."""

import math

import torch
import triton
import triton.language as tl

BLOCKS = (16, 64, 256)
LENGTHS = (10, 15, 40, 50, 61, 130, 200, 250, 500, 1000)


def add(x, out, n, SIGN: tl.constexpr, BLOCK: tl.constexpr, LIMIT: tl.constexpr = 1024):
    tl.static_assert(BLOCK <= LIMIT)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(out + at, at < n) + SIGN * tl.load(x + at, at < n)
    tl.store(out + at, total, at < n)


def interpreted(function):
    with triton.knobs.runtime.scope():
        triton.knobs.runtime.interpret = True
        return triton.jit(function)


class Toy:
    """`out += x`, with a record of its launches."""

    def __init__(self, function=add, configs=None, wrap=lambda jit: jit, **options):
        self.launches = []
        self.timed = []
        jit = interpreted(function)
        jit.add_pre_run_hook(lambda x, out, n, **meta: self.launches.append((n, meta["BLOCK"])))
        configs = configs or [triton.Config({"BLOCK": block}) for block in BLOCKS]
        options = {"key": ["n"], "do_bench": self.bench, **options}
        self.tuner = triton.autotune(configs, **options)(wrap(jit))

    def bench(self, run, quantiles):
        run()
        self.timed.append(self.launches[-1])
        return [self.cost(*self.launches[-1])] * len(quantiles)

    def cost(self, n, block):
        return math.ceil(n / block) * (400 + 2 * block) / 1e6

    def __call__(self, n, dtype=torch.float32, sign=1, size=None, **meta):
        """Checks the result of one launch, and gives its block."""
        x, out = torch.arange(size or n).to(dtype), torch.ones(size or n, dtype=dtype)
        self.tuner[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, out, n, SIGN=sign, **meta)
        assert torch.equal(out[:n], 1 + sign * x[:n])
        return self.launches[-1][1]

    def run_all(self, lengths=LENGTHS):
        return [self(n) for n in lengths]
