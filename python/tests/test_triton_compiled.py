"""Really compiles for Hopper, under a driver that only notes what would be launched."""

import threading
from types import SimpleNamespace

import pytest
import torch
import triton
import triton.language as tl
from toy import add
from triton.backends.compiler import GPUTarget
from triton.tools.tensor_descriptor import TensorDescriptor

from planreg.triton import _measure, serve, tune


class Driver:
    def __init__(self):
        self.launched = []
        self.compiled = []
        self.utils = SimpleNamespace(
            load_binary=lambda *_: (object(), object(), 0, 0, 256),
            unload_module=lambda _: None,
            get_device_properties=lambda _: {"max_shared_mem": 2**17},
        )

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_device_interface(self):
        facts = SimpleNamespace(name="Card", multi_processor_count=1)
        return SimpleNamespace(get_device_properties=lambda _: facts)

    def get_benchmarker(self):
        raise AssertionError("Triton's timer takes 125 ms")

    def launcher_cls(self, source, metadata):
        block = source.constants[(source.fn.arg_names.index("BLOCK"),)]
        return lambda programs, *_: self.launched.append((programs, block))

    def bench(self, run, quantiles):
        run()
        programs, block = self.launched[-1]
        return programs * (400 + 2 * block) / 1e6


@pytest.fixture
def driver(monkeypatch, tmp_path_factory):
    driver = Driver()
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "triton"))
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    compile_now = triton.compiler.compile

    def compile_and_note(*args, **kwargs):
        driver.compiled.append(threading.current_thread())
        return compile_now(*args, **kwargs)

    monkeypatch.setattr(triton.compiler, "compile", compile_and_note)
    return driver


def make(driver, configs=None, do_bench=None):
    """A kernel as a new process has it. Block 512 needs too many threads, and 2048 asserts."""
    configs = configs or [
        triton.Config({"BLOCK": block}, num_warps=16 if block == 512 else 1)
        for block in (16, 256, 512, 2048)
    ]
    tuner = triton.autotune(configs, ["n"], do_bench=do_bench or driver.bench)(triton.jit(add))

    def launch(n, limit=1024, sign=1):
        grid = lambda meta: (triton.cdiv(n, meta["BLOCK"]),)  # noqa: E731
        tuner[grid](torch.ones(n), torch.ones(n), n, SIGN=sign, LIMIT=limit)
        return driver.launched[-1][1]

    return launch


def test_tuning_compiles_in_threads_and_serving_only_its_pick(path, driver):
    with tune(path):
        assert list(map(make(driver), (3, 10, 15, 200, 900))) == [16, 16, 16, 256, 256]
    assert driver.compiled and threading.current_thread() not in driver.compiled
    driver.compiled.clear()
    with serve(path, strict=True):
        assert make(driver)(700) == 256
    assert len(driver.compiled) == 1


def test_a_wrapper_of_tritons_timer_runs_around_the_quick_one(path, driver, monkeypatch):
    wrapped = []

    def wrapper(run, quantiles):
        wrapped.append(driver.get_benchmarker()(run, quantiles=quantiles))
        return wrapped[-1]

    timer = SimpleNamespace(time_ns=lambda run, slow_ns: 1e6 * driver.bench(run, None))
    monkeypatch.setattr(_measure.Meter, "_timer", lambda *_: timer)
    with tune(path):
        assert make(driver, do_bench=wrapper)(900) == 256
    assert [len(times) for times in wrapped] == [3, 3]
    with pytest.raises(AssertionError, match="125 ms"):
        driver.get_benchmarker()


def test_nothing_compiles_after_compiling_ahead(path, driver):
    with tune(path):
        list(map(make(driver), (3, 10, 15, 200, 900)))
    launch = make(driver)
    with serve(path, strict=True, compile_ahead=True):
        driver.compiled.clear()
        launch(10)
        assert len(driver.compiled) == 2 * 3  # Lengths of 1, multiples of 16, and the rest.
        assert {launch(n) for n in range(1, 1000, 5)} == {16, 256}
    assert len(driver.compiled) == 2 * 3


def test_compiling_ahead_covers_a_constexpr_count(path, driver):
    with tune(path):
        launch = make(driver, [triton.Config({"BLOCK": block}) for block in (16, 32)])
        for count in 1, 2, 3, 5, 6:
            launch(16, sign=count)
    launch = make(driver, [triton.Config({"BLOCK": block}) for block in (16, 32)])
    with serve(path, strict=True, compile_ahead=True):
        launch(16)
        driver.compiled.clear()
        launch(16, sign=4), launch(16, sign=8)
    assert not driver.compiled


def test_failure_to_compile_is_paid_for_once(path, driver):
    with tune(path):
        launch = make(driver)
        launch(10), launch(900), launch(901, limit=1000)
    launch = make(driver)
    driver.compiled.clear()
    with serve(path, strict=True):
        assert [launch(n, limit=100) for n in (903, 905, 907)] == [16, 16, 16]
    assert len(driver.compiled) == 2


def test_hooks_of_other_configurations_reach_no_data(path, driver):
    @triton.jit
    def copy(source, out, BLOCK: tl.constexpr):
        tl.store(out + tl.arange(0, BLOCK), source.load([0]))

    def hook(args):
        args["source"].block_shape = [args["BLOCK"]]
        args["out"].add_(1)

    configs = [triton.Config({"BLOCK": block}, pre_hook=hook) for block in (16, 256)]
    tuner = triton.autotune(configs, [], do_bench=driver.bench)(copy)

    def launch(n):
        source, out = TensorDescriptor.from_tensor(torch.ones(n), [1]), torch.zeros(n)
        tuner[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](source, out)
        assert out.eq(1).all()
        return driver.launched[-1][1]

    with tune(path):
        launch(8), launch(900)
    copy.device_caches.clear()
    driver.compiled.clear()
    with serve(path, strict=True, compile_ahead=True):
        assert [launch(8), launch(900)] == [16, 256]
    assert len(driver.compiled) == 2 and threading.current_thread() not in driver.compiled
