"""A benchmark that leaves its worker changed is the last to run in it."""

import textwrap
import threading
from types import SimpleNamespace

import pytest

from adaptbench.workers import side_effects

HARMFUL = [
    "threading.Thread(target=spin, daemon=True).start()",
    "threading.Thread(target=lambda: time.sleep(100), daemon=True).start()",
    "threading.Timer(100, spin).start()",
    "pool.submit(spin)",
    "threading.Thread(target=hashlib.pbkdf2_hmac, args=['sha256', b'', b'', 10**8], daemon=True).start()",
    "subprocess.Popen(['timeout', '100', 'sh', '-c', 'while :; do :; done'])",
    "os.system('timeout 100 yes > /dev/null &')",
    # It starts the busy process only after the benchmark has ended, and then sleeps itself.
    "subprocess.Popen([sys.executable, '-c', 'import os; os.system(\"timeout 100 yes > /dev/null\")'])",
    "gc.disable()",
    "sys.settrace(lambda *event: None)",
    "sys.setprofile(lambda *event: None)",
    "sys.setswitchinterval(1)",
    "tracemalloc.start()",
    "os.environ['MODE'] = 'slow'",
    "os.environ.pop('COLUMNS')",
    "os.nice(1)",
    "signal.alarm(100)",
]
HARMLESS = [
    "pool.submit(nothing).result()",
    "subprocess.Popen(['sleep', '100'])",
    "subprocess.run(['true'])",
    "import sets_a_variable",
    "os.environ['MODE'] = 'slow'; del os.environ['MODE']",
    "gc.disable(); gc.enable()",
    "import numpy; numpy.ones((500, 500)) @ numpy.ones((500, 500))",
]
PRELUDE = """
import gc, hashlib, threading, tracemalloc
from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor()

def spin():
    end = time.monotonic() + 100
    while time.monotonic() < end:
        pass
"""
# What does come to rest is given all the time that it needs, which depends on the machine's load and disk.
SETTLING = """
from adaptbench.workers import side_effects
usual_secs = side_effects._SETTLING_SECS
"""


def replacing(project, statements, prelude=PRELUDE, words=()):
    """Run each statement in a benchmark of its own, and return those whose worker ran no other after it."""
    source = textwrap.dedent(prelude) + SETTLING
    for number, statement in enumerate([*statements, "pass"]):
        source += f"\n@host\ndef case_{number}(state):\n    log(os.getpid())\n    state.run(nothing)\n"
        source += f"    side_effects._SETTLING_SECS = {'usual_secs' if statement in HARMFUL else 60}\n"
        source += f"    {statement}\n"
    project.write(source, preloaded=True)
    project.stderr = project.run(".", "--repeat", "1", *words).stderr
    pids = project.log()
    return [statement for statement, own, later in zip(statements, pids, pids[1:]) if own != later]  # noqa: B905


def test_a_worker_is_replaced_after_what_would_harm_the_next_and_nothing_else(project):
    del project.env["OPENBLAS_NUM_THREADS"]
    project.write("os.environ['SET_ON_IMPORT'] = '1'", "sets_a_variable.py")
    assert replacing(project, HARMLESS + HARMFUL) == HARMFUL
    assert "later figures" not in project.stderr


@pytest.mark.parametrize(("busy_secs", "expected"), [(0.2, []), (1, ["a thread or a process busy"])])
def test_a_pool_may_spin_for_a_moment_after_its_last_job(monkeypatch, busy_secs, expected):
    slept, threads = [], set()
    monkeypatch.setattr(
        side_effects, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append)
    )
    monkeypatch.setattr(side_effects, "_all_threads", threads.copy)
    monkeypatch.setattr(side_effects.descendants, "is_busy", lambda thread: sum(slept) < busy_secs)
    with side_effects.SideEffects().watch() as found:
        threads.add("pool")
    assert found == expected


def test_a_thread_that_reaches_the_users_code_only_after_the_benchmark_is_seen(monkeypatch):
    arrived, done = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: (arrived.set(), done.wait()), daemon=True)
    monkeypatch.setattr(side_effects, "_others_stay_busy", lambda known: thread.start() or not arrived.wait())
    with side_effects.SideEffects().watch() as found:
        pass
    done.set()
    thread.join()
    assert found == ["a thread running"]


def test_a_worker_that_cannot_be_forked_is_replaced_too(project):
    assert replacing(project, ["pass", "gc.disable()"], "import gc; held = open(__file__)") == [
        "gc.disable()"
    ]


def test_what_the_imports_left_is_every_benchmarks_to_share(project):
    prelude = PRELUDE + "gc.disable(); threading.Thread(target=lambda: time.sleep(100), daemon=True).start()"
    assert replacing(project, ["pass"], prelude) == []


def test_memory_that_is_held_counts_and_memory_that_can_be_freed_does_not(project):
    prelude = """
        from adaptbench.workers import libcuda

        class Array:
            alive = 0
            def __init__(self):
                self.cycle = self
                Array.alive += 1
            def __del__(self):
                Array.alive -= 1

        held = []
        libcuda.used_memory_share = lambda: 0.5 + 0.15 * Array.alive
    """
    statements = ["Array(), Array()", "held.append(Array())", "held.insert(0, Array())"]
    assert replacing(project, statements, prelude) == statements[2:]


def test_in_process_gets_one_note(project):
    assert replacing(project, ["gc.disable()", "gc.enable()"], words=["--in-process"]) == []
    (note,) = [line for line in project.stderr.splitlines() if "later figures" in line]
    assert note.startswith("case_0 left the garbage collector changed") and "--in-process" in note


def test_pytorchs_switches(project):
    pytest.importorskip("torch")
    harmless = [
        "torch.ones(1 << 22).exp()",
        "torch.ones(9, requires_grad=True).sum().backward()",
        "with torch.no_grad(), torch.device('meta'), torch.autocast('cpu'): pass",
        "torch.compile(lambda x: x + 1, backend='aot_eager')(torch.ones(9))",
    ]
    harmful = [
        "torch._dynamo.config.cache_size_limit = 1",
        "torch.set_float32_matmul_precision('high')",
        "torch.backends.cuda.matmul.allow_tf32 = True",
        "torch.backends.cudnn.allow_tf32 = False",
        "torch.backends.cudnn.benchmark = True",
        "torch.set_default_dtype(torch.float64)",
        "torch.set_default_device('meta')",
        "torch.set_grad_enabled(False)",
        "torch.use_deterministic_algorithms(True)",
        "torch.set_num_threads(torch.get_num_threads() + 1)",
        "torch.backends.cuda.enable_flash_sdp(False)",
    ]
    assert replacing(project, harmless + harmful, "import torch") == harmful


def test_a_framework_that_the_benchmark_imports_is_held_to_its_defaults(project):
    pytest.importorskip("torch")
    statements = ["import torch; torch.set_grad_enabled(False)", "import torch"]
    assert replacing(project, statements) == statements[:1]
