import gc
import pickle
import subprocess
import sys
import threading
import time
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import planreg
from planreg import Problem, Selector, Writer

SMALL = {"BLOCK_M": 16, "EVEN_K": True, "precision": "tf32", "scale": 2.0}
LARGE = {"BLOCK_M": 128, "EVEN_K": False, "precision": "ieee", "scale": 0.5}


def fill(writer: Writer, sizes: range = range(4, 14)) -> None:
    writer.add_device(planreg.Device("Card", driver="1.0", compute_units=8))
    writer.add_kernel("Card", "small", SMALL, payload=b"\0\xff")
    writer.add_kernel("Card", "large", LARGE, reqs=["m < 100000"], workspace_bytes=64)
    for m in (2**power for power in sizes):
        writer.add_timing("Card", "small", Problem("gemm", M=m), 1000 + 10 * m)
        writer.add_timing("Card", "large", Problem("gemm", M=m), 4000 + 2 * m)


@pytest.fixture
def registry(path: Path) -> Path:
    with Writer(path) as writer:
        fill(writer)
    return path


def test_import_loads_nothing_heavy() -> None:
    code = "import sys, planreg.triton; print(*sys.modules, open('/proc/self/maps').read())"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "planreg._core" in loaded.split()
    assert not {"torch", "triton", "numpy"} & set(loaded.split())
    assert not [name for name in ("libcuda", "libOpenCL", "libdnnl") if name in loaded]


def test_versions_agree() -> None:
    assert planreg.__version__ == metadata.version("planreg")


def test_problem_is_a_value() -> None:
    problem = Problem("attention", B=np.int32(2), causal=False, window=-1, dtype="bf16")
    assert problem == Problem.parse("attention dtype=bf16 window=-1 b=2 causal=0")
    assert problem != Problem("attention", B=2, causal=0, window=-1, dtype="f16")
    assert problem != "attention"
    assert problem.keys == {"b": 2, "causal": 0, "dtype": "bf16", "window": -1}
    assert (problem.operation, problem["B"]) == ("attention", 2)
    assert len({problem, eval(repr(problem)), pickle.loads(pickle.dumps(problem))}) == 1
    assert Problem("f", operation=1, self=2).keys == {"operation": 1, "self": 2}


@pytest.mark.parametrize("value", [1.5, None, "", 2**63, [1], "two words"])
def test_bad_key_is_named(value: object) -> None:
    with pytest.raises(ValueError, match="(?i)rows"):
        Problem("f", rows=value)


def test_parameters_come_back_as_they_went_in(registry: Path) -> None:
    selector = Selector(registry)
    best = selector.select(Problem("gemm", M=32))
    del selector
    gc.collect()
    assert (best.kernel, best.time_ns, best.source) == ("small", 1320, "measured")
    assert best.payload == b"\0\xff"
    assert {name: repr(one) for name, one in best.parameters.items()} == {
        name: repr(one) for name, one in SMALL.items()
    }
    assert "BLOCK_M" in repr(best)


def test_queries_steer(registry: Path) -> None:
    selector = Selector(str(registry))

    def kernels(text: str = "gemm M=5000", **query: object) -> list[str]:
        return [one.kernel for one in selector.rank(text, **query)]

    assert kernels() == ["large", "small"]
    assert kernels(kernel="small") == ["small", "large"]
    assert kernels(parameters={"precision": "tf32"}) == ["small"]
    assert kernels(bans="large") == kernels(bans=iter(["large"])) == ["small"]
    assert kernels(bans={"large": {"m": (1, 10)}}) == ["large", "small"]
    assert kernels(max_workspace_bytes=0) == ["small"]
    assert kernels("gemm M=90000", refuse_extrapolated=True) == []
    with pytest.warns(planreg.PlanregWarning, match="medium"):
        assert kernels(kernel="medium") == ["large", "small"]
    with pytest.raises(TypeError, match="kernal"):
        kernels(kernal="small")
    with pytest.raises(ValueError, match="active, timed"):
        kernels(scope="all")


