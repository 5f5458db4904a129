import json
import time

import pytest
import torch
import triton
import triton.language as tl
from toy import BLOCKS, LENGTHS, Toy, add, interpreted
from triton.runtime.autotuner import Autotuner
from triton.tools.tensor_descriptor import TensorDescriptor

import planreg
from planreg.triton import serve, tune

WINNERS = [16, 16, 64, 64, 64, 256, 256, 256, 256, 256]


def stored_keys(path):
    (note,) = planreg.Registry(path).notes.values()
    return list(json.loads(note)["keys"])


def test_times_each_shape_once_and_leaves_the_outputs_of_one_launch(path, capsys):
    toy, stock_run = Toy(), Autotuner.run
    with tune(path) as tuning:
        assert toy.run_all() == toy.run_all() == WINNERS
    assert sorted(toy.timed) == [(n, block) for n in LENGTHS for block in BLOCKS]
    assert Autotuner.run is stock_run and not toy.tuner.cache
    assert str(tuning.summaries[0]) in capsys.readouterr().err
    assert stored_keys(path) == ["n"]
    assert not list(path.parent.glob("*.tuning"))


def test_hooks_run_in_tritons_order(path):
    events = []
    configs = [
        triton.Config({"BLOCK": block}, pre_hook=lambda args: events.append(args["BLOCK"]))
        for block in (16, 64)
    ]
    toy = Toy(
        configs=configs,
        pre_hook=lambda args, reset_only=False: events.append("reset" if reset_only else "pre"),
        post_hook=lambda args, exception: events.append("post"),
    )
    with tune(path):
        toy(60)
    assert events == [16, "pre", "post", 64, "pre", "post", "reset", 64]
    events.clear()
    with serve(path):
        toy(60), toy(60)
    assert events == [64, 64]


@pytest.mark.parametrize("option", ["reset_to_zero", "restore_value"])
def test_declared_outputs_keep_what_the_caller_put_there(path, option):
    with tune(path):
        assert Toy(**{option: ["out"]})(60) == 64


def test_a_kernel_with_no_do_bench_is_timed_by_the_clock(path):
    toy = Toy(do_bench=None)
    with tune(path):
        toy(1000)
    with serve(path, strict=True):
        assert toy(1000) in BLOCKS
    assert {block for _, block in toy.launches} == set(BLOCKS)


def test_heuristics_inside_and_outside(path):
    def make():
        toy = Toy(wrap=triton.heuristics({"LIMIT": lambda args: args["BLOCK"]}))
        outer = triton.heuristics({"SIGN": lambda args: 1})(toy.tuner)

        def launch(n):
            x, out = torch.ones(n), torch.ones(n)
            outer[lambda meta: (triton.cdiv(n, meta["LIMIT"]),)](x, out, n)
            assert out.eq(2).all()
            return toy.launches[-1][1]

        return launch

    with tune(path):
        assert list(map(make(), LENGTHS)) == WINNERS
    with serve(path, strict=True):
        assert list(map(make(), (12, 55, 900))) == [16, 64, 256]


def test_a_size_that_only_the_grid_knows_becomes_a_key(path):
    toy = Toy(key=[])
    batches = []
    toy.cost = lambda n, block: 1 + (block != (16 if batches[-1] < 6 else 256))

    def launch(batch):
        batches.append(batch)
        toy.tuner[lambda meta: (1, batch)](torch.ones(8), torch.ones(8), 8, SIGN=1)
        return toy.launches[-1][1]

    with tune(path):
        for batch in 1, 2, 3, 4, 8, 12, 16, 24:
            launch(batch)
    assert stored_keys(path) == ["grid[1]"]
    with serve(path, strict=True):
        assert [launch(batch) for batch in (2, 20, 2, 20)] == [16, 256, 16, 256]


