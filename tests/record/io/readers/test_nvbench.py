import pytest

import adaptbench as ab
from tests.support import foreign, records
from tests.support.foreign import nvbench_state as state

MEAN = {"nv/cold/time/gpu/mean": 2e-6}


@pytest.fixture
def load(tmp_path):
    return lambda *states, **options: ab.load(
        foreign.save(tmp_path / "n.json", foreign.nvbench(*states, **options))
    )


def test_a_real_file():
    run = ab.load(records.DATA / "nvbench_h100_a.json")
    result = run["spin_2us"]
    assert (run.source, len(run), run.context["general"]["gpu"]["arch"]) == ("nvbench", 10, "sm_90")
    assert (result.seconds, result.statistic, result.ci95) == (5.280000157654285e-06, "median", None)
    assert result.noise_percent == pytest.approx(1.1624046)
    assert result.record["calls"]["kernel_calls"] == 324
    assert result.record["gpu"] == {"name": "NVIDIA H100 80GB HBM3", "uuid": None, "pci_bus_id": None}
    # The commit in the file is NVBench's own.
    assert (run.context["general"]["commit_hash"], run.context["general"]["date"]) == (None, None)


def test_an_older_file_has_a_mean_only(load):
    axes = {"T": ("string", "F32"), "Elements": ("int64", 1 << 20), "Ratio": ("float64", 0.5)}
    values = MEAN | {"nv/cold/time/gpu/stdev/relative": "inf", "nv/cold/bw/item_rate": 5e11}
    (result,) = load(state(values, axes=axes))
    assert result.name == "scan, Elements: 1048576, Ratio: 0.5, T: F32"
    assert result.meta == {"algo": "scan", "Elements": 1 << 20, "Ratio": 0.5, "T": "F32"}
    assert (result.seconds, result.statistic, result.noise_percent) == (2e-6, "mean", None)
    assert result.items_per_second == 5e11


def test_several_devices_and_repeated_states_get_their_own_names(load):
    run = load(state(MEAN), state(MEAN, device=1), state(MEAN, device=1), gpus=("A", "B"))
    assert [(result.name, result.record["gpu"]["name"]) for result in run] == [
        ("scan, Device: 0", "A"),
        ("scan, Device: 1", "B"),
        ("scan, Device: 1 (2)", "B"),
    ]


def test_skips_errors_and_other_kinds_of_measurement(load):
    run = load(
        state(None, is_skipped=True, skip_reason="too large"),
        state(None, is_skipped=True, skip_reason="Unexpected error: out of memory"),
        state({"nv/batch/time/gpu/mean": 1e-6}),
        state({"nv/cpu_only/time/cpu/mean": 3e-6}, device=None),
    )
    assert [entry["reason"] for entry in run.skipped] == ["too large"]
    assert [entry["error"] for entry in run.failures] == ["Unexpected error: out of memory"]
    assert [(r.device, r.record["method"]["cache"]) for r in run] == [("gpu", "hot"), ("cpu", None)]


def test_refusals(load):
    with pytest.raises(ab.UsageError, match="newer"):
        load(major=2)
    with pytest.raises(ab.UsageError, match="nv/cold/time/gpu/mean of scan must be a number"):
        load(state({"nv/cold/time/gpu/mean": "fast"}))
