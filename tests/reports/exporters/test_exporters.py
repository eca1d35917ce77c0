import csv as stdlib_csv
import io
import json
import re

import pytest
from markdown_it import MarkdownIt

import adaptbench as ab
from adaptbench.reports.exporters import bencher, csv, gbench, github, markdown, openmetrics
from adaptbench.text import plain
from tests.support import foreign, records
from tests.support.records import specialization

RUN = records.run(
    specialization("copy", 2e-6, axes={"n": 1024}, items=1024, bytes_read=1 << 30),
    specialization("sort", 1e-3, device="cpu", warnings=[{"code": "drift", "message": "It moved."}]),
    failures=[records.failure()],
)
AWKWARD = [
    "<script>alert(1)</script>",
    'a|b \\| "c" \\n \\',
    "=1+1",
    " @SUM(A1)",
    "-2",
    "[x](https://a.example) ![y](z) `c` *d* _e_ ~~f~~ $g$ &amp; :smile: www.a.example",
    "line\nbreak\r\x1b[31m",
    "a\x01",
    "a\\x01",
    "# größe 中",
    "1. first",
]
AWKWARD_RUN = records.run(*(specialization(name, axes=None, meta={name: name}) for name in AWKWARD))


@pytest.fixture
def means(tmp_path):
    return ab.load(foreign.save(tmp_path / "p.json", foreign.primbench()))


def rows(run):
    return list(stdlib_csv.DictReader(io.StringIO(csv.export(run).decode())))


def samples(run):
    """Both of prometheus_client's parsers must take it, and find the same series, each once."""
    parsers = [pytest.importorskip(f"prometheus_client.{name}") for name in ("parser", "openmetrics.parser")]
    text = openmetrics.export(run).decode()
    assert text.endswith("\n# EOF\n") and "\n\n" not in text
    families, strict = (list(parser.text_string_to_metric_families(text)) for parser in parsers)
    assert all(family.type == "gauge" and family.documentation for family in strict)
    found = [sample for family in strict for sample in family.samples]
    assert [s[:3] for s in found] == [s[:3] for family in families for s in family.samples]
    assert len({(s.name, *sorted(s.labels.items())) for s in found}) == len(found)
    assert all(re.fullmatch("[a-z][a-z0-9_]*", label) for s in found for label in s.labels)
    return found


def test_gbench():
    file = json.loads(gbench.export(RUN))
    assert file["context"]["caches"] == []
    assert [
        (r["name"], r["real_time"], r["cpu_time"], r["time_unit"], r["label"]) for r in file["benchmarks"]
    ] == [
        ("copy, n: 1024", 2000, 2000, "ns", "GPU time, median, Test GPU"),
        ("sort", 1e6, 1e6, "ns", "host time, median, warnings: drift"),
    ]
    assert file["benchmarks"][0]["items_per_second"] == 512e6


def test_gbench_repetitions_are_processes_or_else_batches():
    run = records.run(
        specialization("a"), specialization("b", repeats={"processes": 2, "medians_secs": [1e-6, 2e-6]})
    )
    found = json.loads(gbench.export(run, repetitions=True))["benchmarks"]
    assert [row["repetition_index"] for row in found] == [*range(10), 0, 1]
    assert [row["real_time"] for row in found] == pytest.approx([20e3] * 10 + [1e3, 2e3], rel=0.01)


@pytest.mark.parametrize("repetitions", [False, True])
def test_gbench_reads_back(tmp_path, repetitions):
    (tmp_path / "g.json").write_bytes(gbench.export(RUN, repetitions=repetitions))
    for read, result in zip(ab.load(tmp_path / "g.json"), RUN, strict=True):
        assert (read.name, read.meta, read.device, read.statistic) == (
            result.name,
            result.meta,
            result.device,
            "median",
        )
        assert read.seconds == pytest.approx(result.seconds)


def test_github(means):
    first, second = json.loads(github.export(RUN))
    assert first == {
        "name": "copy, n: 1024",
        "value": 2000,
        "unit": "ns",
        "range": "± 2",
        "extra": "GPU time, median, Test GPU",
    }
    assert (second["range"], second["extra"][:9]) == ("± 1000", "host time")
    mean = json.loads(github.export(means))[0]
    assert "range" not in mean and "mean" in mean["extra"]
    with pytest.raises(ab.UsageError, match="no measured result"):
        github.export(records.run())


def test_bencher(means):
    file = json.loads(bencher.export(RUN))
    assert file["copy, n: 1024"] == {
        "latency": {"value": 2000, "lower_value": 1998, "upper_value": 2002},
        "throughput": {"value": 512e6},
    }
    assert list(file["sort"]) == ["latency", "host-latency"]
    assert json.loads(bencher.export(means))["copy, type: half"]["mean-latency"] == {"value": 250e3}


def test_bencher_keeps_long_names_apart_within_its_limit():
    names = json.loads(bencher.export(records.run(*(specialization("中" * 400 + end) for end in "ab"))))
    assert len(names) == 2 and all(len(name.encode()) <= 1024 for name in names)


