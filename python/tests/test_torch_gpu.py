import time

import pytest
import torch
from layers import TOLERANCES, Mixer, Peaks, Residual, assert_agrees, assert_all_taken
from torch import nn
from torch._dynamo.utils import counters

import planreg.torch

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0),
    reason="needs a Hopper GPU",
)


@pytest.fixture(autouse=True)
def strict(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.compiler.reset()
    counters.clear()
    torch.manual_seed(0)


def compile_all(model, dynamic=None, **options):
    options["planreg.compare"] = False
    return torch.compile(model, backend="planreg", dynamic=dynamic, options=options)


def network(dtype=torch.float16):
    layers = nn.Conv2d(3, 64, 3, 2), Residual(64), Mixer(64), nn.ConvTranspose2d(64, 32, 2, 2)
    return nn.Sequential(*layers).to("cuda", dtype).eval()


def image(batch=2, width=33, dtype=torch.float16):
    return torch.randn(batch, 3, 41, width, dtype=dtype, device="cuda")


@pytest.mark.parametrize("freezing", [False, True])
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_a_network(dtype, freezing):
    model = network(dtype)
    compiled = compile_all(model, freezing=freezing)
    assert_all_taken(assert_agrees(compiled, model, image(dtype=dtype)), 7)


@pytest.mark.parametrize("freezing", [False, True])
def test_odd_channels(freezing):
    model = nn.Sequential(nn.Conv2d(131, 255, 3, padding=1), nn.Linear(57, 1023)).half().cuda()
    x = torch.randn(8, 131, 57, 57, dtype=torch.float16, device="cuda")
    report = assert_agrees(compile_all(model, freezing=freezing), model, x)
    assert report[0].kernel.startswith("conv_fwd_hopper"), str(report)


def test_a_peak_has_the_index_that_pytorch_gives():
    model, x = Peaks().cuda(), torch.randn(1, 16, 40, device="cuda")
    with torch.no_grad():
        torch.testing.assert_close(compile_all(model)(x), model(x))
    assert_all_taken(planreg.torch.explain(), 1)


def test_the_one_line():
    model = network()
    report = assert_agrees(torch.compile(model, backend="planreg"), model, image())
    assert all(layer.pytorch_ns > 0 for layer in report), str(report)


def test_inductor_replays_graphs_and_sees_new_weights():
    model = network()
    compiled = compile_all(model, freezing=True, **{"triton.cudagraphs": True})
    for _ in range(2):
        for _ in range(4):
            report = assert_agrees(compiled, model, image())
        model.load_state_dict(network().state_dict())
    assert_all_taken(report, 14)
    assert not counters["inductor"]["cudagraph_skips"]


def test_the_current_stream_is_used():
    model, x, stream = network(), image(), torch.cuda.Stream()
    compiled = compile_all(model)
    with torch.no_grad():
        expected = compiled(x)
        late = torch.zeros_like(x)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(100_000_000)
            got = compiled(late.copy_(x))
    stream.synchronize()
    torch.testing.assert_close(got, expected)


def test_a_capture_survives_programs_that_load_meanwhile():
    model, x, graph = network(), image(24, 301), torch.cuda.CUDAGraph()
    compiled = compile_all(model, dynamic=True)
    assert_agrees(compiled, model, image())
    with torch.no_grad():
        compiled(x)
        with torch.cuda.graph(graph):
            time.sleep(4)
            result = compiled(x)
    x.normal_()
    graph.replay()
    assert_agrees(lambda _: result, model, x)


def test_sizes_vary():
    model = network()
    compiled = compile_all(model, dynamic=True, freezing=True)
    for batch, width in (2, 33), (2, 100), (7, 57), (32, 400), (3, 19):
        assert_agrees(compiled, model, image(batch, width))
    assert counters["stats"]["unique_graphs"] == 1


def test_autocast():
    model, x = nn.Sequential(nn.Linear(256, 512), nn.GELU()).cuda(), torch.randn(70, 256).cuda()
    with torch.no_grad(), torch.autocast("cuda", torch.float16):
        torch.testing.assert_close(compile_all(model)(x), model(x), atol=3e-3, rtol=3e-3)
    assert_all_taken(planreg.torch.explain(), 1)


def test_a_registry_of_ones_own(tmp_path):
    registry, x = tmp_path / "net.planreg", torch.randn(40, 256).half().cuda()
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU()).half().cuda()
    planreg.torch.tune(registry, model, [x], budget="6s")
    (layer,) = assert_agrees(compile_all(model, **{"planreg.registry": registry}), model, x)
    assert layer.kernel.startswith("matmul_")
    baseline = planreg.Selector(tmp_path / "net.pytorch.planreg")
    timed = baseline.select("matmul --dt=f16 --bia-dt=f16 --stag=ab --dtag=ab 40x256:256x512")
    assert timed.source == "measured"


@pytest.mark.parametrize("kind", ["linear", "convolution"])
def test_tensors_of_more_than_2_to_the_31_elements(kind):
    if kind == "linear":
        model = nn.Linear(2048, 128000, bias=False, device="cuda", dtype=torch.bfloat16)
        x = torch.randn(17408, 2048, device="cuda", dtype=torch.bfloat16)
    else:
        model = nn.Conv2d(128, 128, 3, padding=1, bias=False, device="cuda", dtype=torch.float16)
        model.to(memory_format=torch.channels_last)
        x = torch.randn(44, 640, 640, 128, device="cuda", dtype=torch.float16).permute(0, 3, 1, 2)
    with torch.no_grad():
        result = compile_all(model)(x)
    assert result.numel() > 2**31
    for part, got in zip(x.chunk(16), result.chunk(16), strict=True):
        assert_all_taken(assert_agrees(lambda _, got=got: got, model, part), 1)