def test_obstacles_are_explained(registry: Path) -> None:
    selector = Selector(registry)
    explanation = selector.explain("gemm M=200000")
    assert [one.kernel for one in explanation.kernels] == ["small", "large"]
    assert explanation.kernels[1].parameters == LARGE
    assert "m < 100000" in str(explanation)
    with pytest.raises(planreg.NothingFitsError, match="small is banned"):
        selector.select("gemm M=200000", bans=["small"])


def test_upper_layer_pins(registry: Path, tmp_path: Path) -> None:
    with Writer(tmp_path / "pins") as writer:
        writer.add_device("Card")
        writer.pin("Card", "large", "gemm M=32", {"m": (1, 100)})
    best = Selector(tmp_path / "pins", planreg.Registry(registry)).select("gemm M=20")
    assert (best.kernel, best.source) == ("large", "pinned")


def test_miss_log_counts_modelled_problems(registry: Path) -> None:
    selector = Selector(registry, miss_log_capacity=8)
    for m in 32, 33, 33:
        selector.select(Problem("gemm", M=m))
    (line,) = selector.miss_log().splitlines()
    assert "33" in line and "miss*2" in line


def test_devices(registry: Path) -> None:
    with pytest.raises(planreg.NotFoundError, match="Card"):
        Selector(registry, device="Other")
    assert Selector(registry, device="Other", nearest_device=True).is_nearest_device
    newer = planreg.Device("Card", driver="2.0")
    assert "1.0" in Selector(registry, device=newer).staleness
    with pytest.raises(planreg.Error, match="2.0"):
        Selector(registry, device=newer, stale="refuse")


def test_file_errors(path: Path) -> None:
    with pytest.raises(FileNotFoundError, match=path.name):
        Selector(path)
    path.write_text("not a registry")
    for opener in Selector, Writer:
        with pytest.raises(planreg.RegistryError, match=path.name):
            opener(path)
    assert path.read_text() == "not a registry"


def test_shipped_registry_answers() -> None:
    selector = Selector(planreg.shipped_registry())
    best = selector.select("conv --dir=FWD_I mb8ic96ih20oc160kh3ph1")
    assert "H200" in selector.device.name
    assert best.time_ns > 0 and best.parameters


def test_writer_publishes_only_on_success(registry: Path) -> None:
    before = registry.read_bytes()
    with pytest.raises(planreg.NotFoundError, match="absent"), Writer(registry) as writer:
        writer.add_timing("Card", "small", "gemm M=3", 1)
        writer.add_timing("Card", "absent", "gemm M=3", 1)
    assert registry.read_bytes() == before
    with pytest.raises(ValueError, match="closed"):
        writer.fit()


def test_writer_reads_back_and_removes(registry: Path) -> None:
    with Writer(registry) as writer:
        writer.add_failure("Card", "large", "gemm M=3", "cannot_run", "too small")
        writer.add_timing("Card", "small", "gemm M=3", 7, programs=2)
        writer.set_note("Card", "gemm", "é")
    assert planreg.Registry(registry).notes == {("Card", "gemm"): "é"}
    with Writer(registry) as writer:
        results = {
            one.name: one.results[Problem("gemm", m=3)] for one in writer.results("Card", "gemm")
        }
        writer.remove_operation("Card", "gemm")
    assert results == {
        "large": planreg.Result(failure="cannot_run", message="too small"),
        "small": planreg.Result(7, 2),
    }
    assert Selector(registry).rank("gemm M=32") == []


@pytest.mark.parametrize("failure", ["wrong_result", "out_of_bounds", "crash", "hang"])
def test_rejection_holds_everywhere(registry: Path, failure: str) -> None:
    with Writer(registry) as writer:
        writer.add_failure("Card", "small", "gemm M=9000", failure)
    assert [one.kernel for one in Selector(registry).rank("gemm M=16")] == ["large"]


def test_fit_lets_other_threads_run() -> None:
    writer = Writer()
    fill(writer)
    for m in range(1, 2000):
        writer.add_timing("Card", "small", Problem("gemm", M=m), 1000 + 10 * m)
    steps = []

    def fit() -> None:
        writer.fit()
        steps.append("fitted")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Only a call that releases the GIL now lets this thread go on.
    try:
        thread = threading.Thread(target=fit)
        thread.start()
        time.sleep(0)
        steps.append("ran")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert steps == ["ran", "fitted"]
