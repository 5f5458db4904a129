import time

import pytest
import torch
import triton
from toy import BLOCKS, add

import planreg
from planreg.triton import serve, tune

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

configs = [triton.Config({"BLOCK": block}) for block in BLOCKS]
kernel = triton.autotune(configs, ["n"], restore_value=["out"])(triton.jit(add))


def add_to(out, x):
    n = x.numel()
    kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, out, n, SIGN=1, LIMIT=1024)
    return out


def ones(n):
    return torch.ones(n, device="cuda")


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    path = tmp_path_factory.mktemp("tuned") / "kernels.planreg"
    with tune(path):
        for n in 10, 1000, 100_000, 10_000_000:
            assert add_to(ones(n), ones(n)).eq(2).all()
    return path


@pytest.mark.parametrize("cold_cache", [False, True])
def test_timer_leaves_out_the_host(cold_cache):
    stream, x = torch.cuda.Stream(), ones(8)

    def run():
        time.sleep(1e-3)
        x.add_(1)

    with torch.cuda.stream(stream):
        timer = planreg.CudaTimer(stream, cold_cache=cold_cache)
        assert 500 < timer.time_ns(run) < 100e3
    assert timer.device.name == torch.cuda.get_device_name()
    assert timer.device.driver


def test_timer_survives_a_function_that_waits():
    x = ones(8)
    assert planreg.CudaTimer().time_ns(lambda: x.sum().item()) > 0


def test_tunes_a_callable(path):
    def run(x, config):
        for _ in range(config["copies"]):
            y = x.clone()
        return y if config["copies"] > 1 else y + 1

    planreg.tune(
        path,
        [{"copies": copies} for copies in (1, 2, 8)],
        [planreg.Problem("copy", n=10**power) for power in (3, 5, 7)],
        run,
        timer=planreg.CudaTimer(),
        setup=lambda problem: ones(problem["n"]),
        reference=lambda x: x,
    )
    assert planreg.Selector(path).select("copy n=50000").parameters == {"copies": 2}


def test_serves_during_capture_and_allocates_nothing(tuned):
    out, x, graph = ones(3_000_001), ones(3_000_001), torch.cuda.CUDAGraph()
    with serve(tuned, strict=True), torch.cuda.graph(graph):
        allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
        add_to(out, x)
        assert torch.cuda.memory_stats()["allocation.all.allocated"] == allocations
    graph.replay()
    assert out.eq(2).all() and kernel.best_config.kwargs["BLOCK"] == 256


def test_tuning_leaves_a_capture_alone(tuned):
    out, x, graph = ones(777), ones(777), torch.cuda.CUDAGraph()
    with tune(tuned), torch.cuda.graph(graph):
        add_to(out, x)
    graph.replay()
    assert out.eq(2).all()


@pytest.mark.parametrize("backend", ["inductor", "eager"])
def test_torch_compile(tuned, backend):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: add_to(x * 2, x) + 1, backend=backend, fullgraph=True)
    with serve(tuned, strict=True):
        assert compiled(ones(5000)).eq(4).all()
