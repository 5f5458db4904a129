"""The backend on tensors in the host's memory. A stand-in for NVIDIA's driver runs plans on PoCL.

PLANREG_STAND_IN names the stand-in's folder, which is stand_in/ in a build with the C++ tests.
"""

import ctypes
import gc
import os
import shutil
import time
import weakref
from pathlib import Path

import pytest
import torch
from layers import Mixer, Peaks, Residual, assert_agrees, assert_all_taken, post_ops
from torch import nn
from torch._dynamo.utils import counters
from torch._inductor.graph import GraphLowering
from torch.nn import functional

import planreg
import planreg.torch
from planreg import _core
from planreg.torch import _baseline, _targets, explain

STAND_IN = os.environ.get("PLANREG_STAND_IN")
pytestmark = pytest.mark.skipif(
    not STAND_IN or torch.cuda.is_available(), reason="needs PLANREG_STAND_IN, and no GPU"
)

# The CPU's own fused operators would take frozen layers first.
ON_CPU = {"cpp.weight_prepack": False}
TAKE_ALL = {**ON_CPU, "planreg.compare": False, "planreg.registry": planreg.shipped_registry()}
describe_truly = _core.cuda_device


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    for name in "libcuda.so.1", "libnvidia-opencl.so.1":
        ctypes.CDLL(str(Path(STAND_IN, name)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def cpu_as_gpu(driver, monkeypatch):
    """The stand-in passes for a Hopper card, but only the portable kernels fit it."""
    monkeypatch.setattr(_targets, "gpu_of", lambda place: 0)
    monkeypatch.setattr(_core, "cuda_device", lambda ordinal: (*describe_truly(ordinal)[:-1], 90))
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.compiler.reset()
    counters.clear()
    torch.manual_seed(0)
    with torch._inductor.config.patch({"cpp.vec_isa_ok": False}):  # Scalar code compiles sooner.
        yield


def compile_all(model, dynamic=None, **options):
    return torch.compile(model, backend="planreg", dynamic=dynamic, options={**TAKE_ALL, **options})


def graphs():
    return counters["stats"]["unique_graphs"]


def image(*shape):
    return torch.randn(*shape or (2, 16, 9, 7)).contiguous(memory_format=torch.channels_last)


class Parallel(nn.ModuleList):
    """Many layers in one graph, which compiles sooner than a graph for each."""

    def forward(self, *inputs):
        return [layer(x) for layer, x in zip(self, inputs, strict=True)]


def test_weights_are_read_on_each_call():
    model, x = Residual().eval(), torch.randn(2, 16, 9, 7)
    compiled = compile_all(model)
    report = assert_agrees(compiled, model, x)
    assert_all_taken(report, 2)
    assert [(layer.name, post_ops(layer)) for layer in report] == [
        ("first", ""),
        ("second", "add+relu"),
    ]
    assert str(report).endswith("planreg runs 2 of 2 layers")
    model.first.weight.data.mul_(-2)
    assert_agrees(compiled, model, x)
    assert graphs() == 1
    with torch.no_grad(), torch.profiler.profile() as profile:
        assert compiled(x).stride() == model(x).stride()
    names = [event.name for event in profile.events()]
    assert (names.count("planreg::run"), names.count("planreg::run_by_pytorch")) == (2, 0)


@pytest.mark.parametrize("is_global", [False, True])
def test_freezing_folds_and_catches_changes(is_global):
    model, x = Residual().eval(), image()
    compiled = compile_all(model, **{} if is_global else {"freezing": True})
    with torch._inductor.config.patch(freezing=is_global):
        report = assert_agrees(compiled, model, x)
        assert_all_taken(report, 2)
        assert [post_ops(layer) for layer in report] == ["relu", "add+relu"]
        assert all("--wtag=any" in layer.problem for layer in report)
        assert_agrees(compiled, model, x)
        assert graphs() == 1
        model.norm.running_mean.add_(1)
        assert_agrees(compiled, model, x)
        model.second.weight = nn.Parameter(torch.randn_like(model.second.weight))
        assert_agrees(compiled, model, x)
        other = Residual().eval()
        assert_agrees(compile_all(other, **{} if is_global else {"freezing": True}), other, x)


def test_merged_layers_have_the_name_of_the_first():
    class Attention(nn.ModuleDict):
        def forward(self, x):
            heads = (layer(x).unflatten(2, (2, 8)).transpose(1, 2) for layer in self.values())
            return functional.scaled_dot_product_attention(*heads)

    model = Attention({name: nn.Linear(16, 16) for name in ("query", "key", "value")}).eval()
    compiled = compile_all(model, freezing=True, **{"cpp.enable_concat_linear": True})
    (layer,) = assert_agrees(compiled, model, torch.randn(2, 5, 16))
    assert (layer.name, layer.problem.split()[-1]) == ("query", "10x16:16x48")
    assert layer.kernel


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_freezing_spares_what_is_not_a_weight(mode):
    class Conditioned(nn.Linear):
        def forward(self, x):
            return super().forward(x) + super().forward(self.context)

    model = Conditioned(16, 8)
    compiled = compile_all(model, freezing=True)
    with mode():
        model.context, x = torch.zeros(4, 16), torch.zeros(4, 16)
        torch._dynamo.mark_static_address(x)
        for _ in range(2):
            model.context.normal_()
            torch.testing.assert_close(compiled(x.normal_()), model(x))
    assert graphs() == 1
    assert all("--wtag=any" in layer.problem for layer in explain())


def test_freezing_in_inference_mode_spares_a_cache_and_still_folds():
    class Cached(Residual):
        def forward(self, x):
            self.cache.copy_(x)
            torch._dynamo.graph_break()
            return super().forward(self.cache)

    with torch.inference_mode():
        model = Cached().eval()
        model.register_buffer("cache", image())
        compiled = compile_all(model, freezing=True)
        for _ in range(2):
            report = assert_agrees(compiled, model, image())
    assert [post_ops(layer) for layer in report] == ["relu", "add+relu"]


@pytest.mark.parametrize("is_tracked", [True, False])
def test_freezing_survives_a_write_to_inputs_that_overlap(is_tracked):
    layer = nn.Linear(16, 16)

    def run(x, whole, part):
        (whole if is_tracked else whole.data).add_(1)
        return layer(x) + part

    x, whole = torch.randn(4, 16), torch.randn(2, 4, 16)
    given = whole.clone()
    with torch.no_grad():
        result = compile_all(run, freezing=True)(x, given, given[0])
        torch.testing.assert_close((result, given), (run(x, whole, whole[0]), whole))
    assert_all_taken(explain(), 1)


def test_parameters_that_overlap_are_frozen():
    model, values = nn.Linear(16, 8), torch.randn(136)
    model.weight, model.bias = nn.Parameter(values[:128].view(8, 16)), nn.Parameter(values[128:])
    (layer,) = assert_agrees(compile_all(model, freezing=True), model, torch.randn(4, 16))
    assert "--wtag=any" in layer.problem


def test_freezing_does_not_keep_the_models_own_weights():
    model = Residual().eval()
    assert_agrees(compile_all(model, freezing=True), model, image())
    folded = weakref.ref(model.first.weight)
    del model
    torch.compiler.reset()
    gc.collect()
    assert folded() is None


def test_freezing_leaves_state_alive():
    class Counting(nn.Linear):
        def forward(self, x):
            self.calls += 1
            return super().forward(x)

    model = Counting(16, 8)
    model.register_buffer("calls", torch.zeros(()))
    compiled = compile_all(model, freezing=True)
    for _ in range(3):
        assert_agrees(compiled, model, torch.randn(4, 16))
    assert (model.calls.item(), graphs()) == (3, 1)


@pytest.mark.parametrize("freezing", [False, True])
def test_geometries(freezing):
    cases = [
        (nn.Conv1d(8, 12, 5, stride=2, padding=3, dilation=2), (2, 8, 21)),
        (nn.Conv2d(8, 12, (3, 2), stride=(2, 3), padding=(0, 1), groups=2), (1, 8, 10, 9)),
        (nn.Conv3d(4, 8, (2, 3, 1), padding=(1, 0, 0)), (1, 4, 3, 5, 4)),
        (nn.ConvTranspose2d(8, 12, 3, 2, 1, output_padding=(1, 0), groups=2), (2, 8, 5, 4)),
        (nn.ConvTranspose1d(8, 4, 2, 2, dilation=3), (1, 8, 6)),
        (nn.Linear(20, 7, bias=False), (3, 5, 20)),
    ]
    model = Parallel(layer for layer, _ in cases)
    inputs = [torch.randn(shape) for _, shape in cases]
    assert_all_taken(assert_agrees(compile_all(model, freezing=freezing), model, *inputs), 6)


class Then(nn.Linear):
    def __init__(self, epilogue):
        super().__init__(16, 16)
        self.epilogue = epilogue

    def forward(self, x):
        return self.epilogue(super().forward(x), x)


def hand_written_gelu(y, x):
    return 0.5 * y * (1.0 + torch.tanh(0.7978845608028654 * (y + 0.044715 * torch.pow(y, 3.0))))


EPILOGUES = [
    (lambda y, x: functional.leaky_relu(y, 0.2), "relu"),
    (lambda y, x: functional.hardtanh(y, -0.5, 0.25), "clip"),
    (lambda y, x: functional.silu(y) * x, "swish+mul"),
    (lambda y, x: y * torch.sigmoid(1.702 * y), "swish"),
    (lambda y, x: functional.gelu(y, approximate="tanh"), "gelu_tanh"),
    (hand_written_gelu, "gelu_tanh"),
    # Nothing below may be fused.
    (lambda y, x: y.relu() - y, ""),
    (lambda y, x: y + y, ""),
    (lambda y, x: torch.add(y, x, alpha=2), ""),
    (lambda y, x: y + x[:, :1], ""),
    (lambda y, x: y.t() + x[0], ""),
    (lambda y, x: y * torch.sigmoid(y + 1), ""),
    (lambda y, x: y.as_strided((4, 4), (17, 2)), ""),
]


def test_epilogues():
    model = Parallel(Then(epilogue) for epilogue, _ in EPILOGUES).half()
    inputs = [3 * torch.randn(16, 16).half() for _ in model]
    report = assert_agrees(compile_all(model), model, *inputs)
    assert_all_taken(report, len(model))
    assert [post_ops(layer) for layer in report] == [fused for _, fused in EPILOGUES]


def test_epilogue_behind_views():
    model = Mixer().bfloat16()
    report = assert_agrees(compile_all(model, freezing=True), model, image().bfloat16())
    assert_all_taken(report, 3)
    assert [post_ops(layer) for layer in report] == ["", "gelu_erf", "mul+add"]


@torch.library.custom_op("test::clear", mutates_args=["x"])
def clear(x: torch.Tensor) -> None:
    x.zero_()


@torch.library.custom_op(
    "test::storage", mutates_args=[], tags=[torch.Tag.needs_fixed_stride_order]
)
def storage(x: torch.Tensor) -> torch.Tensor:
    return x.as_strided([x.numel()], [1]).clone()


storage.register_fake(lambda x: x.new_empty(x.numel()))


def test_what_reads_strides_sees_those_of_pytorch():
    layer = nn.Conv2d(16, 16, 1)

    def run(x):
        ys = [layer(x + i) for i in range(7)]
        clear(ys[0].view(2, -1)[:, ::3])
        return [
            ys[0] + 1,
            storage(ys[1].tanh()),
            torch.view_as_complex(ys[2].unflatten(-1, (-1, 2))).abs(),
            ys[3].view(torch.int16).flatten().view(torch.float32),
            ys[4].as_strided((4, 4), (17, 2)) + 1,
            *(torch.as_strided_scatter(y, torch.ones(3), [3], [2]) for y in (ys[5], x)),
            ys[5],
            ys[6].flatten(1).index_put([torch.tensor([1])], torch.zeros(())),
            ys[6] + 1,
        ]

    x = torch.randn(2, 16, 6, 4)
    given = x.clone()
    with torch.no_grad():
        torch.testing.assert_close((compile_all(run)(given), given), (run(x), x))
    assert_all_taken(explain(), 7)


def test_a_peak_has_the_index_that_pytorch_gives():
    model, x = Peaks(), torch.randn(1, 16, 40)
    with torch.no_grad():
        torch.testing.assert_close(compile_all(model)(x), model(x))
    assert_all_taken(explain(), 1)


def test_layers_that_stay_keep_inductors_layout(monkeypatch):
    """Inductor wants channels last for both layers together, but not for the grouped one alone."""
    choices, decide = [], GraphLowering.decide_layout_opt

    def record(module, *, is_inference):
        choices.append(decide(module, is_inference=is_inference))
        return choices[-1]

    monkeypatch.setattr(GraphLowering, "decide_layout_opt", staticmethod(record))
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)  # As on a GPU.
    dense, grouped = nn.Conv2d(16, 16, 3), nn.Conv2d(16, 16, 1, groups=2)

    def run(x):
        return dense(x), grouped(x[..., ::2])

    x = image()
    with torch.no_grad():
        torch.testing.assert_close(compile_all(run)(x), run(x))
    assert [bool(layer.kernel) for layer in explain()] == [True, False]
    assert choices == [True, True]
    assert not torch._inductor.config.force_layout_optimization


def test_sizes_vary_with_no_new_graph():
    model = nn.Sequential(Residual(), nn.Conv2d(16, 16, 3, stride=2), Mixer()).eval()
    compiled = compile_all(model, dynamic=True, freezing=True)
    for shape in (2, 16, 9, 7), (3, 16, 12, 21), (2, 16, 30, 8):
        report = assert_agrees(compiled, model, image(*shape))
        assert f"mb{shape[0]}ic16oc16ih{shape[2]}" in report[0].problem
    assert graphs() == 1


def test_no_call_waits_for_a_compiler():
    model = nn.Sequential(nn.Linear(64, 48), nn.ReLU6())
    compiled = compile_all(model, dynamic=True)
    (first,) = assert_agrees(compiled, model, torch.randn(2, 64))
    x = torch.randn(3000, 64)
    (meanwhile,) = assert_agrees(compiled, model, x)
    assert meanwhile.kernel == first.kernel or meanwhile.reason.endswith("is being compiled")
    deadline = time.monotonic() + 120
    while assert_agrees(compiled, model, x)[0].kernel in ("", first.kernel):
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_pytorch_serves_when_nothing_compiles(monkeypatch, tmp_path):
    monkeypatch.setenv("STAND_IN_WITHOUT_COMPILER", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    registry = shutil.copy(planreg.shipped_registry(), tmp_path)  # It gets an engine of its own.
    model = nn.Sequential(Residual(), Mixer(), nn.ConvTranspose2d(16, 8, 3, 2, groups=2)).eval()
    compiled = compile_all(model, freezing=True, **{"planreg.registry": registry})
    with pytest.warns(planreg.PlanregWarning, match="taken no layer"):
        report = assert_agrees(compiled, model, image())
    assert ["OpenCL error" in layer.reason for layer in report] == [True] * 6


def test_missing_opencl_warns_once(monkeypatch, tmp_path):
    monkeypatch.setattr(_core, "cuda_compilers", lambda: (False, True))
    registry = shutil.copy(planreg.shipped_registry(), tmp_path)
    model = nn.Linear(16, 8)
    compiled = compile_all(model, dynamic=False, **{"planreg.registry": registry})
    with pytest.warns(planreg.PlanregWarning, match="libnvidia-opencl") as caught:
        for rows in 4, 5:
            assert_agrees(compiled, model, torch.randn(rows, 16))
    assert sum(one.category is planreg.PlanregWarning for one in caught) == 1


def test_layers_that_stay_with_pytorch():
    def run(x, w, exact):
        return x @ w, x[:, ::2] @ w[:8], torch.addmm(w[0], x, w, alpha=2), exact @ exact

    inputs = torch.randn(4, 16), torch.randn(16, 8), torch.randn(4, 4).double()
    torch.testing.assert_close(compile_all(run)(*inputs), run(*inputs))
    taken, strided, scaled, wide = explain()
    assert taken.kernel
    assert "strided" in strided.reason
    assert "scaled" in scaled.reason
    assert "float64" in wide.reason


def test_layers_that_become_other_operators_are_listed():
    encoder = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    model = Parallel([encoder, nn.Linear(16, 8), nn.Conv1d(16, 8, 1)]).eval().requires_grad_(False)
    inputs = torch.randn(2, 5, 16), torch.randn(2, 16, 25).mT, torch.randn(0, 16, 4)
    with torch.no_grad(), pytest.warns(planreg.PlanregWarning, match="taken no layer"):
        torch.testing.assert_close(compile_all(model)(*inputs), model(*inputs))
    fused, batched, empty = explain()
    assert "set_fastpath_enabled" in fused.reason
    assert (batched.name, batched.reason) == ("1", "it is a batched product")
    assert empty.reason == "it is empty"


def test_a_graph_of_attention_alone_does_not_warn():
    x = torch.randn(2, 5, 16)
    torch.testing.assert_close(compile_all(lambda x: x @ x.mT)(x), x @ x.mT)
    assert [layer.reason for layer in explain()] == ["it is a batched product"]


def test_misaligned_input():
    model = nn.Linear(16, 8)
    compiled = compile_all(model)
    assert_all_taken(assert_agrees(compiled, model, torch.randn(4, 16)), 1)
    (layer,) = assert_agrees(compiled, model, torch.randn(65)[1:].view(4, 16))
    assert "multiple of 16" in layer.reason
    assert_all_taken(assert_agrees(compiled, model, torch.randn(4, 16)), 1)


def test_gradients_stay_with_pytorch():
    model, x = nn.Linear(16, 8).eval(), torch.randn(4, 16)
    with pytest.warns(planreg.PlanregWarning, match="no_grad"):
        compile_all(model)(x).sum().backward()
    torch.testing.assert_close(model.weight.grad, x.sum(0).expand(8, 16))
    compile_all(model)(torch.randn(5, 16))  # A second warning would be an error.
    assert ["gradients" in layer.reason for layer in explain()] == [True, True]


@pytest.mark.parametrize("cause", ["not on an NVIDIA GPU", "no registry knows the Stand-in"])
def test_other_devices_stay_with_pytorch(cause, monkeypatch):
    monkeypatch.setattr(_core, "cuda_device", describe_truly)
    monkeypatch.setattr(_targets, "gpu_of", lambda place: 0 if "Stand-in" in cause else None)
    model = nn.Linear(16, 8)
    with pytest.warns(planreg.PlanregWarning, match=cause):
        (layer,) = assert_agrees(torch.compile(model, backend="planreg"), model, torch.randn(4, 16))
    assert cause in layer.reason


@pytest.mark.filterwarnings("ignore:planreg has taken no layer")
def test_the_shipped_files_predict_both_sides():
    model = nn.Sequential(nn.Conv2d(3, 16, 3), Residual(), nn.Conv2d(16, 16, 3, groups=16)).eval()
    report = assert_agrees(torch.compile(model, backend="planreg"), model, image(2, 3, 9, 7))
    assert [layer.time_ns > 0 and layer.pytorch_ns > 0 for layer in report] == [True] * 4


def test_numerics_follow_the_switches(monkeypatch):
    model, x = nn.Conv2d(16, 16, 1), image()
    compiled = compile_all(model)
    assert "--attr" not in assert_agrees(compiled, model, x)[-1].problem
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert "--attr-fpmath=tf32" in assert_agrees(compiled, model, x)[-1].problem
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    problem = assert_agrees(compiled, model, x)[-1].problem
    assert "--attr-deterministic=true" in problem
    assert "tf32" not in problem


def test_options_pass_through_and_bad_ones_are_refused(tmp_path):
    model, x, seen = nn.Linear(16, 8), torch.randn(4, 16), []
    assert_all_taken(
        assert_agrees(compile_all(model, post_grad_custom_post_pass=seen.append), model, x), 1
    )
    assert len(seen) == 1
    for options, message in [
        ({"planreg.regsitry": "a"}, "has the option 'planreg.regsitry'"),
        ({"planreg.registry": tmp_path / "absent.planreg"}, "absent.planreg"),
    ]:
        with torch.no_grad(), pytest.raises(Exception, match=message):
            compile_all(model, **options)(x)


class SlowOnFewRows(planreg.CpuTimer):
    """Makes PyTorch hopeless on a linear layer of four rows, and unbeatable elsewhere."""

    def time_ns(self, run):
        return 1e12 if run().shape == (4, 16) else 1


def test_a_registry_of_ones_own(monkeypatch, tmp_path):
    monkeypatch.setattr(_core, "cuda_device", describe_truly)
    monkeypatch.setattr(_baseline, "_GraphTimer", lambda place: SlowOnFewRows())
    monkeypatch.setattr(planreg.torch._tuning, "draw_layers", tuple)
    monkeypatch.setenv("LD_LIBRARY_PATH", STAND_IN)
    registry = tmp_path / "net.planreg"
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 24))
    examples = [torch.randn(4, 8), (torch.randn(6, 8),), {"input": torch.randn(9, 8)}]
    planreg.torch.tune(registry, model, examples, budget="1s", options=ON_CPU, quiet=True)

    problem = "matmul 9x16:16x24"
    assert "pytorch" not in str(planreg.Selector(registry).explain(problem))
    timed = planreg.Writer(tmp_path / "net.pytorch.planreg").results("Stand-in Turing", "matmul")
    assert sum(len(kernel.results) for kernel in timed) == 6

    options = {"planreg.registry": registry, "triton.cudagraphs": True}
    compiled = torch.compile(model, backend="planreg", dynamic=False, options=options)
    taken, left = assert_agrees(compiled, model, examples[0])
    assert (taken.kernel.startswith("matmul_"), taken.pytorch_ns > 1e11) == (True, True)
    assert (left.kernel, left.pytorch_ns) == ("", 1)
    assert "gain too little" in left.reason
