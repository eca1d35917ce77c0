import tarfile

from benchmarks.decisions import commands, summary
from tests.support.records import specialization, write


def verdicts(verdict, count=1, ci95=(0.99, 1.01), **more):
    return [{"case": "a", "verdict": verdict, "ratio": sum(ci95) / 2, "ci95": ci95, **more}] * count


def target(sections, start):
    (found,) = [each for each in summary.targets(sections) if each.name.startswith(start)]
    return found.measured, found.met


def test_nothing_measured_meets_nothing():
    assert {each.met for each in summary.targets({})} == {None}


def test_false_verdicts_need_a_thousand_comparisons():
    false = verdicts("slower", ci95=(1.02, 1.04))

    assert target({"pairs": verdicts("same", 999) + false}, "plain runs: false") == ("1 of 1000", True)
    assert target({"pairs": verdicts("same", 998) + false * 2}, "plain runs: false")[1] is False
    assert target({"pairs": verdicts("same", 999) + verdicts(None)}, "plain runs: false")[1] is None
    assert target({"pairs": verdicts("same", 3) + false}, "plain runs: intervals") == ("3 of 4", False)
    assert (
        target({"pairs": false + verdicts("inconclusive", ci95=(0.99, 1.06))}, "plain runs: rows")[0]
        == "1 of 2"
    )


def test_a_wide_interval_must_be_flagged():
    results = [{"is_within": True, "is_flagged": False}] * 19 + [{"is_within": False, "is_flagged": False}]
    sections = {"runs": [{"checkout": "ours", "wall_secs": 13, "results": results}]}

    assert target(sections, "a tolerance of 2%: intervals") == ("19 of 20", True)
    assert target(sections, "a tolerance of 2%: the others") == ("0 of 1", False)
    assert target(sections, "a tolerance of 2%: wall") == ("13.0 s", False)


def test_one_diff_holds_changed_and_unchanged_cases(capsys):
    rows = verdicts("same", 9, work_percent=0, wall_secs=61) + verdicts("same", work_percent=2, wall_secs=61)

    summary.print_verdicts({"diff-2": rows})

    assert target({"diff-2": rows}, "diff: unchanged") == ("9 of 9", True)
    assert target({"diff-2": rows}, "diff: 2%") == ("0 of 1", False)
    assert target({"diff-2": rows}, "diff: wall") == ("61.0 s", False)
    assert "10 same" in capsys.readouterr().out


def test_a_case_gets_the_work_that_makes_it_that_much_slower():
    def case(name, *time_percents, secs=20e-6, single=True):
        steps = list(zip((2, 3, 4), time_percents, strict=True))
        return {"case": name, "secs": secs, "single": single, "time_percents": steps}

    cases = [
        case("diluted", 1.3, 2.0, 2.6),
        case("jumping", 0, 0, 9),
        case("short", 2, 3, 4, secs=2e-6),
        case("several", 2, 3, 4, single=False),
    ]

    assert summary.slowdowns(cases, 2, 5e-6, single=False) == {"diluted": 3, "several": 2}
    assert summary.slowdowns(cases, 2, 5e-6, single=True) == {"diluted": 3}


def test_the_suite_has_the_line_that_a_diff_edits():
    assert commands.SUITE.read_text().count(commands.UNCHANGED) == 1


def test_every_pair_of_saved_runs_is_judged(tmp_path):
    with tarfile.open(tmp_path / "runs.tar.gz", "w:gz") as files:
        for number in range(4):
            write(path := tmp_path / f"{number}.json", specialization("call", axes={"case": "a"}))
            files.add(path, arcname=path.name)

    assert [(row["case"], row["ratio"]) for row in commands.all_pairs(tmp_path / "runs.tar.gz")] == [
        ("a", 1)
    ] * 6
