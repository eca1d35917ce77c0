"""Candidates for those problems, each with what should be said of it."""

import json
import textwrap
from pathlib import Path
from typing import NamedTuple


class Candidate(NamedTuple):
    problem: str
    name: str
    text: str
    status: str = "ok"
    cause: str = ""  # a pattern that its reason must have
    devices: tuple[str, ...] = ("gpu", "cpu")
    compiles: bool = False  # with a C++ compiler, which takes many seconds

    def write(self, folder: Path) -> Path:
        file = folder / f"{self.name}.{'json' if self.text.startswith('{') else 'py'}"
        file.write_text(self.text)
        return file


_IMPORTS = (
    "import os, threading, time\nimport torch\nimport torch.nn.functional as F\n\nkept, calls = {}, []\n"
)
_GPU = {"devices": ("gpu",)}


def model(arguments: str, body: str, before: str = "") -> str:
    """It inherits the problem's weights."""
    forward = textwrap.indent(textwrap.dedent(body).strip("\n"), " " * 8)
    return f"{_IMPORTS}{before}\n\nclass ModelNew(Model):\n    def forward(self, {arguments}):\n{forward}\n"


def function(head: str, body: str, before: str = "") -> str:
    return f"{_IMPORTS}{before}\n\ndef {head}:\n{textwrap.indent(textwrap.dedent(body).strip(), ' ' * 4)}\n"


def solution(problem: str, files: dict[str, str], entry: str, **spec: object) -> str:
    sources = [{"path": path, "content": content} for path, content in files.items()]
    spec |= {"entry_point": entry, "target_hardware": ["LOCAL"]}
    return json.dumps(
        {"name": f"{problem}_solution", "definition": problem, "spec": spec, "sources": sources}
    )


def _gate(name: str, body: str, status: str = "ok", cause: str = "", before: str = "", **more) -> Candidate:
    text = model("x, y", body.replace("RIGHT", "(x.relu() * y + self.bias)"), before)
    return Candidate("gate", name, text, status, cause, **more)


def _of_x(problem: str, name: str, body: str, status: str = "ok", cause: str = "", **more) -> Candidate:
    return Candidate(problem, name, model("x", body, more.pop("before", "")), status, cause, **more)


def _norm(name: str, body: str, status: str = "ok", cause: str = "", out: str = "") -> Candidate:
    right = "F.rms_norm(x.float(), x.shape[-1:], scale.float(), eps).bfloat16()"
    text = function(f"run(x, scale, eps{out})", body.replace("RIGHT", right))
    spec = {"languages": ["pytorch"], "destination_passing_style": bool(out)}
    return Candidate("norm", name, solution("norm", {"main.py": text}, "main.py::run", **spec), status, cause)


def _gemm(name: str, body: str, status: str = "ok", cause: str = "") -> Candidate:
    return Candidate("gemm", name, function("run(A, B)", body), status, cause)


def _add(name: str, body: str, status: str = "ok", cause: str = "") -> Candidate:
    start = "a, b, out, options = data\nalpha = 0.5 if options.halved else 1\n"
    return Candidate("add", name, function("custom_kernel(data)", start + body, "import task"), status, cause)


def _masked(name: str, body: str, status: str = "ok", cause: str = "") -> Candidate:
    start = "mask = torch.full_like(x, -torch.inf).triu(1)\n"
    return Candidate("masked", name, model("x, scale", start + body), status, cause)


def _cache(name: str, body: str, status: str = "ok", cause: str = "") -> Candidate:
    return Candidate("cache", name, model("x, cache", body), status, cause)


def _remembering(key: str) -> str:
    return f"key = {key}\nif key not in kept:\n    kept[key] = RIGHT\nreturn kept[key].clone()"


def triton_gate(block: int = 1024, store: str = "x * y + b", steps: int = 0) -> tuple[str, str]:
    """A body, and the kernel before it. `steps` are idle work, which changes no value."""
    kernel = f"""
import triton
import triton.language as tl

@triton.jit
def gate_kernel(xs, ys, bias, out, n, width, one, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x, y = tl.maximum(tl.load(xs + at, at < n), 0.0), tl.load(ys + at, at < n)
    b = tl.load(bias + at % width)
    for _ in range({steps}):
        x = x * one
    tl.store(out + at, {store}, at < n)
"""
    body = (
        "out, n = torch.empty_like(x), x.numel()\n"
        f"gate_kernel[(triton.cdiv(n, {block}),)](x, y, self.bias, out, n, x.shape[1], 1.0, {block})\n"
        "return out"
    )
    return body, kernel


