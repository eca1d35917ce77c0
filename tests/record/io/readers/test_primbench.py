import json

import pytest

import adaptbench as ab
from adaptbench.settings import DECLARATIONS, PRESETS
from tests.support import foreign, records
from tests.support.results import codes
from tests.support.running import ROOT


@pytest.mark.parametrize("version", ["4.0.0", "5.0.0"])
def test_it_gives_a_mean_and_nothing_that_the_file_lacks(tmp_path, version):
    run = ab.load(foreign.save(tmp_path / "p.json", foreign.primbench(version, sync=True)))
    result = run["copy, type: half"]
    assert (run.source, run.complete, run.context["settings"]["sync"]) == ("primbench", True, True)
    assert (result.seconds, result.statistic, result.ci95) == (pytest.approx(250e-6), "mean", None)
    assert [key for key, value in result.record["time_secs"].items() if value is not None] == ["mean"]
    assert (result.bytes_per_second, result.noise_percent) == (8e9, 0.1)
    assert result.record.keys() == records.specialization().keys()
    assert result.record["raw_samples_secs"] == []
    assert (result.record["checked"], result.record["telemetry"]) == (None, None)
    method = result.record["method"]
    assert (method["cache"], method["corrected"], method["gated"]) == ("write", False, False)
    assert run.context["general"]["commit_hash"] is None


def test_batches_timeouts_nested_meta_and_undeclared_rates(tmp_path):
    file = foreign.primbench(
        hot=True,
        noise_timeout=True,
        noise_percent="NAN",
        bytes_per_second=0,
        meta={"cfg": {"bs": 256}},
        batches=[{"batch_ms": 3, "iterations_ms": [1, 2]}],
    )
    (tmp_path / "p.json").write_text(json.dumps(file).replace('"NAN"', "-nan"))
    result = ab.load(tmp_path / "p.json")[0]
    assert result.name == 'copy, cfg: {"bs": 256}, type: half'
    assert (result.bytes_per_second, result.noise_percent) == (None, None)
    assert result.record["raw_samples_secs"] == [1e-3, 2e-3]
    assert result.record["method"]["cache"] == "hot"
    assert codes(result) == ["noise_timeout"]


def test_a_dry_run_has_no_times_and_a_short_one_is_incomplete(tmp_path):
    file = foreign.primbench(calls={"kernel_calls": 0})
    file["specializations"].pop()
    run = ab.load(foreign.save(tmp_path / "p.json", file))
    assert (len(run), len(run.skipped), run.complete) == (0, 1, False)


@pytest.mark.parametrize(("version", "cause"), [("6.0.0", "newer"), ("3.1.0", "reads 4 and 5")])
def test_other_versions_are_refused(tmp_path, version, cause):
    with pytest.raises(ab.UsageError, match=cause):
        ab.load(foreign.save(tmp_path / "p.json", foreign.primbench(version)))


def test_the_migration_page_gives_both_tools_defaults():
    page = (ROOT / "docs" / "migrating.md").read_text()
    for name in ("min_gpu_ms_per_batch", "min_secs", "noise_tolerance_percent"):
        ours = DECLARATIONS[name]
        row = f"| `{ours.flag}` | {PRESETS['primbench'][name]:g} | {ours.default:g}"
        assert f"{row} |" in page or f"{row}," in page
