"""The process-wide settings that a benchmark can change, and that would change the next one's figure."""

import gc
import os
import resource
import signal
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any

from adaptbench.workers import libcuda

# Each switch's value, and its default: what it is held to if the benchmark itself imported its framework.
# None is for a value or a default that is not known.
Switches = dict[str, tuple[object, object]]
_Probe = tuple[str, Callable[[], object], object]

_TORCH_DEFAULTS = {
    "get_default_dtype": "torch.float32",
    "get_default_device": "cpu",
    "get_num_threads": None,
    "get_float32_matmul_precision": "highest",
    "is_grad_enabled": "True",
    "is_inference_mode_enabled": "False",
    "is_anomaly_enabled": "False",
    "is_autocast_enabled": "False",
    "are_deterministic_algorithms_enabled": "False",
    "autograd._profiler_enabled": "False",
    "backends.cudnn.enabled": "True",
    "backends.cudnn.benchmark": "False",
    "backends.cudnn.deterministic": "False",
    "backends.mkldnn.enabled": "True",
    "backends.cuda.matmul.allow_fp16_reduced_precision_reduction": "True",
    "backends.cuda.matmul.allow_bf16_reduced_precision_reduction": "True",
    "backends.cuda.matmul.allow_fp16_accumulation": "False",
    "backends.cuda.flash_sdp_enabled": "True",
    "backends.cuda.mem_efficient_sdp_enabled": "True",
    "backends.cuda.math_sdp_enabled": "True",
    "backends.cuda.cudnn_sdp_enabled": None,
}
# The common ones only, since the compiler changes others by itself.
_COMPILER_DEFAULTS: dict[str, dict[str, str | None]] = {
    "_dynamo.config": {
        "cache_size_limit": "8",
        "suppress_errors": "False",
        "automatic_dynamic_shapes": "True",
        "assume_static_by_default": "True",
        "capture_scalar_outputs": None,
    },
    "_inductor.config": {
        "max_autotune": "False",
        "max_autotune_gemm": "False",
        "coordinate_descent_tuning": "False",
        "freezing": "False",
        "triton.cudagraphs": "False",
    },
}


def read() -> Switches:
    switches: Switches = {}
    for name, probe, default in (*_python(), *_torch(), *_others()):
        with suppress(Exception):  # This version of the framework, or this system, does not have it.
            switches[name] = probe(), default
    return switches


def changed(before: Switches, after: Switches) -> list[str]:
    names = []
    for name, (value, default) in after.items():
        earlier = before[name][0] if name in before else default
        if earlier is not None and value != earlier:
            names.append(name)
    return names


def _python() -> Iterator[_Probe]:
    timers = (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)
    limits = (resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_CPU)
    probes: dict[str, Callable[[], object]] = {
        "the garbage collector": lambda: (gc.isenabled(), gc.get_threshold(), gc.get_debug()),
        "sys.settrace": lambda: [sys.gettrace()],
        "sys.setprofile": lambda: [sys.getprofile()],
        "sys.monitoring": lambda: list(map(vars(sys)["monitoring"].get_tool, range(6))),
        "sys.setswitchinterval": sys.getswitchinterval,
        "tracemalloc": tracemalloc.is_tracing,
        "the CPU affinity": lambda: os.sched_getaffinity(0),
        "the priority": lambda: os.getpriority(os.PRIO_PROCESS, 0),
        "a signal timer": lambda: [signal.getitimer(timer)[0] > 0 for timer in timers],
        "a resource limit": lambda: list(map(resource.getrlimit, limits)),
    }
    for name, probe in probes.items():
        yield name, probe, None


def _torch() -> Iterator[_Probe]:
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "backends"):
        return

    def reader(path: str) -> Callable[[], str]:
        return lambda: str(found() if callable(found := attrgetter(path)(torch)) else found)

    for path, default in _TORCH_DEFAULTS.items():
        yield f"torch.{path}", reader(path), default
    # From 2.9 on, reading allow_tf32 can warn or raise.
    if hasattr(torch.backends, "fp32_precision"):
        yield "TF32 in torch's matmul", lambda: torch.backends.cuda.matmul.fp32_precision == "tf32", False
        yield "TF32 in torch's cuDNN", lambda: torch.backends.cudnn.conv.fp32_precision == "tf32", True
    else:
        yield "TF32 in torch's cuDNN", lambda: torch.backends.cudnn.allow_tf32, True
    for module, defaults in _COMPILER_DEFAULTS.items():
        if f"torch.{module}" in sys.modules:  # Reading it would import it.
            for name, default in defaults.items():
                yield f"torch.{module}.{name}", reader(f"{module}.{name}"), default
    if torch.cuda.is_initialized():
        yield "torch's current stream", lambda: torch.cuda.current_stream().cuda_stream, 0
        yield "torch.cuda.set_sync_debug_mode", torch.cuda.get_sync_debug_mode, 0


def _others() -> Iterator[_Probe]:
    if libcuda.current_context():
        yield "the current GPU", libcuda.current_context, None
        if cupy := sys.modules.get("cupy"):
            yield "CuPy's current stream", lambda: cupy.cuda.get_current_stream().ptr, 0
    if jax := sys.modules.get("jax"):
        yield "jax_enable_x64", lambda: jax.config.jax_enable_x64, False
        yield "jax_disable_jit", lambda: jax.config.jax_disable_jit, False
        yield "jax_default_matmul_precision", lambda: str(jax.config.jax_default_matmul_precision), "None"
