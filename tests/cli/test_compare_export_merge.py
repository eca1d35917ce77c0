import gzip
import json

import pytest
from typer.testing import CliRunner

import adaptbench as ab
from adaptbench.cli.app import app
from adaptbench.reports.exporters import FORMATS
from tests.support import records
from tests.support.records import specialization


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    records.write(tmp_path / "base.json", specialization("copy"), specialization("scan"))
    return lambda line, **options: CliRunner().invoke(app, line.split(), catch_exceptions=False, **options)


@pytest.fixture
def new(tmp_path):
    return lambda *entries, **options: records.write(tmp_path / "new.json", *entries, **options)


HOT = specialization("copy", method={"cache": "hot"})


@pytest.mark.parametrize(
    ("entries", "failures", "flags", "code", "said"),
    [
        ([specialization("copy")], [], "--threshold-percent 2", 0, "1 same, 1 removed."),
        ([specialization("copy", 10e-6)], [], "", 0, "1 faster"),
        ([specialization("copy", 22e-6)], [], "", 1, "1 slower"),
        ([specialization("copy", 22e-6)], [], "--threshold-percent 20", 0, "1 same"),
        ([specialization("copy")], [records.failure("scan")], "", 1, "scan\n  RuntimeError: it broke"),
        ([], [records.failure("scan")], "", 1, "1 newly failed"),
        ([HOT], [], "", 2, "not comparable (cache: read → hot)"),
        ([HOT], [], "--force", 0, "compared by force (cache: read → hot)"),
        ([HOT, specialization("scan")], [], "", 2, "1 inconclusive, 1 not comparable."),
        ([specialization("sort")], [], "", 2, "nothing in common"),
        ([], [], "--force", 2, "nothing in common"),
        ([HOT], [], "--threshold-percent nan", 2, "--threshold-percent must be"),
        ([HOT], [], "--json-out - --markdown-out -", 2, "different places"),
        ([HOT], [], "--json-out base.json", 2, "would replace the input"),
        ([HOT], [], "--json-out no/such.json", 2, "Cannot write"),
    ],
)
def test_compare_s_exit_codes(cli, new, entries, failures, flags, code, said):
    new(*entries, failures=failures)
    result = cli(f"compare base.json new.json {flags}")
    assert (result.exit_code, said in result.output) == (code, True), result.output


def test_compare_s_three_outputs(cli, new, tmp_path):
    new(specialization("copy"), specialization("scan", 30e-6), specialization("<b>|new"))
    result = cli("compare base.json new.json --json-out - --markdown-out pr.md")
    file = json.loads(result.stdout)
    assert [(c["name"], c["verdict"], c["ratio"]) for c in file["comparisons"]] == [
        ("copy", "inconclusive", 1),
        ("scan", "slower", 1.5),
    ]
    low, high = file["comparisons"][1]["ci95"]
    assert 1.45 < low < 1.5 < high < 1.55
    assert (file["added"], file["geometric_mean"]) == (["<b>|new"], pytest.approx(1.5**0.5))
    assert f"scan 20.00 µs 30.00 µs 1.500 {low:.3f}–{high:.3f} slower" in " ".join(result.stderr.split())
    text = (tmp_path / "pr.md").read_text()
    assert text.index("| scan | 20.00 µs | 30.00 µs | 1.500 |") < text.index("| copy |")
    assert "**slower**" in text and "- &lt;b&gt;\\|new" in text and "Geometric mean: 1.225" in text


def test_an_undecided_row_says_what_it_ruled_out_and_what_it_assumed(cli, new, tmp_path):
    new(specialization("copy"), specialization("scan", 30e-6))
    result = cli("compare base.json new.json --json-out - --markdown-out pr.md")
    file = json.loads(result.stdout)
    copy, scan = file["comparisons"]
    assert copy["ruled_out_percent"] == pytest.approx(100 * (copy["ci95"][1] - 1))
    assert 1.1 < copy["ruled_out_percent"] < 1.2 and scan["ruled_out_percent"] is None
    assert "inconclusive      >1.2%" in result.stderr
    assert "| inconclusive | >1.2% |" in (tmp_path / "pr.md").read_text()
    assert copy["assumed"] and scan["assumed"]
    assert "assumed, not measured: every row. adaptbench diff measures it" in file["notes"][0]


