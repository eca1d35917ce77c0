import pytest

import adaptbench as ab
from adaptbench.api.results import Run
from adaptbench.record.io.encode import dumps
from adaptbench.record.io.merge import merge
from adaptbench.record.warning import ResultWarning
from tests.support import records
from tests.support.results import codes


def shard(number, count=2, *, names=None, context=None, **options):
    """Its share of the specializations k0 to k5."""
    entries = [records.specialization(f"k{i}", index=i) for i in range(number - 1, 6, count)]
    for entry, name in zip(entries, names or (), strict=False):
        entry["name"] = name
    own = {"settings": {"shard": f"{number}/{count}", "json_out": f"{number}.json", "devices": str(number)}}
    return records.run(*entries, context=records.patched(own, context or {}), **options)


def merged(*runs):
    return merge(
        [(f"{'abcdef'[place]}.json", run) for place, run in enumerate(runs)], ["adaptbench", "merge"]
    )


def reopened(run, tmp_path):
    (tmp_path / "all.json").write_bytes(dumps(run.record))
    return ab.load(tmp_path / "all.json")


def test_shards_become_one_valid_run_in_order(tmp_path):
    second = shard(
        2, context={"gpus": [records.GPU | {"uuid": "GPU-2"}]}, failures=[records.failure(index=6)]
    )
    for result in second:
        result.record["gpu"]["uuid"] = "GPU-2"
    found = merged(second, shard(1))
    run = reopened(found.run, tmp_path)
    records.validate(run.record)
    assert (run.complete, run.warnings, found.warnings) == (True, [], [])
    assert [result.name for result in run] == [f"k{i}" for i in range(6)]
    assert [result.record["gpu"]["uuid"] == "GPU-2" for result in run] == [False, True] * 3
    assert (len(run.context["gpus"]), len(run.failures)) == (2, 1)
    assert (run.context["general"]["specialization_count"], run.context["settings"]["shard"]) == (7, None)
    assert run.record["summary"]["elapsed_secs"] == {"host": 2, "gpu": pytest.approx(6 * 40 * 20e-6)}


def test_missing_shards_are_named_and_can_join_later(tmp_path):
    partial = merged(shard(1, 3))
    assert (partial.run.complete, partial.warnings) == (False, ["Missing shards: 2/3, 3/3."])
    whole = merged(reopened(partial.run, tmp_path), shard(3, 3), shard(2, 3))
    assert (whole.run.complete, len(whole.run)) == (True, 6)
    assert merged(shard(2, 10**8)).warnings == [
        "Missing shards: 1/100000000, 3/100000000 to 100000000/100000000."
    ]


def test_a_shard_that_was_cut_short_leaves_the_run_incomplete():
    found = merged(shard(1), shard(2, complete=False))
    assert (found.run.complete, found.warnings) == (False, ["b.json is incomplete: shard 2/2 was cut short."])


def test_whole_runs_of_different_benchmarks_follow_one_another():
    run = merged(*(records.run(records.specialization(name)) for name in "ba")).run
    assert [(result.record["index"], result.name) for result in run] == [(0, "b"), (1, "a")]
    assert (run.complete, run.context["general"]["algorithm"]) == (True, "a+b")


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: shard(1), "a.json and b.json overlap: both hold shard 1/2"),
        (lambda: shard(2, names=["k0"]), "overlap: both hold k0"),
        (lambda: shard(2, 3), "split in unlike ways"),
        (lambda: records.run(), "b.json is no shard"),
        (lambda: shard(2, failures=[records.failure(index=2)]), "different sweeps"),
        (lambda: shard(2, context={"settings": {"seed": 1}}), "seed is 42 in a.json and 1 in b.json"),
        (lambda: shard(2, context={"custom_settings": {"alpha": 3}}), "alpha is not set in a.json and 3"),
        (lambda: ab.load(records.DATA / "gbench.json"), "b.json is Google Benchmark's"),
    ],
)
def test_refusals(other, cause):
    with pytest.raises(ab.UsageError, match=cause):
        merged(shard(1), other())


@pytest.mark.parametrize(
    "settings", [{"timeout_secs": 5.0}, {"strict": True}, {"isolate": True}, {"max_cooling_secs": 1.0}]
)
def test_settings_that_change_no_figure_may_differ(settings):
    assert merged(shard(1), shard(2, context={"settings": settings})).run.complete


def test_a_default_that_adapts_is_unlike_the_same_value_given():
    adapted = shard(1, context={"adaptive_settings": ["cache", "repeat"]})
    with pytest.raises(ab.UsageError, match=r'choice of cache is "automatic" in a\.json and "given" in b'):
        merged(adapted, shard(2, context={"adaptive_settings": ["repeat"]}))
    assert merged(adapted, shard(2)).run.complete  # An older file does not say.


def test_a_lock_held_only_if_it_held_everywhere():
    def lock(mhz, held):
        return {"clock_lock": {"requested": "base", "sm_clock_mhz": mhz, "held": held}}

    run = merged(shard(1, context=lock(1200, True)), shard(2, context=lock(1200, False))).run
    assert run.context["clock_lock"]["held"] is False
    with pytest.raises(ab.UsageError, match="locked clock is 1200"):
        merged(shard(1, context=lock(1200, True)), shard(2, context=lock(1400, True)))


def test_another_commit_is_said():
    (warning,) = merged(shard(1), shard(2, context={"general": {"commit_hash": "beef"}})).warnings
    assert warning.startswith("The runs differ in commit") and "beef in b.json" in warning


def test_other_code_is_said_and_stays_known(tmp_path):
    def ran(number, **sources):
        return shard(number, context={"environment": {"sources": sources}})

    assert merged(ran(1, a="1", late="1"), ran(2, a="1")).warnings == []
    found = merged(ran(1, a="1", b="1"), ran(2, a="1", b="2"))
    assert found.warnings == ["a.json and b.json ran different code in b. The merged run is marked so."]
    with pytest.warns(UserWarning, match="more than one version of b,"):
        assert codes(reopened(found.run, tmp_path)) == ["mixed_code"]


def test_an_edit_outlives_the_new_checksum(tmp_path):
    found = merged(shard(1), Run(shard(2).record, [ResultWarning("edited", "")]))
    with pytest.warns(UserWarning, match="merged from a file that was edited"):
        assert codes(reopened(found.run, tmp_path)) == ["edited"]
