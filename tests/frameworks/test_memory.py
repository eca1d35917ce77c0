import random
import sys
from types import SimpleNamespace

import pytest

from adaptbench.frameworks.memory import PeakWatch, held_bytes

MIB = 1 << 20


class FakeTorchCuda:
    """A caching allocator with one segment for small blocks and one for large, as torch.cuda shows it."""

    def __init__(self):
        self.memory, self.backend = self, "native"
        self.counters = dict.fromkeys(("current", "peak", "allocated", "freed"), 0)
        self.segments = {False: (0, 64 * MIB), True: (64 * MIB, 4096 * MIB)}
        self.live, self.trace, self.most = {}, None, 0

    def allocate(self, asked):
        size = -(-asked // 512) * 512
        start, end = self.segments[size > MIB]
        for wall in [*sorted(address for address in self.live if start <= address < end), end]:
            if wall - start >= size:
                break
            start = wall + self.live[wall][0]
        if size > MIB and wall - start - size <= MIB:
            size = wall - start
        self.live[start] = size, asked
        self._count("alloc", "allocated", start, size, asked)
        return start

    def free(self, address):
        size, asked = self.live.pop(address)
        self._count("free_requested", "freed", address, -size, asked)

    def _count(self, action, counter, address, change, asked):
        self.counters[counter] += abs(change) if self.backend == "native" else 0
        self.counters["current"] += change
        self.counters["peak"] = max(self.counters["peak"], self.counters["current"])
        self.most = max(self.most, self.counters["current"])
        if self.trace is not None:
            self.trace.append({"action": action, "addr": address, "size": asked})

    def is_initialized(self):
        return True

    def current_device(self):
        return 0

    def get_allocator_backend(self):
        return self.backend

    def memory_stats_as_nested_dict(self, device):
        return {"allocated_bytes": {"all": dict(self.counters)}}

    def _record_memory_history(self, enabled, **_):
        self.trace = [] if enabled else None

    def _snapshot(self):
        segments = [
            {
                "address": start,
                "total_size": end - start,
                "blocks": [
                    {"address": at, "state": "active_allocated"} for at in self.live if start <= at < end
                ],
            }
            for start, end in self.segments.values()
        ]
        return {"segments": segments, "device_traces": [[*self.trace, {"action": "snapshot"}]]}


@pytest.fixture(autouse=True)
def no_frameworks(monkeypatch):
    for name in ("torch", "cupy"):
        monkeypatch.delitem(sys.modules, name, raising=False)


@pytest.fixture
def cuda(monkeypatch, no_frameworks):
    """Its peak so far is 1 GiB."""
    cuda = FakeTorchCuda()
    cuda.free(cuda.allocate(1024 * MIB))
    private = SimpleNamespace(_cuda_isHistoryEnabled=lambda: cuda.trace is not None)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, _C=private))
    return cuda


def peak_of(call):
    with PeakWatch() as watch:
        call()
    return watch.peak_bytes


def test_without_a_framework_nothing_is_known():
    assert (peak_of(list), held_bytes()) == (None, None)


@pytest.mark.parametrize("seed", range(20))
def test_the_peak_is_pytorchs_own_to_the_byte_and_its_statistics_stay(cuda, seed):
    chance = random.Random(seed)

    def churn():
        older = set(cuda.live)
        for _ in range(60):
            if (own := sorted(set(cuda.live) - older)) and chance.random() < 0.45:
                cuda.free(chance.choice(own))
            else:
                cuda.allocate(chance.randint(1, chance.choice([2000, 4 * MIB, 4 * MIB])))

    churn()
    before = cuda.most = held_bytes()

    assert peak_of(churn) == cuda.most - before
    assert (cuda.counters["peak"], cuda.trace) == (1024 * MIB, None)


def test_memory_that_the_call_frees_first_is_set_against_what_it_takes(cuda):
    saved = cuda.allocate(8 * MIB)

    assert peak_of(lambda: (cuda.free(saved), cuda.allocate(10 * MIB))) == 2 * MIB


def test_the_users_history_is_left_alone_and_the_counters_tell_what_they_can(cuda):
    cuda.trace = []
    calls = [
        list,
        lambda: cuda.allocate(1),
        *(lambda n=n: cuda.free(cuda.allocate(n)) for n in (1, 2048 * MIB)),
    ]

    assert [peak_of(call) for call in calls] == [0, 512, None, 2048 * MIB]
    assert len(cuda.trace) == 5


def test_an_allocator_without_counters_is_not_read_as_zero(cuda):
    cuda.backend = "cudaMallocAsync"

    assert peak_of(lambda: cuda.free(cuda.allocate(MIB))) is None


@pytest.mark.parametrize("broken", ["_snapshot", "_record_memory_history", "memory_stats_as_nested_dict"])
def test_a_missing_interface_gives_none_and_stops_the_trace(cuda, broken):
    setattr(cuda, broken, None)

    assert peak_of(lambda: cuda.free(cuda.allocate(MIB))) is None
    assert cuda.trace is None


def test_an_error_in_the_call_passes_and_stops_the_trace(cuda):
    with pytest.raises(ZeroDivisionError):
        peak_of(lambda: 1 / 0)

    assert cuda.trace is None


def test_cupys_pool_is_added(cuda, monkeypatch):
    hooks = []

    class MemoryHook:
        def __enter__(self):
            hooks.append(self)

        def __exit__(self, *_):
            hooks.remove(self)

    pool = SimpleNamespace(used_bytes=lambda: 2048)
    cupy = SimpleNamespace(cuda=SimpleNamespace(MemoryHook=MemoryHook), get_default_memory_pool=lambda: pool)
    monkeypatch.setitem(sys.modules, "cupy", cupy)

    def call():
        cuda.allocate(512)
        for _ in range(2):
            hooks[0].malloc_postprocess(device_id=0, size=1000, mem_size=1024, mem_ptr=8, pmem_id=1)
            hooks[0].free_postprocess(device_id=0, mem_size=1024, mem_ptr=8, pmem_id=1)

    assert (peak_of(call), held_bytes(), hooks) == (512 + 1024, 512 + 2048, [])
