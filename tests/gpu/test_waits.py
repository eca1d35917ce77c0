"""Callables that wait for the GPU, on a real one."""

import ctypes
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.timing.gate import mapped_words
from tests.support.results import codes

pytestmark = pytest.mark.gpu
US = 1e-6


def measure(call, **settings):
    return ab.measure(call, noise_tolerance_percent=10, **settings)


@pytest.fixture
def waits(torch):
    x, event, calls = torch.ones(1, device="cuda"), torch.cuda.Event(), itertools.count(1)

    def poll():
        while not torch.cuda.current_stream().query():
            pass

    def compile_late():
        if next(calls) == 12:
            name = f"k{uuid.uuid4().hex}"
            cuda.compile(f'__global__ void {name}() {{ asm(""); }}', name).bind(grid=1, block=1)()

    thread = ThreadPoolExecutor(1)
    yield {
        "item": x.item,
        "pageable copy": cuda.empty(1 << 10).to_numpy,
        "both ways": lambda: x.copy_(x.cpu()),
        "event": lambda: (event.record(), event.synchronize()),
        "poll": poll,
        "free": lambda: cuda.empty(1 << 20),
        "late compile": compile_late,
        "with the GIL": ctypes.PyDLL("libcuda.so.1").cuCtxSynchronize,
        "then a sleep": lambda: (torch.cuda.synchronize(), time.sleep(1e-3)),
        "in some calls": lambda: next(calls) % 7 or x.item(),
        "on a thread": lambda: thread.submit(x.item).result(),
    }
    thread.shutdown()


@pytest.mark.parametrize("settings", [{}, {"timer": "cupti"}, {"launches": 60}], ids=str)
def test_each_kind_of_wait_is_left_out(spin, waits, settings):
    launch = spin(20 * US)
    plain = measure(lambda: (launch(), launch()), **settings)

    found = {kind: measure(lambda w=w: (launch(), w(), launch()), **settings) for kind, w in waits.items()}

    assert [kind for kind, result in found.items() if not result.record["method"]["gated"]] == []
    assert {kind: r.seconds for kind, r in found.items()} == pytest.approx(
        dict.fromkeys(waits, plain.seconds), rel=0.1
    )


@pytest.mark.parametrize("settings", [{"regime": "free"}, {"hot": True}, {"trace_kernels": True}], ids=str)
def test_other_settings_leave_it_out_too(spin, waits, settings):
    launch = spin(20 * US)

    result = measure(lambda: (launch(), waits["item"](), launch()), **settings)

    assert result.seconds == pytest.approx(42 * US, rel=0.1)


def test_a_large_pageable_copy_is_work(torch):
    x, pageable = torch.ones(4 << 20, device="cuda"), torch.ones(4 << 20)
    pinned = pageable.pin_memory()

    direct = measure(lambda: pinned.copy_(x, non_blocking=True))
    waited, staged = measure(lambda: pinned.copy_(x)), measure(lambda: pageable.copy_(x))

    assert waited.seconds == pytest.approx(direct.seconds, rel=0.1)
    assert staged.seconds > 0.9 * direct.seconds
    assert staged.record["method"]["gated"]


@pytest.mark.parametrize("timer", ["events", "cupti"])
def test_a_side_stream_that_the_host_waits_for_is_timed(spin, torch, timer):
    side = torch.cuda.Stream()
    there, here = spin(200 * US, stream=side), spin(20 * US)

    result = measure(lambda: (there(), side.synchronize(), here()), timer=timer)

    assert (result.seconds, result.record["method"]["gated"]) == (pytest.approx(220 * US, rel=0.1), True)


def test_a_wait_in_autograds_thread(torch):
    x = torch.ones(1 << 22, device="cuda", requires_grad=True)

    def forward(hook):
        y = x.sin()
        y.register_hook(hook)
        return y.cos()

    plain = measure(lambda: forward(lambda _: None), backward=True)
    waiting = measure(lambda: forward(lambda _: torch.cuda.synchronize()), backward=True)

    assert waiting.seconds == pytest.approx(plain.seconds, rel=0.1)


@pytest.mark.parametrize("timer", ["events", "cupti"])
def test_a_call_of_too_many_launches_for_one_gate(spin, timer):
    launch = spin(2 * US)

    fits, long = (measure(lambda n=n: [launch() for _ in range(n)], timer=timer) for n in (500, 2000))

    assert long.seconds == pytest.approx(4 * fits.seconds, rel=0.03)
    assert (long.record["calls"]["kernels_per_call"], long.record["method"]["gated"]) == (2000, True)


def test_a_call_may_capture_a_graph(spin):
    cu, stream = driver(), int(check(driver().cuStreamCreate(1)))
    there, here = spin(100 * US, stream=stream), spin(20 * US)

    def call():
        check(cu.cuCtxSynchronize())
        check(cu.cuStreamBeginCapture(stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
        there()
        check(cu.cuGraphDestroy(check(cu.cuStreamEndCapture(stream))))
        here()

    assert measure(call).seconds == pytest.approx(21 * US, rel=0.1)


def test_polling_memory_turns_the_gate_off_soon():
    flag, address = mapped_words(1)
    kernel = cuda.compile("__global__ void answer(unsigned long long at) { *(int*)at = 1; }", "answer")
    answer, began = kernel.bind(np.uint64(address), grid=1, block=1), []

    def call():
        began.append(time.perf_counter())
        flag[0] = 0
        answer()
        while not flag[0] and time.perf_counter() - began[-1] < 2:
            pass

    assert "sync_fallback" in codes(measure(call, noise_timeout_secs=0.3))
    assert began[12] - began[3] < 0.25


def test_ctrl_c_during_a_wait_arrives(spin, torch):
    short, long, calls = spin(20 * US), spin(0.2), itertools.count()

    def call():
        if next(calls) == 12:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            long()
        short()
        torch.cuda.synchronize()

    with pytest.raises(KeyboardInterrupt):
        measure(call)
    assert measure(call).seconds == pytest.approx(21 * US, rel=0.1)


def test_an_array_in_the_garbage_leaves_the_gate_on(spin):
    launch, calls, cycles = spin(2 * US), itertools.count(), [[cuda.empty(64 << 20)]]
    cycles[0].append(cycles[0])

    def call():
        launch()
        if next(calls) == 20:
            cycles.clear()
            [[] for _ in range(2_000_000)]  # enough for a full collection

    assert ab.measure(call).record["method"]["gated"]


def test_the_built_in_suite_under_blocking_launches(tmp_path):
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "adaptbench",
            "run",
            "--filter",
            "copy",
            "--json-out",
            "-",
            "--noise-timeout-secs=1",
        ],
        env=os.environ | {"CUDA_LAUNCH_BLOCKING": "1"},
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )

    (copy,) = json.loads(done.stdout)["specializations"]
    assert "sync_fallback" in [warning["code"] for warning in copy["warnings"]]
