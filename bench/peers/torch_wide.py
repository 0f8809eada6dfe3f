"""Any expression in PyTorch, on inputs that follow from their indices.

Usage: torch_wide.py eager|compile DEVICE THREADS. A line of JSON sets up a case, and is answered by a
sample of its result. A line with a number runs the case that often, and is answered by the seconds
for one run. THREADS counts only on the CPU.
"""

import ctypes
import json
import math
import os
import platform
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

for cache in "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR":
    os.environ[cache] = os.path.abspath(cache)
# OpenMP's threads spin after a call, which would take cores from the other side's turn.
SETTLING_SECONDS = 0.25
# These two are as in bench/src/wide/draw.rs.
PRIME = 2**31 - 1
SAMPLED = 512
DTYPES = {
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "F16": torch.float16,
    "Bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "Complex32": torch.complex64,
    "Complex64": torch.complex128,
}


def make(spec: dict[str, Any]) -> Any:
    index, (low, high) = torch.arange(math.prod(spec["shape"])), spec["range"]
    dtype = DTYPES[spec["dtype"]]

    def part(factor: int) -> Any:
        mixed = (index * factor + factor // 3) % PRIME
        return (mixed * mixed % PRIME).double() / PRIME * (high - low) + low

    first, second = spec["factors"]
    elements = torch.complex(part(first), part(second)) if dtype.is_complex else part(first)
    if dtype in (torch.float16, torch.bfloat16):
        elements = elements.float()
    return eval("x" + spec["view"], {"x": elements.to(dtype).reshape(spec["shape"])})


def prepare(request: dict[str, Any], way: str) -> Callable[[], Any]:
    scope = dict(zip("abcdefgh", map(make, request["inputs"])), torch=torch, F=torch.nn.functional)
    names = "abcdefgh"[: len(request["inputs"])]
    exec(request["setup"], scope)  # noqa: S102 - the cases are the benchmark's own
    work = eval(f"lambda {', '.join(names)}: {request['work']}", scope)
    work = torch.compile(work) if way == "compile" else work
    inputs = [scope[name] for name in names]
    return lambda: work(*inputs)


def sample(result: Any) -> dict[str, Any]:
    flat = torch.as_tensor(result[0] if isinstance(result, tuple) else result).flatten()
    parts = torch.view_as_real(flat[:: len(flat) // SAMPLED | 1].to(torch.complex128)).flatten()
    return {"len": len(flat), "sample": [x if math.isfinite(x) else None for x in parts.tolist()]}


def main() -> None:
    way, device, threads = sys.argv[1:]
    # cupric times cuDNN's algorithms too, and keeps every bit of an `f32` by default.
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    if device == "cpu":
        torch.set_num_threads(int(threads))
        if platform.libc_ver()[0] == "glibc":
            # cupric's pool reuses memory, where glibc would map each large result anew.
            m_trim_threshold, m_mmap_max = -1, -4
            ctypes.CDLL(None).mallopt(m_trim_threshold, -1)
            ctypes.CDLL(None).mallopt(m_mmap_max, 0)
    run: Callable[[], Any] = lambda: None
    for line in sys.stdin:
        request = json.loads(line)
        if isinstance(request, int):
            wait()
            begun = time.perf_counter()
            for _ in range(request):
                run()
            wait()
            answer: Any = (time.perf_counter() - begun) / request
        else:
            try:
                # A default device slows every call, so it is set only while inputs are made.
                with torch.device(device):
                    run = prepare(request, way)
                answer = sample(run())
            except (RuntimeError, NotImplementedError) as error:
                answer = {"error": str(error)}
        if device == "cpu":
            time.sleep(SETTLING_SECONDS)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
