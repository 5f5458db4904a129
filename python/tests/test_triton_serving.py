import importlib.util
import json
import threading
from pathlib import Path

import pytest
import torch
import toy as toy_module
import triton
from toy import BLOCKS, Toy
from triton.runtime import autotuner
from triton.runtime.errors import OutOfResources

import planreg
from planreg.triton import _protocol, _serving, _tuning, serve, tune


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    path = tmp_path_factory.mktemp("tuned") / "kernels.planreg"
    with tune(path):
        Toy().run_all()
    return path


def launch_unchecked(toy, n=50, dtype=torch.float32, **meta):
    """Triton's own tuning adds to the output more than once."""
    toy.tuner[(1,)](torch.ones(n, dtype=dtype), torch.ones(n, dtype=dtype), n, **{"SIGN": 1} | meta)


def expect_left_to_triton(path, toy, cause, **launch):
    with serve(path, strict=True), pytest.raises(planreg.NotTunedError, match=cause):
        launch_unchecked(toy, **launch)
    assert not toy.timed
    with serve(path), pytest.warns(planreg.PlanregWarning, match=cause) as caught:
        for n in 50, 50, 51:
            launch_unchecked(toy, n, **launch)
    assert len(caught) == 1 and toy.tuner.base_fn.__name__ in str(caught[0].message)
    assert len(toy.timed) == 2 * len(toy.tuner.configs)


def test_picks_for_new_shapes_with_one_launch_each(tuned):
    toy = Toy()
    with serve(tuned, strict=True):
        assert toy.run_all(2 * [12, 55, 900]) == 2 * [16, 64, 256]
        assert toy.tuner.best_config is toy.tuner.configs[2]
        assert toy.tuner.cache[900, "torch.float32", "torch.float32"] is toy.tuner.best_config
    assert len(toy.launches) == 6 and not toy.timed and not toy.tuner.cache


def test_subclass_that_calls_super_is_served(tuned):
    class Wrapper(autotuner.Autotuner):
        def run(self, *args, **kwargs):
            return super().run(*args, **kwargs)

    toy = Toy()
    toy.tuner.__class__ = Wrapper
    with serve(tuned, strict=True):
        assert toy(55) == 64


def test_a_wrapper_that_a_library_adds_meanwhile_outlives_the_session(tuned, monkeypatch):
    monkeypatch.setattr(autotuner.Autotuner, "run", autotuner.Autotuner.run)
    toy, wrapped = Toy(), []
    with serve(tuned, strict=True):
        inner = autotuner.Autotuner.run

        def run(*args, **kwargs):
            wrapped.append(args[3])
            return inner(*args, **kwargs)

        autotuner.Autotuner.run = run
        assert toy(55) == 64 and not toy.timed
    launch_unchecked(toy, 55)
    assert wrapped == [55, 55] and len(toy.timed) == len(BLOCKS)
    with serve(tuned), pytest.warns(planreg.PlanregWarning, match="SIGN"):
        launch_unchecked(toy, 56, SIGN=-1)
    assert len(toy.timed) == 2 * len(BLOCKS)


def test_sessions_may_stop_in_any_order(tuned):
    stock_run = autotuner.Autotuner.run
    first, second = serve(tuned), serve(tuned, strict=True)
    first.stop()
    assert Toy()(55) == 64
    second.stop()
    assert autotuner.Autotuner.run is stock_run


def test_arguments_may_be_given_by_name_in_any_order(tuned):
    toy, x = Toy(), torch.ones(55)
    with serve(tuned, strict=True):
        toy.tuner[(1,)](SIGN=1, n=55, out=torch.nn.Parameter(x, False), x=x.clone(), LIMIT=1024)
        with pytest.raises(TypeError, match="twice"):
            toy.tuner[(1,)](x, x, 55, n=55, SIGN=1)
    assert toy.launches == [(55, 64)]


def test_single_configuration_needs_no_entry(tuned):
    with serve(tuned, strict=True):
        assert Toy(configs=[triton.Config({"BLOCK": 32})])(50) == 32