def test_descriptors_give_keys_and_get_their_block_shapes(path):
    def copy(source, target, BLOCK: tl.constexpr):
        start = tl.program_id(0) * BLOCK
        target.store([start], source.load([start]))

    def set_blocks(args):
        args["source"].block_shape = args["target"].block_shape = [args["BLOCK"]]

    configs = [triton.Config({"BLOCK": block}, pre_hook=set_blocks) for block in (16, 64)]
    tuner = triton.autotune(configs, [], do_bench=lambda run, quantiles: (run(), 1)[1])(
        interpreted(copy)
    )

    def launch(n):
        x, y = torch.rand(n), torch.zeros(n)
        descriptors = [TensorDescriptor.from_tensor(one, [1]) for one in (x, y)]
        tuner[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](*descriptors)
        assert torch.equal(x, y)

    with tune(path):
        for n in 32, 100, 200, 300:
            launch(n)
    assert stored_keys(path) == ["source.shape[0]"]
    with serve(path, strict=True):
        launch(70)


def test_a_later_tuning_adds_keys_and_keeps_the_old_timings(path):
    with tune(path):
        Toy().run_all()
    toy = Toy()
    with tune(path) as tuning:
        toy.run_all()
        toy(50, sign=-1)
    assert len(toy.timed) == len(BLOCKS)
    assert stored_keys(path) == ["n", "SIGN"]
    assert tuning.summaries[0].problems == len(LENGTHS) + 1
    with serve(path, strict=True):
        assert toy.run_all() == WINNERS


def test_a_new_triton_times_afresh(path, monkeypatch):
    with tune(path):
        Toy().run_all()
    monkeypatch.setattr(triton, "__version__", triton.__version__ + "+other")
    toy = Toy()
    with tune(path) as tuning:
        toy(50)
    assert (len(toy.timed), tuning.summaries[0].problems) == (len(BLOCKS), 1)


def test_cap_of_one_needs_no_new_timings(path):
    with tune(path):
        Toy().run_all()
    toy = Toy()
    with tune(path, max_configs=1):
        toy(10)
    with serve(path, strict=True):
        assert len(set(toy.run_all([*LENGTHS, 33, 700]))) == 1
    assert not toy.timed


def test_budget_ends_timing_but_not_launching(path, monkeypatch):
    toy, other = Toy(), Toy()
    monkeypatch.setattr(time, "monotonic", lambda: len(toy.timed))
    with tune(path, budget="6s"):
        toy.run_all()
        other(50, dtype=torch.int32)
    assert len(toy.timed) == 6
    assert len(other.timed) == len(BLOCKS)  # Each mode gets one shape.


def test_a_shape_that_the_budget_cuts_short_is_not_filed(path, monkeypatch):
    toy = Toy()
    monkeypatch.setattr(time, "monotonic", lambda: len(toy.timed))
    with tune(path, budget="3.5s") as tuning:
        toy.run_all([900, 1000])
    assert (len(toy.timed), tuning.summaries[0].problems) == (4, 1)


def test_many_shapes_are_not_all_timed(path):
    toy = Toy()
    with tune(path):
        toy.run_all(range(300, 1500, 20))
    assert 32 * len(BLOCKS) <= len(toy.timed) < 45 * len(BLOCKS)


def test_results_survive_an_error_in_the_block(path):
    with pytest.raises(triton.runtime.errors.InterpreterError), tune(path):
        Toy()(50)
        Toy()(50, LIMIT=1)
    with serve(path, strict=True):
        assert Toy()(50) == 64


def test_warm_up_times_nothing(path):
    toy = Toy()
    with tune(path):
        toy.tuner.run(torch.ones(8), torch.ones(8), 8, SIGN=1, grid=(1,), warmup=True)
    assert not toy.launches and not toy.timed


def test_awkward_parameters(path):
    def kernel(x, out, n, SIGN: tl.constexpr, BLOCK: tl.constexpr, block: tl.constexpr):
        at = tl.arange(0, BLOCK)
        tl.store(out + at, 1 + tl.load(x + at, at < n), at < n)

    values = [None, tl.float32, (1, 2), "a b", float("inf"), add]
    configs = [triton.Config({"BLOCK": 16 << i, "block": one}) for i, one in enumerate(values)]
    with tune(path):
        Toy(kernel, configs)(9)
    with serve(path, strict=True):
        assert Toy(kernel, configs[::-1])(9) == 16
