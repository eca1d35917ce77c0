"""Files that a script made from a real run's, as fixtures often are."""

import copy

import pytest

import adaptbench as ab
from adaptbench.analysis.comparison import compare_runs
from adaptbench.api.results import Run
from adaptbench.record.io.merge import merge
from tests.support import foreign, records
from tests.support.results import codes

pytestmark = pytest.mark.filterwarnings("ignore:.*was edited")


@pytest.fixture(params=["gpu", "cpu"])
def base(request):
    return records.document(
        records.specialization(device=request.param), records.specialization("scan", device=request.param)
    )


@pytest.fixture
def compare(tmp_path):
    def compare(*documents, **options):
        files = (foreign.save(tmp_path / f"{i}.json", document) for i, document in enumerate(documents))
        return compare_runs(*map(ab.load, files), **options)

    return compare


@pytest.mark.parametrize(
    ("context", "difference"),
    [
        ({"general": {"gpu": {"name": "Another"}}}, "→ Another"),
        ({"gpus": [records.GPU | {"name": "Another"}]}, "→ Another"),
        ({"settings": {"hot": True}}, "hot cache: off → on"),
        ({"settings": {"cache": "write"}}, "cache: read → write"),
        ({"settings": {"timer": "cupti"}}, "timer: events → cupti"),
        ({"settings": {"regime": "sustained"}}, "regime: burst → sustained"),
        ({"settings": {"correction": False}}, "correction: on → off"),
        ({"settings": {"lock_clocks": 1400}}, "clock lock: none → 1400"),
        ({"clock_lock": {"requested": 1400, "sm_clock_mhz": 1400, "held": True}}, "none → 1400 MHz"),
    ],
)
def test_other_conditions_in_the_context_alone_get_no_verdict(base, compare, context, difference):
    new = records.patched(base, {"context": context})
    for pair in compare(base, new).pairs:
        assert pair.verdict is None
        assert [text.endswith(difference) for text in pair.differences] == [True]
    assert compare(base, new, force=True).comparable


def test_an_unedited_file_is_judged_by_how_it_was_measured_but_host_code_by_its_settings(base, compare):
    new = records.sealed(records.patched(copy.deepcopy(base), {"context": {"settings": {"cache": "write"}}}))
    assert compare(base, new).comparable == (base["specializations"][0]["device"] == "gpu")


def test_another_driver_in_the_context_is_a_note(compare):
    base = records.document(records.specialization())
    new = records.patched(base, {"context": {"general": {"backend": {"driver_version": "999.1"}}}})
    comparison = compare(base, new)
    assert comparison.comparable
    assert comparison.notes[0] == "driver: 580.1.1 → 999.1"
    assert "edited" in comparison.notes[-1]


@pytest.mark.parametrize(("factor", "verdict"), [(1.5, "slower"), (0.5, "faster")])
@pytest.mark.parametrize("with_interval", [True, False])
def test_scaled_times_get_their_verdict(base, compare, factor, verdict, with_interval):
    new = copy.deepcopy(base)
    for entry in new["specializations"]:
        times = entry["time_secs"]
        times["median"] *= factor
        times["ci95"] = [end * factor for end in times["ci95"]] if with_interval else times["ci95"]
    pairs = compare(base, new).pairs
    assert [(pair.verdict, pair.ratio) for pair in pairs] == [(verdict, pytest.approx(factor))] * 2
    assert (pairs[0].new.ci95 is not None) == with_interval


def test_a_noisy_run_is_the_same_as_its_relabelled_copy_and_its_merge(compare):
    base = records.document(records.specialization(noise=0.2))
    relabelled = records.patched(base, {"context": {"general": {"commit_hash": "f" * 40}}})
    merged = merge([("base.json", Run(base))], []).run.record
    another = records.document(records.specialization(noise=0.2))
    verdicts = [compare(base, new).pairs[0].verdict for new in (relabelled, merged, another)]
    assert verdicts == ["same", "same", "inconclusive"]


def test_a_failure_needs_only_its_name_meta_and_error(base, compare):
    new = copy.deepcopy(base)
    entry = new["specializations"].pop()
    new["failures"].append({"name": entry["name"], "meta": entry["meta"], "error": "it broke"})
    assert compare(base, new).newly_failed == [new["failures"][0] | {"index": 1, "traceback": None}]


def test_a_file_without_its_checksum_counts_as_edited(base, tmp_path):
    del base["context"]["adaptbench"]["checksum"]
    run = ab.load(foreign.save(tmp_path / "run.json", base))
    assert (len(run), codes(run)) == (2, ["edited"])
