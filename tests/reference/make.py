"""Writes the reference files beside it, from PyTorch in f64: `python tests/reference/make.py`."""

import json
from pathlib import Path

import numpy as np
import operations
import torch
import trainings
from mixed import mixed_precision
from trainer import split

FOLDER = Path(__file__).parent


def write(name, entries):
    lines = (f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in entries.items())
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


torch.set_default_dtype(torch.float64)
write("operations", operations.cases())
write("trainings", trainings.cases())
with mixed_precision():
    write("mixed", {case.__name__: case() for case in (trainings.adam, trainings.l1)})
write("jacobian", trainings.jacobian())

group_lasso = trainings.group_lasso()
write("group_lasso", group_lasso["history"])
arrays = {}
for name in ("train", "test"):
    arrays[f"x_{name}"], arrays[f"y_{name}"] = split(group_lasso["data"], name)
np.savez(FOLDER / "group_lasso.npz", **{name: array.float().numpy() for name, array in arrays.items()})