@pytest.mark.parametrize(
    "pruner",
    [
        {"early_config_prune": lambda configs, args, **_: configs[: 1 + (args["n"] > 100)]},
        {
            "early_config_prune": lambda configs, args, **_: [
                triton.Config({"BLOCK": block}) for block in BLOCKS[: 1 + (args["n"] > 100)]
            ]
        },
        {"perf_model": lambda n, BLOCK, **_: abs(BLOCK - (64 if n > 100 else 16)), "top_k": 1},
    ],
)
def test_pruner_is_obeyed(tuned, pruner):
    with serve(tuned, strict=True):
        assert Toy(prune_configs_by=pruner).run_all(2 * [50, 900]) == 2 * [16, 64]


def test_pruner_that_reads_alignment_is_asked_again(tuned):
    def prune(configs, args, **_):
        return configs[:1] if args["x"].data_ptr() % 16 else configs

    toy = Toy(prune_configs_by={"early_config_prune": prune})
    with serve(tuned, strict=True):
        for start in 0, 1:
            toy.tuner[(1,)](torch.ones(60)[start : start + 50], torch.ones(50), 50, SIGN=1)
    assert toy.launches == [(50, 64), (50, 16)]


def test_configuration_that_does_not_compile_gives_way(tuned):
    toy = Toy()
    run, refused = toy.tuner.fn.run, []

    def run_or_refuse(*args, **kwargs):
        if kwargs["BLOCK"] == 256:
            refused.append(args[2])
            raise OutOfResources(2, 1, "shared memory")
        return run(*args, **kwargs)

    toy.tuner.fn.run = run_or_refuse
    with serve(tuned, strict=True):
        assert toy.run_all([900, 900]) == [64, 64]
    assert refused == [900]


