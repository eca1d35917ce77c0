import itertools

import pytest

from tests.support.replay import US, Bench, launches_of, warnings_of


def test_an_empty_kernel_is_no_work():
    body = Bench().measure("empty")

    assert list(warnings_of(body)) == ["no_work"]
    assert body["time_secs"]["median"] == pytest.approx(0.83 * US, abs=0.1 * US)


def test_a_neighbour_in_bursts_leaves_the_median_and_is_named():
    bench = Bench()
    bench.card.processes = [4711]

    body = bench.measure("copy_512M_shared_gpu", min_secs=1)

    assert body["time_secs"]["median"] == pytest.approx(349.6 * US, rel=0.005)
    assert "Process 4711 also used the GPU" in warnings_of(body)["shared_gpu"]


def test_a_neighbour_that_nvml_cannot_list_is_still_found():
    bench = Bench()
    bench.card.processes, bench.card.contended = None, True

    assert "Another process" in warnings_of(bench.measure("copy_512M_shared_gpu", min_secs=1))["shared_gpu"]


def test_an_idle_neighbour_is_counted_and_no_warning():
    bench = Bench()
    bench.card.processes = [4711]

    body = bench.measure("copy_512M")

    assert (body["warnings"], body["telemetry"]["other_processes"]) == ([], 1)


def test_a_slowing_kernel_drifts():
    times = (secs * (1 + 0.002 * call) for call, secs in enumerate(launches_of("copy_512M")))

    assert list(warnings_of(Bench().measure(times))) == ["drift"]


def test_a_step_is_drift_and_not_two_modes():
    times = (secs * (1 + (call > 500)) for call, secs in enumerate(launches_of("copy_512M")))

    assert list(warnings_of(Bench().measure(times, min_secs=0.6))) == ["drift"]


@pytest.mark.parametrize(("pattern", "share"), [((1, 1.4), "50%"), ((1, 1, 1, 1.2), "25%")])
def test_two_paths_are_multimodal(pattern, share):
    times = (secs * factor for secs, factor in zip(launches_of("copy_512M"), itertools.cycle(pattern)))

    message = warnings_of(Bench().measure(times, launches=200))["multimodal"]

    assert f"and {share} near" in message


@pytest.mark.parametrize("name", ["spin_2us", "copy_4M", "copy_512M"])
def test_no_stretch_of_a_quiet_recording_raises_a_warning(name):
    bench, times = Bench(), launches_of(name)

    assert [warning for _ in range(30) for warning in bench.measure(times)["warnings"]] == []


def test_a_hidden_neighbour_that_slows_every_long_launch_alike_is_found():
    bench = Bench()
    bench.card.processes, bench.card.contended = None, True

    assert list(warnings_of(bench.measure(itertools.repeat(0.02)))) == ["shared_gpu"]
