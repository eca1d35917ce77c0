"""The loop that shows a core's speed, on a made-up clock."""

import pytest

from adaptbench.backends import host


@pytest.mark.parametrize(("slow_secs", "reading", "most_secs"), [(0.003, 40e-6, 0.004), (9.0, 60e-6, 0.006)])
def test_a_core_gets_a_moment_to_recover_from_the_benchmark(monkeypatch, slow_secs, reading, most_secs):
    clock = [-1.0]

    def loop_secs():
        secs = 60e-6 if 0 <= clock[0] < slow_secs else 40e-6
        clock[0] += secs
        return secs

    monkeypatch.setattr(host, "_loop_secs", loop_secs)
    monkeypatch.setattr(host, "perf_counter", lambda: clock[0])
    reference = host._Reference()
    clock[0] = 0.0
    for _ in range(4):
        reference.read()
    assert list(reference.latest) == [reading] * 3 and clock[0] < most_secs