def test_other_errors_are_not_retried(tuned):
    toy = Toy()
    with serve(tuned), pytest.raises(ZeroDivisionError):
        toy(900)
        toy.tuner[lambda meta: (1 // 0,)](torch.ones(900), torch.ones(900), 900, SIGN=1)
    assert len(toy.launches) == 2


def test_threads_pick_alike(tuned):
    def prune(configs, args, **_):
        barrier.wait()
        return configs[: 1 + (args["n"] > 100)]

    barrier, picks = threading.Barrier(2, timeout=60), {}
    toy = Toy(prune_configs_by={"early_config_prune": prune})
    toy.tuner.fn.run = lambda x, out, n, **meta: picks.update({n: meta["BLOCK"]})
    with serve(tuned, strict=True):
        threads = [threading.Thread(target=launch_unchecked, args=(toy, n)) for n in (50, 900)]
        for step in threading.Thread.start, threading.Thread.join:
            for thread in threads:
                step(thread)
    assert picks == {50: 16, 900: 64}


def edited(tmp_path, old, new):
    source = Path(toy_module.__file__).read_text()
    assert old in source
    file = tmp_path / f"edited_{len(list(tmp_path.iterdir()))}.py"
    file.write_text(source.replace(old, new))
    spec = importlib.util.spec_from_file_location(file.stem, file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_unknown_kernel(tuned, tmp_path):
    module = edited(tmp_path, "def add(", "add = None\n\n\ndef plus(")
    expect_left_to_triton(tuned, module.Toy(module.plus), "does not have it")


def test_changed_source(tuned, tmp_path):
    module = edited(tmp_path, "BLOCK <= LIMIT", "BLOCK < LIMIT")
    expect_left_to_triton(tuned, module.Toy(), "changed")


def test_changed_configurations(tuned):
    configs = [triton.Config({"BLOCK": block}) for block in (64, 128)]
    expect_left_to_triton(tuned, Toy(configs=configs), "changed")


def test_changed_helper_or_constant(path, tmp_path):
    def with_helper(body, constant):
        module = edited(
            tmp_path,
            "\n\ndef interpreted(",
            f"    helper()\n\n\ndef helper():\n    {body}\n\n\ndef interpreted(",
        )
        module.helper = module.interpreted(module.helper)
        module.FACTOR = triton.language.constexpr(constant)
        return module.Toy()

    with tune(path):
        with_helper("return FACTOR", 1).run_all([50, 51])
    with serve(path, strict=True):
        with_helper("return FACTOR", 1)(50)
    expect_left_to_triton(path, with_helper("return FACTOR + 1", 1), "changed")
    expect_left_to_triton(path, with_helper("return FACTOR", 2), "changed")


def test_comments_and_line_numbers_are_no_change(tuned, tmp_path):
    module = edited(tmp_path, "    tl.static_assert", "\n    # A remark.\n    tl.static_assert")
    with serve(tuned, strict=True):
        assert module.Toy()(55) == 64


def test_other_type(tuned):
    expect_left_to_triton(tuned, Toy(), "x is 1-d int32 tensor, not 1-d float32", dtype=torch.int32)


def test_other_value_of_a_constexpr(tuned):
    expect_left_to_triton(tuned, Toy(), "SIGN is -1, and was always 1", SIGN=-1)


def test_other_device(tuned, monkeypatch):
    monkeypatch.setattr(_serving, "current_device", lambda _: (planreg.Device("Card"), ""))
    expect_left_to_triton(tuned, Toy(), "tuned on Triton interpreter, and not on Card")


def test_size_that_triton_ignores_is_named_and_served(tuned):
    toy = Toy()
    with (
        serve(tuned),
        pytest.warns(planreg.PlanregWarning, match=r"x.shape\[0\] is 99.*equal to n"),
    ):
        assert toy(55, size=99) == 64
    assert not toy.timed


def test_changed_triton_and_driver_are_named_once(path, monkeypatch):
    device = planreg.Device("Card")
    monkeypatch.setattr(_tuning, "current_device", lambda _: (device, "570.1"))
    with tune(path):
        Toy()(50)
    old = triton.__version__
    monkeypatch.setattr(_serving, "current_device", lambda _: (device, "580.2"))
    monkeypatch.setattr(triton, "__version__", "9.0.0")
    with serve(path, strict=True), pytest.warns(planreg.PlanregWarning) as caught:
        assert Toy()(50) == Toy()(50) == 64
    triton_warning, driver_warning = (str(one.message) for one in caught)
    assert f"Triton {old}, and this is 9.0.0" in triton_warning
    assert "driver 570.1, and this is 580.2" in driver_warning


def test_misses_are_logged(tuned, tmp_path):
    with serve(tuned, miss_log=tmp_path / "misses"), pytest.warns(planreg.PlanregWarning):
        Toy().run_all([50, 55, 55])
        launch_unchecked(Toy(), dtype=torch.int32)
    first, second = map(json.loads, (tmp_path / "misses").read_text().splitlines())
    assert (first["kernel"], first["cause"], first["sizes"]["n"]) == ("add", "modelled", 55)
    assert second["mode"]["x"] == "1-d int32 tensor"


def test_unknown_autotuner_is_refused(tuned, monkeypatch):
    source = _protocol.inspect.getsource(autotuner).replace("config.pre_hook(", "config.hook(")
    stock_run = autotuner.Autotuner.run
    with monkeypatch.context() as patch, pytest.raises(planreg.UnsupportedTritonError, match="3.6"):
        patch.setattr(_protocol.inspect, "getsource", lambda _: source)
        serve(tuned)
    assert autotuner.Autotuner.run is stock_run
    monkeypatch.setattr(triton, "__version__", "9.0.0")
    monkeypatch.setattr(autotuner.Autotuner, "run", lambda self, launch: None)
    with pytest.raises(planreg.UnsupportedTritonError, match="9.0.0"):
        serve(tuned)


def test_launch_after_a_break_in_torch_compile(tuned):
    toy = Toy()
    launch = torch.compiler.disable(
        lambda x, out: toy.tuner[(1,)](x, out, 55, SIGN=1), recursive=False
    )
    toy.tuner.fn.run = torch.compiler.disable(toy.tuner.fn.run)
    graphs = []

    def function(x):
        out = x * 2
        launch(x, out)
        return out + 1

    compiled = torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph)
    with serve(tuned, strict=True):
        assert compiled(torch.ones(55)).eq(4).all()
    assert (len(graphs), toy.launches) == (2, [(55, 64)])
