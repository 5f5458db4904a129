import math
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import planreg
from planreg import Problem, Selector

CONFIGS = [{"BLOCK": block, "mode": "plain"} for block in (16, 64, 256, 1024)]
PROBLEMS = [Problem("scale", N=round(20 * 1.3**i)) for i in range(24)]


def cost(n: int, block: int) -> float:
    return math.ceil(n / block) * (400 + 2 * block)


class CostTimer:
    """Takes what the function returns for its time."""

    device = planreg.Device("Model", is_gpu=False)

    def __init__(self) -> None:
        self.is_broken = False

    def time_ns(self, run, *, slow_ns=math.inf):
        return run()

    def synchronize(self) -> None:
        if self.is_broken:
            raise planreg.DeviceError("an illegal memory access")


def modelled(problem, config):
    return cost(problem["N"], config["BLOCK"])


def tune(path, run=modelled, problems=PROBLEMS, **options):
    return planreg.tune(path, CONFIGS, problems, run, **{"timer": CostTimer(), **options})


def blocks(path: Path, n: int) -> list[int]:
    return [one.parameters["BLOCK"] for one in Selector(path).rank(Problem("scale", N=n))]


def test_picks_for_new_problems_and_prints_its_quality(path, capsys):
    tuning = tune(path)
    assert (tuning.timings, tuning.failures) == (96, 0)
    assert [blocks(path, n)[0] for n in (60, 250, 8000)] == [64, 256, 1024]
    assert tuning.summaries[0].pick_share > 0.9
    assert "held-out picks reach" in capsys.readouterr().err.splitlines()[-1]
    assert tune(path).timings == 0
    assert not list(path.parent.glob("*.tuning"))


def test_short_budget_goes_to_likely_winners(path, monkeypatch):
    configs = [{"BLOCK": one["BLOCK"], "slowdown": times} for one in CONFIGS for times in (1, 20)]
    timed = []

    def run(problem, config):
        timed.append((problem, config["slowdown"]))
        return modelled(problem, config) * config["slowdown"]

    monkeypatch.setattr(time, "monotonic", lambda: len(timed) / 2)  # A second for each timing.
    tuning = planreg.tune(path, configs, PROBLEMS, run, timer=CostTimer(), budget="48s")
    assert tuning.timings == 48
    later = timed[2 * 4 * len(configs) :]
    assert {slowdown for _, slowdown in later} == {1}
    assert len({problem for problem, _ in later}) >= 4


def test_configuration_that_raises_still_wins_elsewhere(path):
    def run(problem, config):
        if config["BLOCK"] == 256 and problem["N"] > 1000:
            raise MemoryError("no room")
        return modelled(problem, config)

    assert tune(path, run).failures == 9
    assert blocks(path, 250)[0] == 256
    assert 256 not in blocks(path, 5000)


@pytest.mark.parametrize("error", [1.0, math.nan, math.inf])
def test_wrong_configuration_is_never_offered(path, error):
    def run(x, config):
        y = 2 * x
        y[-1] += error if config["BLOCK"] == 64 and len(x) > 30 else 1e-6
        return y, len(x)

    tuning = tune(
        path,
        run,
        PROBLEMS[:4],
        timer=planreg.CpuTimer(),
        setup=lambda problem: np.append(np.inf, np.random.rand(problem["N"])),
        reference=lambda x: (x + x, len(x)),
    )
    assert tuning.failures == 1
    assert sorted(blocks(path, 20)) == [16, 256, 1024]


def test_fails_if_nothing_works(path):
    with pytest.raises(planreg.NothingFitsError, match="KeyError: 'TILE'"):
        tune(path, lambda problem, config: config["TILE"])
    assert tune(path).timings == 96  # The mistake is not held against the configurations.


def tune_in_child(path, run):
    if (pid := os.fork()) == 0:
        try:
            tune(path, run)
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_resumes_after_a_kill(path):
    calls = []

    def run(problem, config):
        calls.append(config)
        if len(calls) == 21:
            os.kill(os.getpid(), signal.SIGKILL)
        return modelled(problem, config)

    assert tune_in_child(path, run) == -signal.SIGKILL
    with Path(f"{path}.scale.tuning").open("a") as journal:
        journal.write('{"device": "Mod')
    tuning = tune(path)
    assert (tuning.timings, tuning.failures) == (96 - 10, 0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_configuration_that_kills_twice_is_left_out(path):
    def run(problem, config):
        if config["BLOCK"] == 64:
            os.kill(os.getpid(), signal.SIGKILL)
        return modelled(problem, config)

    assert [tune_in_child(path, run) for _ in range(3)] == [-signal.SIGKILL, -signal.SIGKILL, 0]
    assert sorted(blocks(path, 60)) == [16, 256, 1024]


def test_stops_at_a_fault_of_the_device(path):
    timer = CostTimer()

    def run(problem, config):
        timer.is_broken = config["BLOCK"] == 64
        return modelled(problem, config)

    with pytest.raises(planreg.DeviceError, match="BLOCK=64"):
        tune(path, run, timer=timer)
    tune(path)
    assert sorted(blocks(path, 60)) == [16, 256, 1024]


def test_cap(path):
    tune(path, max_configs=1)
    assert len({blocks(path, n)[0] for n in (20, 60, 250, 8000)}) == 1


@pytest.mark.parametrize(
    "options", [{"budget": "soon"}, {"budget": 0}, {"max_configs": 0}, {"problems": []}]
)
def test_bad_options_are_refused_before_timing(path, options):
    with pytest.raises(ValueError):
        tune(path, lambda *_: pytest.fail("it ran"), **options)
    assert not list(path.parent.iterdir())
