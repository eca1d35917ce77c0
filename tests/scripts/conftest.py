"""Stand-ins for the other tools, whose own timers all answer "theirs", on the fake GPU."""

import sys

import pytest

TOOLS = {
    "triton/__init__.py": "__version__ = '3.6.0'\nfrom . import testing",
    "triton/testing.py": """
from types import SimpleNamespace as Benchmark

def do_bench(fn, warmup=25, rep=100, grad_to_none=None, quantiles=None, return_mode="mean"):
    return "theirs"

def do_bench_cudagraph(fn, rep=20, grad_to_none=None, quantiles=None, return_mode="mean"):
    return "theirs"

class Mark:
    def __init__(self, fn):
        self.fn = fn

    def _run(self, bench):
        for x in bench.x_vals:
            x_args = {bench.x_names[0]: x}
            for y in bench.line_vals:
                print(x, y, self.fn(**x_args, **{bench.line_arg: y}, **bench.args))
""",
    "triton/runtime/autotuner.py": """
import triton.testing

class Autotuner:
    restore_value = ["x"]

    def __init__(self, fn, pre_hook, post_hook):
        self.fn, self.pre_hook, self.post_hook = fn, pre_hook, post_hook

    def _bench(self, *args, config, timer=None, **current):
        full_nargs = {}

        def kernel_call():
            config, self.pre_hook(full_nargs), self.fn.run(*args, **current), self.post_hook(full_nargs, None)

        return (timer or triton.testing.do_bench)(kernel_call, quantiles=(0.5, 0.2, 0.8))
""",
    "flashinfer/__init__.py": "__version__ = '0.7.8'",
    "flashinfer/testing/__init__.py": "from .utils import bench_gpu_time",
    "flashinfer/testing/utils.py": """
def bench_gpu_time(fn, repeat_iters=None, input_args=(), input_kwargs=None, cold_l2_cache=True):
    return "theirs"
""",
    "cupy/__init__.py": "from types import SimpleNamespace\nfrom . import _version\n"
    "cuda = SimpleNamespace(get_device_id=int, get_current_stream=lambda: SimpleNamespace(ptr=0))",
    "cupy/_version.py": "__version__ = '13.6.0'",
    "cupyx/profiler/__init__.py": "import cupy\nfrom ._time import benchmark",
    "cupyx/profiler/_time.py": """
def _PerfCaseResult(name, times, devices):
    return name, times, devices

def benchmark(func, args=(), kwargs={}, n_repeat=10000, *, name=None, max_duration=float("inf")):
    return "theirs"
""",
    "card.py": """
import pytest
from tests.support import fake_cuda
work = fake_cuda.install(pytest.MonkeyPatch()).work
""",
}
PACKAGES = ("triton", "flashinfer", "cupy", "cupyx")


@pytest.fixture
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools") / "site-packages"
    for name, text in TOOLS.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def importable(tools, monkeypatch):
    def own():
        return [name for name in sys.modules if name.partition(".")[0] in PACKAGES]

    monkeypatch.syspath_prepend(tools)
    for name in own():
        monkeypatch.delitem(sys.modules, name)
    yield
    for name in own():
        del sys.modules[name]