def test_rounds_in_several_processes_assume_nothing(cli, new, tmp_path):
    records.write(tmp_path / "base.json", records.pooled())
    new(records.pooled())
    file = json.loads(cli("compare base.json new.json --json-out -").stdout)
    assert [(c["verdict"], c["assumed"]) for c in file["comparisons"]] == [("same", False)]
    assert file["notes"] == []


def test_a_long_comparison_fits_80_columns_and_folds_in_markdown(cli, new):
    new(*(specialization("\x1b[31m[bold]attention" * 3, axes={"n": n}, samples=10) for n in range(25)))
    result = cli("compare new.json new.json --markdown-out -")
    assert max(map(len, result.stderr.splitlines())) <= 80
    assert "\x1b" not in result.output and "[bold]" in result.stderr
    assert "<summary>25 not found faster or slower</summary>" in result.stdout


def test_regressions_are_repeated_under_a_long_table(cli, new, tmp_path):
    entries = [specialization(f"k{n}", samples=10) for n in range(25)]
    records.write(tmp_path / "base.json", *entries)
    new(specialization("k0", 30e-6), *entries[1:])
    assert "Slower\n  k0: 20.00 µs → 30.00 µs\n" in cli("compare base.json new.json").stdout


@pytest.mark.parametrize("format", [name for name in FORMATS if name not in ("flashinfer", "configs")])
def test_export_goes_to_standard_output_or_a_file(cli, tmp_path, format):
    piped = cli(f"export - --format {format}", input=gzip.compress((tmp_path / "base.json").read_bytes()))
    saved = cli(f"export base.json --format {format} -o out")
    assert (piped.exit_code, piped.stderr, saved.output) == (0, "", "")
    assert "scan" in piped.stdout and piped.stdout_bytes == (tmp_path / "out").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("base.json --format openmetric", "Did you mean openmetrics?"),
        ("base.json --format csv --repetitions", "gbench only"),
        ("none.json --format csv -o out.csv", "no such file"),
        ("base.json --format csv -o ./base.json", "would replace the input"),
    ],
)
def test_export_refuses_and_touches_nothing(cli, tmp_path, arguments, said):
    before = (tmp_path / "base.json").read_bytes()
    result = cli(f"export {arguments}")
    assert (result.exit_code, said in result.stderr) == (2, True)
    assert (tmp_path / "base.json").read_bytes() == before


@pytest.mark.filterwarnings("ignore:.*was edited")
@pytest.mark.parametrize(
    "line",
    ["show {}", "compare {0} {0}", "export {} --format csv", "merge {} -o all.json", "report {} -o all.html"],
)
def test_every_command_says_that_a_file_was_edited(cli, tmp_path, line):
    file = tmp_path / "base.json"
    file.write_text(file.read_text().replace('"seed": 42', '"seed": 43'))
    result = cli(line.format("base.json"))
    assert result.exit_code == 0 and "base.json was edited" in result.output


def test_real_shards_merge_and_compare(cli, tmp_path):
    (tmp_path / "bench_sum.py").write_text(
        "import adaptbench as ab\n"
        "@ab.benchmark(device='cpu', axes={'n': [10, 20, 30]}, launches=20)\n"
        "def total(state, n):\n"
        "    state.run(lambda: sum(range(n)))\n"
    )
    for number in (1, 2):
        assert cli(f"run bench_sum.py --shard {number}/2 --json-out {number}.json").exit_code == 0
    assert cli("merge 2.json 1.json -o all.json").exit_code == 0
    run = ab.load("all.json")
    records.validate(run.record)
    assert ([result.meta["n"] for result in run], run.complete, run.warnings) == ([10, 20, 30], True, [])
    assert "1 same, 2 added." in cli("compare 2.json all.json").output.replace("inconclusive", "same")

    partial = cli("merge 2.json -o -")
    assert (partial.exit_code, json.loads(partial.stdout)["summary"]["complete"]) == (0, False)
    assert "Missing shards: 1/2." in partial.stderr
    overlapping = cli("merge all.json 1.json -o again.json")
    assert (overlapping.exit_code, (tmp_path / "again.json").exists()) == (2, False)
