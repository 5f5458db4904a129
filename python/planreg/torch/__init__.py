"""The backend of `torch.compile(model, backend="planreg")`, for inference.

docs/reference/torch.md is the manual. Importing this module loads PyTorch.
"""

from planreg.torch._backend import backend
from planreg.torch._report import Layer, Report, explain
from planreg.torch._tuning import tune

__all__ = ["Layer", "Report", "backend", "explain", "tune"]
