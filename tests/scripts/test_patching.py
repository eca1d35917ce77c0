"""ab.patch_timers, and the shapes in which each stand-in answers."""

import sys
from importlib import import_module
from types import ModuleType, SimpleNamespace

import pytest

import adaptbench as ab

pytestmark = pytest.mark.usefixtures("importable")


def test_timers_are_replaced_whenever_they_were_imported_and_then_put_back(fake_gpu):
    held = import_module("triton.testing").do_bench

    with ab.patch_timers():
        later = import_module("flashinfer.testing").bench_gpu_time
        low, middle = held(lambda: fake_gpu.work(20e-6), quantiles=[0.2, 0.5])
        times = later(fake_gpu.work, repeat_iters=7, input_args=(30e-6,), cold_l2_cache=False)

    assert low <= middle == pytest.approx(0.02, rel=0.05) and times == pytest.approx([0.03] * 7, rel=0.05)
    assert held(int) == later(int) == "theirs"


def test_cupys_gets_both_times_in_seconds(fake_gpu):
    with ab.patch_timers():
        name, times, devices = import_module("cupyx.profiler").benchmark(fake_gpu.work, (20e-6,), n_repeat=5)

    assert (name, times.shape, devices) == ("work", (2, 5), (0,))
    assert times[1] == pytest.approx(20e-6, rel=0.05) and 0 < times[0].max() < 20e-6


def test_an_unknown_version_and_a_collective_keep_their_own_timer(fake_gpu, monkeypatch):
    monkeypatch.setattr(import_module("triton"), "__version__", "4.0.0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.warns(RuntimeWarning) as said, ab.patch_timers():
        answers = (
            sys.modules["triton.testing"].do_bench(int),
            import_module("flashinfer.testing").bench_gpu_time(int),
        )

    assert answers == ("theirs", "theirs")
    assert "triton 4.0.0 is no version" in str(said[0].message) and "several ranks" in str(said[1].message)


def test_a_group_of_one_rank_is_timed_and_no_time_is_zero(fake_gpu, monkeypatch):
    group = SimpleNamespace(is_initialized=lambda: True, get_world_size=lambda: 1)
    monkeypatch.setitem(sys.modules, "torch.distributed", group)

    with pytest.warns(RuntimeWarning, match="no_work"), ab.patch_timers():
        assert 0 < import_module("triton.testing").do_bench(int, return_mode="min") < 1e-3


def tuner(fake_gpu, launch):
    """Its hooks each take 40 µs of the GPU, and leave an entry in its log."""

    def hook(name):
        return lambda *_, **given: (fake_gpu.work(40e-6), made.log.append((name, given.get("exception"))))

    made = import_module("triton.runtime.autotuner").Autotuner(
        SimpleNamespace(run=launch), hook("copy"), hook("restore")
    )
    made.log = []
    return made


def test_an_autotuners_copies_are_not_timed_and_each_is_restored(fake_gpu):
    own = tuner(fake_gpu, fake_gpu.work)

    middle, *_ = own._bench(20e-6, config=SimpleNamespace(pre_hook=None), timer=ab.do_bench)

    assert middle == pytest.approx(0.02, rel=0.05)
    assert own.log == [("copy", None), ("restore", None)] * (len(own.log) // 2)


def test_a_configurations_error_passes_through_and_reaches_the_hook(fake_gpu):
    def launch():
        raise MemoryError("shared memory")

    own = tuner(fake_gpu, launch)
    with ab.patch_timers(), pytest.raises(MemoryError) as raised:
        own._bench(config=SimpleNamespace(pre_hook=None))

    assert own.log[-1] == ("restore", raised.value)


def test_inductor_gets_milliseconds_for_its_launch_alone(fake_gpu, monkeypatch):
    module, registered = ModuleType("torch._inductor.runtime.benchmarking"), {}
    module.register_benchmarker = lambda device, fn, override: registered.update({device: fn})
    monkeypatch.setitem(sys.modules, module.__name__, module)
    self = SimpleNamespace(
        maybe_clone_args=lambda copies, *args: (fake_gpu.work(40e-6) or args, {}),
        reset_to_zero_args=lambda *_: None,
        restore_args_from_cpu=lambda _: None,
        benchmark_gpu=lambda fn, **_: "theirs",
    )

    def bench(launcher, *args, cpu_copies=None, stream=0, **kwargs):
        def kernel_call():
            return self, launcher, args, kwargs, cpu_copies, stream

        return benchmark(kernel_call)

    def benchmark(fn):
        def _callable():
            return fn()

        _callable.__module__ = module.__name__
        return registered["cuda"](self, _callable, warmup=5, rep=40)

    def invalid(stream):
        raise RuntimeError("Triton Error [CUDA]: invalid configuration argument")

    with ab.patch_timers():
        assert bench(lambda secs, stream: fake_gpu.work(secs), 20e-6) == pytest.approx(0.02, rel=0.05)
        assert bench(invalid) == float("inf")
    assert bench(invalid) == "theirs"