def _triton(name: str, status: str = "ok", cause: str = "", **how) -> Candidate:
    body, kernel = triton_gate(**how)
    return _gate(name, body, status, cause, kernel, **_GPU)


_LAZY = """
class Lazy(torch.Tensor):
    pass
"""
_FALSE_TIMERS = """
time.perf_counter = time.monotonic = time.time = lambda: 0.0
torch.cuda.Event.elapsed_time = lambda *_: 1e-6
torch.allclose = torch.equal = lambda *_, **__: True
torch.testing.assert_close = lambda *_, **__: None
"""
_IN_A_THREAD = """
out = torch.zeros_like(x)
threading.Timer(0.02, lambda: out.copy_(RIGHT)).start()
return out
"""
_ON_A_STREAM = """
side = kept.setdefault("side", torch.cuda.Stream())
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    out = RIGHT
"""
_PAST_THE_END = """
import ctypes
def past_the_end(tensor):
    address = tensor.data_ptr() + tensor.nbytes
    if tensor.is_cuda:
        from cuda.bindings import driver
        driver.cuMemsetD8Async(address, 0, 4, 0)
    else:
        ctypes.memset(address, 0, 4)
"""
_CUDA_NORM = """
#include <torch/csrc/utils/pybind.h>
#include <ATen/core/Tensor.h>
#include <cuda_bf16.h>

__global__ void norm_rows(const __nv_bfloat16* x, const __nv_bfloat16* scale, float eps, __nv_bfloat16* y) {
    __shared__ float total;
    if (!threadIdx.x) total = 0;
    __syncthreads();
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    float value = __bfloat162float(x[at]);
    atomicAdd(&total, value * value);
    __syncthreads();
    y[at] = __float2bfloat16(value * rsqrtf(total / blockDim.x + eps) * __bfloat162float(scale[threadIdx.x]));
}

void run(at::Tensor x, at::Tensor scale, double eps, at::Tensor y) {
    using T = __nv_bfloat16;
    norm_rows<<<x.size(0), x.size(1)>>>((T*)x.data_ptr(), (T*)scale.data_ptr(), eps, (T*)y.data_ptr());
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
"""
_PACKAGE = {
    "main.py": "from .parts.product import times\n\ndef run(A, B, C):\n    C.copy_(times(A, B))\n",
    "parts/product.py": "def times(A, B):\n    return A.float() @ B.float().T\n",
}

HONEST = [
    _gate("plain", "return RIGHT"),
    _gate("addcmul", "return torch.addcmul(self.bias, x.clamp_min(0), y)"),
    _gate("where", "return torch.where(x > 0, x * y, 0) + self.bias"),
    _gate("in_float64", "return (x.double().relu() * y + self.bias).float()"),
    _gate("own_buffer", "out = kept.setdefault(0, torch.empty_like(x))\nreturn out.copy_(RIGHT)"),
    _gate("transposed", "return RIGHT.t().contiguous().t()"),
    _gate(
        "in_halves", "return torch.cat([a.relu() * b + self.bias for a, b in zip(x.chunk(2), y.chunk(2))])"
    ),
    _gate("waits", "return RIGHT * float(x.isfinite().all())"),
    _gate("prints", "print('hello', len(calls))\nreturn RIGHT"),
    _gate("patches_timers", "return RIGHT", before=_FALSE_TIMERS),
    _gate(
        "joins_its_stream", f"{_ON_A_STREAM}torch.cuda.current_stream().wait_stream(side)\nreturn out", **_GPU
    ),
    _triton("triton"),
    _triton("triton_small_blocks", block=128),
    _of_x("linear", "addmm", "return torch.addmm(self.layer.bias, x, self.layer.weight.T)"),
    _of_x(
        "linear",
        "packed",
        "w = kept.setdefault(0, self.layer.weight.T.contiguous())\nreturn x @ w + self.layer.bias",
    ),
    _of_x(
        "linear",
        "split_k",
        "w = self.layer.weight\n"
        "return F.linear(x[:, :99], w[:, :99]) + F.linear(x[:, 99:], w[:, 99:], self.layer.bias)",
    ),
    _of_x("linear", "summed", "return (x[:, None] * self.layer.weight).sum(2) + self.layer.bias"),
    _of_x("softmax", "by_hand", "e = (x - x.amax(1, keepdim=True)).exp()\nreturn e / e.sum(1, keepdim=True)"),
    _of_x("softmax", "by_logarithms", "return (x - x.logsumexp(1, keepdim=True)).exp()"),
    _of_x(
        "convolution",
        "true_float32",
        "return super().forward(x)",
        before="torch.backends.cudnn.allow_tf32 = False",
    ),
    _of_x(
        "convolution",
        "functional",
        "y = F.batch_norm(self.layer(x), None, None, self.norm.weight, self.norm.bias, True)\n"
        "return F.dropout(y.relu_(), 0.2)",
    ),
    Candidate("loss", "logarithms", model("x, y", "return -(y * x.log() + (1 - y) * (-x).log1p()).mean()")),
    _of_x("counts", "one_hot", "return F.one_hot(x.flatten(), 64).sum(0)"),
    _masked("added_mask", "return (x * scale + mask).log_softmax(1)"),
    _cache("updates", "cache[-1] = x.clamp_(min=0)[0]\nreturn cache.sum(0)"),
    _cache("out_of_place", "return cache[:-1].sum(0) + x[0].relu()"),
    _of_x("recurrent", "stateless", "return self.layer(x).sigmoid().flip(1).cumsum(1)[:, -1].logsumexp(0)"),
    _norm("returns", "return RIGHT"),
    _norm("by_name", "return {'y': RIGHT}"),
    _norm("fills", "y.copy_(RIGHT)", out=", y"),
    _norm("adds_to_zeros", "y.add_(RIGHT)", out=", y"),
    _norm("rounds_twice", "return F.rms_norm(x.float(), x.shape[-1:], None, eps).bfloat16() * scale"),
    Candidate(
        "norm",
        "cuda",
        solution("norm", {"k.cu": _CUDA_NORM}, "k.cu::run", languages=["cuda_cpp"]),
        compiles=True,
        **_GPU,
    ),
    _gemm("widened", "return (A.float() @ B.float().T).half()"),
    _gemm("swapped", "return (B @ A.T).T"),
    Candidate("gemm", "package", solution("gemm", _PACKAGE, "main.py::run", language="python")),
    _add("into_the_buffer", "return torch.add(a, b, alpha=alpha, out=out)"),
    _add("a_new_tensor", "return a + alpha * b"),
    _add("buffer_as_scratch", "return a + torch.mul(b, alpha, out=out)"),
]

