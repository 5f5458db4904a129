"""The networks that compare.py times. Their weights are random, but well scaled."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

IMAGE_SIDE = 224
TOKENS = 128


class UNet(nn.Module):  # type: ignore[misc]
    """That of Ronneberger et al., with padding and batch normalisation, as it is used today."""

    def __init__(self) -> None:
        super().__init__()
        widths = [64, 128, 256, 512, 1024]

        def block(inputs: int, outputs: int) -> Any:
            layers = []
            for channels in inputs, outputs:
                convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
                layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
            return nn.Sequential(*layers)

        self.down = nn.ModuleList(map(block, [3, *widths], widths))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in widths[-2::-1])
        self.up = nn.ModuleList(block(2 * n, n) for n in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Any) -> Any:
        skips: list[Any] = []
        for block in self.down:
            skips.append(x := block(nn.functional.max_pool2d(x, 2) if skips else x))
        for widen, block, skip in zip(self.widen, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([skip, widen(x)], 1))
        return self.head(x)


class Bert(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        self.model = BertModel(BertConfig())

    def forward(self, tokens: Any) -> Any:
        # Given no mask, transformers makes one that PyTorch's fused attention cannot take.
        return self.model(tokens, attention_mask=tokens > 0).last_hidden_state


def make_input(network: str, batch: int, width: int = IMAGE_SIDE) -> Any:
    if network == "bert_base":
        return torch.randint(30000, (batch, TOKENS), device="cuda")
    return torch.randn(batch, 3, IMAGE_SIDE, width, device="cuda")


def make_model(network: str) -> Any:
    torch.manual_seed(0)
    with torch.device("cuda"):
        if network in ("unet", "bert_base"):
            model = UNet() if network == "unet" else Bert()
        else:
            import torchvision

            # At its first scale of 1e-6, no block of ConvNeXt would show in the result.
            extra = {"layer_scale": 0.5} if network == "convnext_tiny" else {}
            model = torchvision.models.get_model(network, **extra)
    # Without statistics of their own inputs, the values of deep layers vanish or overflow.
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1
        nn.init.uniform_(norm.weight, 0.3, 0.7)
        nn.init.uniform_(norm.bias, 0.2, 0.8)
    if norms:
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=False):
            model.train()(make_input(network, 2))
    return model.eval()
