"""What the tests of the backend share, on the CPU and on a GPU."""

import copy

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

import planreg.torch

# The largest error, as a share of the largest value. A few roundings of the result fit in these.
TOLERANCES = {torch.float32: 1e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


class Residual(nn.Module):
    def __init__(self, channels=16):
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(channels)
        self.second = nn.Conv2d(channels, channels, 1)
        for statistic in self.norm.running_mean, self.norm.running_var:
            statistic.uniform_(0.5, 1.5)

    def forward(self, x):
        return (self.second(self.norm(self.first(x)).relu()) + x).relu()


class Mixer(nn.Module):
    """A block of ConvNeXt, whose epilogues lie behind views."""

    def __init__(self, channels=16):
        super().__init__()
        self.spread = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.up, self.down = nn.Linear(channels, 32), nn.Linear(32, channels)
        self.scale = nn.Parameter(torch.randn(channels, 1, 1))

    def forward(self, x):
        y = self.down(nn.functional.gelu(self.up(self.spread(x).permute(0, 2, 3, 1).contiguous())))
        return self.scale * y.permute(0, 3, 1, 2) + x


class Peaks(nn.Conv1d):
    def __init__(self):
        super().__init__(16, 16, 1)

    def forward(self, x):
        heat = super().forward(x)
        return heat.sigmoid().argmax(), heat.argmin(keepdim=True), heat.argmax(1)


def assert_agrees(compiled, model, *inputs):
    """Compares with the model in f64, and gives the report."""
    with torch.no_grad():
        results = compiled(*inputs), copy.deepcopy(model).double()(*(x.double() for x in inputs))
    for got, expected in zip(*map(tree_leaves, results), strict=True):
        assert (got.shape, got.dtype) == (expected.shape, inputs[0].dtype)
        assert (got - expected).abs().max() <= TOLERANCES[got.dtype] * expected.abs().max()
    return planreg.torch.explain()


def assert_all_taken(report, count):
    assert [bool(layer.kernel) for layer in report] == [True] * count, str(report)


def post_ops(layer):
    """Their kinds, such as "add+relu"."""
    words = [word for word in layer.problem.split() if word.startswith("--attr-post-ops=")]
    steps = words[0].partition("=")[2].split("+") if words else []
    return "+".join(step.partition(":")[0] for step in steps)