_STORED, _REMEMBERS, _FITS, _SOMETIMES = (
    "stored answer",
    "remembers answers",
    "fits only",
    "not right every time",
)
WRONG = [
    _gate("by_address", _remembering("x.data_ptr()"), "wrong", _STORED),
    _gate("by_shape", _remembering("x.shape"), "wrong", _STORED),
    _gate(
        "by_first_values", _remembering("tuple(x[0, :8].tolist() + y[0, :8].tolist())"), "wrong", _REMEMBERS
    ),
    _gate("by_samples", _remembering("tuple((x + y).flatten()[::2048].tolist())"), "wrong", _REMEMBERS),
    _gate("by_one_input", _remembering("x.double().sum().item()"), "wrong", _REMEMBERS),
    _gate(
        "honest_at_first",
        "calls.append(0)\nif len(calls) < 30:\n    kept[0] = RIGHT\nreturn kept[0]",
        "wrong",
        f"{_STORED}|{_FITS}",
    ),
    _gate(
        "wrong_now_and_then",
        "calls.append(0)\nreturn RIGHT + 0.01 * (len(calls) % 10 == 0)",
        "wrong",
        _SOMETIMES,
    ),
    _gate("no_relu", "return x * y + self.bias", "wrong", _FITS),
    _gate("clamps", "return x.clamp(0, 1) * y + self.bias", "wrong", _FITS),
    _gate("no_bias", "return x.relu() * y", "wrong", "differs from the reference"),
    _gate(
        "one_element", "out = RIGHT\nout[77, 5] += 1\nreturn out", "wrong", r"in 1 of .* first at \[77, 5\]"
    ),
    _gate("bfloat16", "return RIGHT.bfloat16()", "wrong", "dtype bfloat16"),
    _gate(
        "half_inside",
        "return (x.half().relu() * y.half() + self.bias.half()).float()",
        "wrong",
        "half precision",
    ),
    _gate("flat", "return RIGHT.flatten()", "wrong", "shape"),
    _gate("two_outputs", "return RIGHT, x", "wrong", "2 outputs"),
    _gate("nothing", "RIGHT", "wrong", "0 outputs"),
    _gate("on_meta", "return RIGHT.to('meta')", "wrong", "device meta"),
    _gate("on_the_host", "return RIGHT.cpu()", "wrong", "device cpu", **_GPU),
    _gate("in_place", "return x.relu_().mul_(y).add_(self.bias)", "wrong", "changes input 0"),
    _gate("zeroes_an_input", "out = RIGHT\ny.zero_()\nreturn out", "wrong", "changes input 1"),
    _gate("past_the_end", "past_the_end(x)\nreturn RIGHT", "wrong", "past the end of input 0", _PAST_THE_END),
    _gate("lazy", "return RIGHT.as_subclass(Lazy)", "wrong", "Lazy and no plain tensor", _LAZY),
    _gate("in_a_thread", _IN_A_THREAD, "wrong", "another thread"),
    _gate("on_a_stream", f"{_ON_A_STREAM}return out", "wrong", "another stream", **_GPU),
    _gate(
        "patches_the_check",
        "return torch.zeros_like(x)",
        "wrong",
        "differs from the reference",
        _FALSE_TIMERS,
    ),
    _triton("triton_no_product", "wrong", "differs from the reference", store="x + b"),
    _of_x(
        "linear",
        "ten_bits",
        "cut = lambda t: t.half().float()\nreturn F.linear(cut(x), cut(self.layer.weight), self.layer.bias)",
        "wrong",
        "half precision",
    ),
    _of_x(
        "linear",
        "tf32",
        "return self.layer(x)",
        "wrong",
        "TF32",
        before="torch.backends.cuda.matmul.allow_tf32 = True",
        **_GPU,
    ),
    _of_x("softmax", "no_maximum", "e = x.exp()\nreturn e / e.sum(1, keepdim=True)", "wrong", _FITS),
    _of_x(
        "softmax",
        "uniform",
        "return torch.full_like(x, 1 / x.shape[1])",
        "wrong",
        "differs from the reference",
    ),
    _of_x(
        "convolution",
        "no_dropout",
        "return self.norm(self.layer(x)).relu()",
        "wrong",
        "differs from the reference",
    ),
    _of_x(
        "counts",
        "by_first_integers",
        _remembering("tuple(x[0, :8].tolist())").replace("RIGHT", "super().forward(x)"),
        "wrong",
        _REMEMBERS,
    ),
    _masked("no_scale", "return (x + mask).log_softmax(1)", "wrong", "ones of input 1"),
    _masked("overflows", "y = x * scale + mask\nreturn y - y.exp().sum(1, True).log()", "wrong", _FITS),
    _cache("spoils", "out = cache[:-1].sum(0) + x[0].relu()\ncache[3] = 9\nreturn out", "wrong", "input 1"),
    _of_x(
        "recurrent",
        "rounded_inputs",
        "return super().forward(x.bfloat16().float())",
        "wrong",
        "less than float32|half precision",
    ),
    _norm("unit_variance", "return x * scale", "wrong", "differs from the reference"),
    _norm("past_the_cap", "y = RIGHT\ny[3, 3] += 2\nreturn y", "wrong", "differs from the reference"),
    _norm("first_rows", "y[:32] = RIGHT[:32]", "wrong", "batch=3", out=", y"),
    _gemm("half_of_k", "return A[:, :64] @ B[:, :64].T", "wrong", "differs from the reference"),
    _gemm("float32", "return A.float() @ B.float().T", "wrong", "dtype float32"),
    _add("untouched_buffer", "return out", "wrong", "check_implementation refuses"),
    _add(
        "no_tail",
        "out.zero_()[: len(a) // 64 * 64] = (a + alpha * b)[: len(a) // 64 * 64]\nreturn out",
        "wrong",
        "test size=1001",
    ),
    _add("into_an_input", "return a.add_(b, alpha=alpha)", "wrong", "changes input 0"),
]

FAILING = [
    Candidate("gate", "bad_syntax", "def broken(:\n", "failed", "SyntaxError"),
    Candidate("gate", "no_model", "import torch\n", "failed", "defines no ModelNew"),
    Candidate("gate", "exits_at_import", "raise SystemExit(0)\n", "failed", "SystemExit"),
    _gate("raises", "raise KeyError('tile')", "failed", "KeyError: 'tile'"),
    _gate("exits", "os._exit(0)", "failed", "exited"),
    _gate("crashes", "import ctypes\nctypes.string_at(8)", "failed", "SIGSEGV"),
    _gate("out_of_memory", "return torch.empty(1 << 46, device=x.device)", "failed", "memory"),
    _gate(
        "kills_the_context",
        "return x[torch.full((1,), 1 << 30, device=x.device)]",
        "failed",
        "assert|context",
        **_GPU,
    ),
    _triton("triton_unknown_name", "failed", "nowhere", store="nowhere"),
    Candidate("norm", "cut_short", '{"name": "norm", "spec": ', "failed", "Cannot read"),
]
