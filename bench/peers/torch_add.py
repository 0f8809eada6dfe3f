"""PyTorch's `y.add_(x, alpha=a)` on the floats in two files.

Usage: torch_add.py X Y A REPEATS. For each line of input it prints the seconds for one of REPEATS
runs, after one that is not timed. At the end of the input it writes the result over Y.
"""

import sys

import numpy as np
import torch


def main() -> None:
    x_file, y_file, alpha, repeats = sys.argv[1], sys.argv[2], float(sys.argv[3]), int(sys.argv[4])
    x, y = (torch.from_numpy(np.fromfile(file, np.float32)).cuda() for file in (x_file, y_file))
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in sys.stdin:
        y.add_(x, alpha=alpha)
        start.record()
        for _ in range(repeats):
            y.add_(x, alpha=alpha)
        end.record()
        end.synchronize()
        print(start.elapsed_time(end) / 1e3 / repeats, flush=True)
    y.cpu().numpy().tofile(y_file)


if __name__ == "__main__":
    main()
