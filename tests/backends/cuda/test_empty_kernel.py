"""The empty kernel's own time, which processes lend each other."""

import pytest

import adaptbench as ab
from tests.support.fake_cuda import forget_the_gpu

US = 1e-6


@pytest.fixture
def read_in_a_new_process(fake_gpu, tmp_path, monkeypatch):
    def read(pace_us):
        """A 1.5 µs kernel's figure, where empty kernels in a graph come at this pace."""
        forget_the_gpu()
        instantiate = type(fake_gpu).cuGraphInstantiate
        fake_gpu.cuGraphInstantiate = lambda nodes, _: instantiate(fake_gpu, [pace_us * US] * len(nodes), 0)
        return ab.measure(lambda: fake_gpu.work(1.5 * US)).seconds / US

    monkeypatch.setattr("adaptbench.backends.cuda.timing.empty_kernel.driver_version", lambda: tmp_path)
    return read


@pytest.mark.parametrize(
    ("paces", "expected"),
    [
        pytest.param([0.8, 0.8, 1.0], 1.5, id="one that came late borrows the early ones' reading"),
        pytest.param([0.4, 0.8], 1.5, id="one low reading is not passed on"),
        pytest.param([0.8, 0.65, 0.8], 1.5, id="nor is a slightly low one"),
        pytest.param([0.4, 0.4, 0.8], 1.5, id="nor two that no slowing explains"),
        pytest.param([0.8, 0.8, 0.4], 1.5, id="a low reading is corrected in its own process"),
        pytest.param([1.0, 1.0, 0.8], 1.5, id="late readings do not spoil an early one"),
        pytest.param([0.65, 0.65, *[0.8] * 17], 1.5, id="old readings are forgotten"),
    ],
)
def test_a_short_kernel_reads_true(read_in_a_new_process, paces, expected):
    assert [read_in_a_new_process(pace) for pace in paces][-1] == pytest.approx(expected, abs=0.01)
