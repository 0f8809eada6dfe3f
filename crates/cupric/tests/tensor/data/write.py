"""Writes the files in this folder, with numpy, ml_dtypes and safetensors."""

from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

HERE = Path(__file__).parent
# Every type holds these exactly. A complex element is x - 2xi.
VALUES = np.array([[0, 1, 2], [3, 6, 112]])


def of(dtype: Any) -> Any:
    dtype = np.dtype(dtype)
    return (VALUES * (1 - 2j) if dtype.kind == "c" else VALUES).astype(dtype)


types = ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]
arrays = {name: of("<" + name) for name in types}
turned = {name + " turned": np.asfortranarray(of(">" + name)) for name in types}
odd = {"scalar": np.float32(1.5), "empty": np.zeros((3, 0)), "a/é": np.array(["text"])}
np.savez(HERE / "stored.npz", **arrays, **turned, **odd)
np.savez_compressed(HERE / "deflated.npz", **arrays, **turned, **odd)

del arrays["c16"]
for name in "bfloat16", "float8_e4m3fn", "float8_e5m2":
    arrays[name] = of(getattr(ml_dtypes, name))
save_file(arrays, HERE / "all.safetensors")
