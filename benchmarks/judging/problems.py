"""Problems in each format, written out as their own tools would have them."""

import json
from pathlib import Path

_KERNELBENCH = """import torch
from torch import nn

ROWS, WIDTH = {rows}, {width}


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        {made}

    def forward(self, {arguments}):
        return {result}


def get_inputs():
    return [{inputs}]


def get_init_inputs():
    return [WIDTH]
"""
_RAND = "torch.rand(ROWS, WIDTH)"
# What the model holds, its arguments, its result, and its inputs.
MODELS = {
    "gate": (
        "self.bias = nn.Parameter(torch.randn(width))",
        "x, y",
        "x.relu() * y + self.bias",
        f"{_RAND}, {_RAND}",
    ),
    "linear": ("self.layer = nn.Linear(width, width)", "x", "self.layer(x)", _RAND),
    "softmax": ("pass", "x", "x.softmax(1)", _RAND),
    "convolution": (
        "self.layer, self.norm, self.drop = nn.Conv2d(16, 32, 3), nn.BatchNorm2d(32), nn.Dropout(0.2)",
        "x",
        "self.drop(self.norm(self.layer(x)).relu())",
        "torch.rand(4, 16, 24, 24)",
    ),
    "counts": ("pass", "x", "x.flatten().bincount(minlength=64)", "torch.randint(64, (ROWS, WIDTH))"),
    "masked": (
        "pass",
        "x, scale",
        "(x * scale).masked_fill(torch.ones_like(x).triu(1).bool(), -torch.inf).log_softmax(1)",
        f"{_RAND}, torch.ones(WIDTH)",
    ),
    "cache": (
        "pass",
        "x, cache",
        "(cache[-1:].copy_(x.relu_()), cache.sum(0))[1]",
        f"torch.rand(1, WIDTH), {_RAND}",
    ),
    "recurrent": (
        "self.layer = nn.Linear(width, width); self.register_buffer('state', torch.zeros(ROWS, width))",
        "x",
        "setattr(self, 'state', self.layer(self.state.copy_(x)).sigmoid()) or self.state.sum(1).logsumexp(0)",
        _RAND,
    ),
    "loss": (
        "pass",
        "x, y",
        "nn.functional.binary_cross_entropy(x, y)",
        f"{_RAND} * 0.9 + 0.05, {_RAND}",
    ),
}

_NORM = """import torch

def run(x, scale, eps):
    wide = x.float()
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + eps) * scale.float()).to(x.dtype)
"""

_TASK = """files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "task.py", "source": "task.py"}
  - {"name": "utils.py", "source": "../shared_utils.py"}
  - {"name": "reference.py", "source": "reference.py"}
lang: "py"
description: |
  Add two vectors into a buffer.
tests:
  - {"size": 1001, "seed": 1, "halved": False}
  - {"size": 64, "seed": 2, "halved": True}
benchmarks:
  - {"size": 65536, "seed": 3, "halved": False}
"""
_TASK_REFERENCE = """import torch
from task import Options
from utils import close

def generate_input(size, seed, halved):
    generator = torch.Generator(DEVICE).manual_seed(seed)
    a, b = (torch.randn(size, generator=generator, device=DEVICE) for _ in range(2))
    return a, b, torch.empty_like(a), Options(halved)

def ref_kernel(data):
    a, b, out, options = data
    return torch.add(a, b, alpha=0.5 if options.halved else 1, out=out)

def check_implementation(data, output):
    return close(output, ref_kernel(data))
"""
_TASK_TYPES = "from dataclasses import dataclass\n\n@dataclass\nclass Options:\n    halved: bool\n"
_TASK_UTILS = """import torch

def close(found, wanted):
    bad = int((~torch.isclose(found, wanted, rtol=1e-5, atol=1e-6)).sum())
    return not bad, f"{bad} elements are off"
"""


def write(folder: Path, name: str, device: str) -> Path:
    """Returns the path that names the problem."""
    folder.mkdir(parents=True, exist_ok=True)
    if name in MODELS:
        return kernelbench(folder / f"{name}.py", *MODELS[name])
    return {"norm": _sol_execbench, "gemm": _flashinfer, "add": _gpu_mode}[name](folder, device)


def kernelbench(file: Path, made: str, arguments: str, result: str, inputs: str, rows=128, width=256) -> Path:
    file.write_text(_KERNELBENCH.format(**locals()))
    return file


def _sol_execbench(folder: Path, device: str) -> Path:
    rows = {"shape": ["tokens", "width"], "dtype": "bfloat16"}
    definition = {
        "name": "norm",
        "axes": {
            "batch": {"type": "var"},
            "width": {"type": "const", "value": 256},
            "tokens": {"type": "expr", "expression": "batch * 64 // 2"},
        },
        "inputs": {
            "x": rows,
            "scale": {"shape": ["width"], "dtype": "bfloat16"},
            "eps": {"shape": None, "dtype": "float32"},
        },
        "outputs": {"y": rows},
        "reference": _NORM,
    }
    inputs = {"x": {"type": "random"}, "eps": {"type": "scalar", "value": 1e-6}}
    tolerance = {"max_atol": 0.01, "max_rtol": 0.02, "required_matched_ratio": 0.99, "max_error_cap": 0.5}
    lines = [
        {"uuid": f"w{n}", "axes": {"batch": n}, "inputs": inputs, "tolerance": tolerance} for n in (1, 3)
    ]
    _put(folder / "norm/definition.json", json.dumps(definition))
    return _put(folder / "norm/workload.jsonl", "\n".join(map(json.dumps, lines))).parent


def _flashinfer(folder: Path, device: str) -> Path:
    definition = {
        "name": "gemm",
        "op_type": "gemm",
        "axes": {
            "M": {"type": "var"},
            "N": {"type": "const", "value": 64},
            "K": {"type": "const", "value": 128},
        },
        "inputs": {name: {"shape": [rows, "K"], "dtype": "float16"} for name, rows in ("AM", "BN")},
        "outputs": {"C": {"shape": ["M", "N"], "dtype": "float16"}},
        "reference": "def run(A, B):\n    return A @ B.T\n",
    }
    workload = {"uuid": "m32", "axes": {"M": 32}, "inputs": {name: {"type": "random"} for name in "AB"}}
    line = {"definition": "gemm", "solution": None, "workload": workload, "evaluation": None}
    _put(folder / "workloads/gemm/gemm.jsonl", json.dumps(line) + "\n")
    return _put(folder / "definitions/gemm/gemm.json", json.dumps(definition))


def _gpu_mode(folder: Path, device: str) -> Path:
    _put(folder / "shared_utils.py", _TASK_UTILS)
    _put(folder / "add/task.py", _TASK_TYPES)
    _put(folder / "add/reference.py", _TASK_REFERENCE.replace("DEVICE", repr(device.replace("gpu", "cuda"))))
    return _put(folder / "add/task.yml", _TASK).parent


def _put(file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file
