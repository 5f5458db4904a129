"""Times PyTorch's operators on random layers, for a registry that regtool has built."""

import argparse
import sys
from pathlib import Path

import torch

from planreg._errors import Error
from planreg._table import budget_seconds, say
from planreg.torch._baseline import baseline_path
from planreg.torch._draws import draw_layers
from planreg.torch._tuning import time_pytorch


def main() -> None:
    parser = argparse.ArgumentParser("python -m planreg.torch", description=__doc__)
    parser.add_argument("registry", type=Path, help="the times go in a file beside it")
    parser.add_argument("--budget", metavar="TIME", default="60s", help="such as 90s or 2m")
    arguments = parser.parse_args()
    try:
        seconds = budget_seconds(arguments.budget)
        time_pytorch(arguments.registry, torch.device("cuda", 0), draw_layers(), seconds, False)
    except Error as error:
        sys.exit(f"planreg: {error}")
    say(f"wrote {baseline_path(arguments.registry)}")


if __name__ == "__main__":
    main()