def test_openmetrics(means):
    found = samples(RUN)
    labels = {
        "name": "copy, n: 1024",
        "algo": "copy",
        "device": "gpu",
        "gpu": "Test GPU",
        "statistic": "median",
    }
    assert [(s.labels, s.value) for s in found if s.name == "adaptbench_time_seconds"] == [
        (labels | {"n": "1024"}, 2e-6),
        ({"name": "sort", "algo": "sort", "device": "cpu", "statistic": "median"}, 1e-3),
    ]
    assert [s.value for s in found if s.name == "adaptbench_items_per_second"] == [512e6]
    assert [s.value for s in found if s.name == "adaptbench_failures"] == [1]
    assert not [s for s in samples(means) if "ci95" in s.name or s.labels.get("statistic") == "median"]
    assert [s.name for s in samples(records.run())] == ["adaptbench_failures", "adaptbench_complete"]


def test_openmetrics_labels_survive_any_name():
    names = [s.labels["name"] for s in samples(AWKWARD_RUN) if s.name == "adaptbench_time_seconds"]
    assert names[:6] == AWKWARD[:6] and names[6] == "line\nbreak\\r\\x1b[31m"
    axes = {"N": 1, "n": 2, "blockSize": 3, "name": 4, "le": 5, "2d": 6, "__x": 7}
    labels = samples(records.run(specialization(axes=axes)))[0].labels
    wanted = {"n_2": 1, "n": 2, "block_size": 3, "axis_name": 4, "axis_le": 5, "axis_2d": 6, "x": 7}
    assert {label: int(labels[label]) for label in wanted} == wanted


def test_csv_starts_with_primbench_s_columns(means):
    first, second = rows(RUN)
    assert ",".join(first).startswith(
        "index,name,bytes_per_second,gib_per_second,items_per_second,noise_timeout,noise_percent,"
    )
    assert (first["gib_per_second"], first["noise_timeout"], first["seconds"], first["n"]) == (
        "500000",
        "0",
        "2e-06",
        "1024",
    )
    assert (second["device"], second["bytes_per_second"], second["warnings"]) == ("cpu", "", "drift")
    assert (rows(means)[0]["statistic"], rows(means)[0]["median_secs"]) == ("mean", "")
    assert csv.export(records.run()).count(b"\n") == 1


def test_csv_holds_no_formula_and_keeps_negative_numbers():
    text = csv.export(AWKWARD_RUN).decode()
    assert len(text.splitlines()) == len(AWKWARD) + 1
    assert not [
        cell
        for row in stdlib_csv.reader(io.StringIO(text))
        for cell in row
        if cell.lstrip().startswith(tuple("=+-@"))
    ]
    assert [row["name"] for row in rows(AWKWARD_RUN)][:3] == [*AWKWARD[:2], "'=1+1"]
    assert rows(records.run(specialization(axes={"shift": -2})))[0]["shift"] == "-2"


def test_markdown(means):
    text = markdown.export(RUN).decode()
    assert "| copy, n: 1024 | 2.000 µs | ±0.10% | 0.20% | 537 TB/s | 512 Mitem/s |" in text
    assert text.index("Host code") < text.index("| sort |")
    assert "- sort: drift: It moved." in text and "- broken: RuntimeError: it broke" in text
    assert "Times are means." in markdown.export(means).decode()
    assert "incomplete" in markdown.export(records.run(complete=False)).decode()


def test_markdown_renders_names_as_text():
    failed = records.run(failures=[records.failure(name, "x") for name in AWKWARD])
    for run, suffix in ((AWKWARD_RUN, ""), (failed, ": x")):
        tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown.export(run).decode())
        inlines = [token.children for token in tokens if token.type == "inline"]
        texts = [children[0].content.replace("\u2060", "") for children in inlines if len(children) == 1]
        assert {plain(name).strip() + suffix for name in AWKWARD} <= set(texts)


@pytest.mark.parametrize("source", ["measured", "theoretical"])
def test_markdown_says_where_a_ceiling_comes_from(source):
    limit = {"per_second": 1e12, "source": source, "percent": 50.0}
    ceiling = {"bound": "memory", "percent": 50.0, "memory": limit, "compute": None}
    page = markdown.export(records.run(specialization(ceiling=ceiling))).decode()
    assert f"| 50% of memory ({source}) |" in page


def test_repetitions_that_an_edit_left_behind_are_not_exported(tmp_path):
    document = records.document(specialization("copy", 20e-6), specialization("scan", 20e-6))
    document["specializations"][0]["time_secs"] = specialization(seconds=30e-6)["time_secs"]
    with pytest.warns(UserWarning, match="edited"):
        run = ab.load(foreign.save(tmp_path / "run.json", document))
    rows = json.loads(gbench.export(run, repetitions=True))["benchmarks"]
    assert [row["real_time"] for row in rows if row["name"] == "copy"] == [30_000]
    assert sum(row["name"] == "scan" for row in rows) == 10


def test_markdown_has_every_operation_of_a_capture():
    row = dict.fromkeys(("module", "alone_secs", "bytes", "flops", "ceiling_percent", "gain_secs"))
    row |= {"shapes": [[8, 64]], "dtypes": ["float32"], "calls": 2, "in_model_secs": 1e-6, "share_percent": 5}
    found = {"bound": "gpu", "step_secs": 3e-5, "kernel_secs": 2e-5, "launches": 40, "modules": []}
    found["operations"] = [row | {"op": f"a|{number}"} for number in range(20)]
    text = markdown.export(records.run(specialization("step", capture=found))).decode()
    assert "step: The step is bound by the GPU" in text and "| module |" not in text
    assert "| operation | calls | share | in model |" in text
    assert "| a\\|19: float32 8×64 | 2 | 5.0% | 1.000 µs |" in text
