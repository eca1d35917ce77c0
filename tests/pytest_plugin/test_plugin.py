"""The plugin, through real pytest sessions in subprocesses."""

import os
import subprocess
import sys

import pytest

import adaptbench as ab
from adaptbench.analysis.comparison import compare_runs
from adaptbench.pytest_plugin.workers import sharing
from tests.support import records
from tests.support.records import validate
from tests.support.running import ROOT

QUICK = "[tool.adaptbench]\nlaunches = 20\nfilter = 'for the command line alone'\n"
XDIST = ("-p", "xdist.plugin", "-n", "2")

# Stands in for the GPU at the fixture's edge. Each worker "measures" on the device that it can see.
FAKE_GPU = """
import os
from adaptbench.pytest_plugin import fixture
from tests.support.records import GPU, body

if os.environ.get("PINS") and (worker := os.environ.get("PYTEST_XDIST_WORKER")):
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["PINS"][int(worker[2:])]
uuid = "GPU-" + os.environ.get("CUDA_VISIBLE_DEVICES", "0")
fixture._gpus = lambda: {uuid: GPU | {"uuid": uuid}}
fixture._synchronize = lambda: None
fixture.execute = lambda *args, **kwargs: body(gpu={"uuid": uuid})
"""


@pytest.fixture
def session(tmp_path):
    def run(source, *words, config=QUICK, conftest="", **variables):
        (tmp_path / "pyproject.toml").write_text(config)
        (tmp_path / "conftest.py").write_text(conftest)
        (tmp_path / "test_it.py").write_text("import pytest\n" + source)
        env = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")} | variables
        env["PYTHONPATH"] = os.pathsep.join([str(ROOT), *filter(None, [env.get("PYTHONPATH")])])
        command = [sys.executable, "-m", "pytest", "-q", "-p", "adaptbench.pytest_plugin", *words]
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def recorded(session, tmp_path, source, *words, **options):
    done = session(source, "--adaptbench-json", "out.json", *words, **options)
    assert (tmp_path / "out.json").exists(), done.stdout + done.stderr
    return done, ab.load(tmp_path / "out.json")


def test_a_reference_and_own_figures(session, tmp_path):
    source = """
@pytest.mark.parametrize("answer", [1.5, 3.0])
def test_it(adaptbench, answer):
    adaptbench(lambda: answer, reference=lambda: 1.0, atol=1, record={"tile": 8}, device="cpu")
"""
    _, run = recorded(session, tmp_path, source)
    assert [(row["reference_error"], row["tile"]) for row in run.rows()] == [(0.5, 8)]
    assert "3 where the reference has 1" in run.failures[0]["error"]


def test_results_reach_the_table_and_the_record(session, tmp_path):
    source = """
@pytest.mark.parametrize(("algo", "f"), [("a", sorted)])
def test_sum(adaptbench, algo, f):
    result = adaptbench(int, device="cpu", items=4, bytes_read=8, bytes_written=8, flops=2, seed=1)
    assert result.bytes_per_second == pytest.approx(16 / result.seconds)
    adaptbench(int, device="cpu")
    adaptbench(int, device="cpu", name="other")

def test_wrong(adaptbench):
    adaptbench(int, device="cpu", check=lambda: False)

def test_later(adaptbench):
    adaptbench(int, device="cpu")
    assert False

def test_misspelt(adaptbench):
    adaptbench(int, device="cpu", sead=1)
"""
    done, run = recorded(session, tmp_path, source)
    validate(run.record)
    first = "test_it.py::test_sum[a-sorted]"
    assert [r.name for r in run] == [first, f"{first}#2", f"{first}::other", "test_it.py::test_later"]
    assert run[0].meta == {"algo": "test_it.py::test_sum", "algo_axis": "a", "f": "sorted"}
    assert (run[0].record["settings"], run[0].record["calls"]["kernel_calls"]) == ({"seed": 1}, 20)
    assert (run[0].record["items"], run[0].record["flops"]) == (4, 2)
    assert [entry["name"] for entry in run.failures] == [
        "test_it.py::test_wrong",
        "test_it.py::test_misspelt",
    ]
    assert run[-1].warnings[-1].code == "test_failed"
    assert run.complete and not run.warnings and run.context["settings"]["filter"] is None
    for text in ("= adaptbench =", "Host code", first, "Did you mean seed?", "3 failed, 1 passed"):
        assert text in done.stdout


def test_it_costs_nothing_unused(session):
    source = """
import sys
def test_nothing():
    loaded = {name.partition(".")[0] for name in sys.modules} | set(sys.modules)
    assert not loaded & {"numpy", "cuda.bindings", "pynvml", "rich", "orjson", "adaptbench.settings"}
"""
    done = session(source, config="[tool.adaptbench]\nunknown = 1")
    assert done.returncode == 0 and "adaptbench" not in done.stdout


def test_strict_fails_a_warning_and_an_early_stop_is_incomplete(session, tmp_path):
    source = "def test_a(adaptbench): adaptbench(int, device='cpu', cache='rotate')\ndef test_b(): pass"
    done, run = recorded(session, tmp_path, source, "-x", config=QUICK + "strict = true")
    assert done.returncode == 1 and "strict is set" in done.stdout
    assert len(run) == 1 and not run.complete


TIMED = "import pytest\n{}\ndef test_a(adaptbench):\n    {}\n    adaptbench(int, device='cpu', name='fused')"


@pytest.mark.parametrize(
    ("module", "test", "code"),
    [
        ("", "pytest.importorskip('gone')", 3),
        ("pytest.importorskip('gone')", "pass", 3),
        ("@pytest.mark.skip", "pass", 3),
        ("", "import gone", 1),
        ("import gone", "pass", 1),
    ],
)
def test_what_a_broken_import_keeps_from_measuring_does_not_pass_compare(
    session, tmp_path, module, test, code
):
    session(TIMED.format(module, test), "--adaptbench-json", "out.json")
    run = ab.load(tmp_path / "out.json")
    (entry,) = [*run.skipped, *run.failures]
    name = f"{entry['name'].partition('::')[0]}::test_a::fused"
    found = compare_runs(records.run(records.specialization(name)), run)

    assert (bool(found.newly_failed), bool(found.newly_skipped)) == (code == 1, code == 3)
    assert "gone" in str(entry) or "mark" in module


def test_an_output_that_cannot_be_written_is_refused_at_once(session):
    done = session("", "--adaptbench-json", "missing/out.json")
    assert done.returncode == 4 and "Cannot write missing/out.json" in done.stderr


@pytest.mark.parametrize("words", [["--setup-plan"], ["--fixtures"], ["-k", "plain"]], ids=str)
def test_earlier_results_survive_a_good_session_that_measures_nothing(session, tmp_path, words):
    before = records.write(tmp_path / "out.json", records.specialization("earlier")).read_bytes()
    source = "def test_timed(adaptbench): adaptbench(int, device='cpu')\ndef test_plain(): pass"
    done = session(source, "--adaptbench-json", "out.json", *words)
    kept = ".adaptbench/history/complete/1/out.json"
    assert done.returncode == 0 and f"The earlier out.json is kept as {kept}." in done.stderr
    assert (tmp_path / kept).read_bytes() == before


def test_pytest_s_arguments_and_their_secrets_are_not_recorded(session, tmp_path):
    conftest = "def pytest_addoption(parser): parser.addoption('--api-key')"
    source = "def test_it(adaptbench): adaptbench(lambda: int('hunter2-x9'), device='cpu')"
    session(source, "--adaptbench-json", "out.json", "--api-key=hunter2-x9", conftest=conftest)
    text = (tmp_path / "out.json").read_text()
    assert "<hidden>" in text and "hunter2" not in text and "api-key" not in text


def test_host_figures_come_back_from_xdist_workers_in_order(session, tmp_path):
    pytest.importorskip("xdist")
    source = (
        "@pytest.mark.parametrize('n', range(6))\ndef test_a(adaptbench, n): adaptbench(int, device='cpu')"
    )
    done, run = recorded(session, tmp_path, source, *XDIST)
    validate(run.record)
    assert [result.meta["n"] for result in run] == list(range(6))
    assert "2 xdist workers shared the CPU" in done.stdout


def test_workers_on_one_gpu_run_and_check_once_and_give_no_figure(session, tmp_path):
    pytest.importorskip("xdist")
    source = """
def test_once(adaptbench):
    log = []
    adaptbench(log.append, buffers=lambda: ("call",), reset=lambda: log.append("reset"), check=log.append)
def test_order(adaptbench):
    log = []
    adaptbench(lambda: log.append(2), reset=lambda: log.append(1), check=lambda: log.append(3))
    assert log == [1, 2, 3]
def test_reads(adaptbench):
    assert adaptbench(int).seconds < 0
def test_wrong(adaptbench):
    adaptbench(int, check=lambda: False)
"""
    done, run = recorded(session, tmp_path, source, *XDIST, conftest=FAKE_GPU)
    assert (len(run), len(run.skipped), len(run.failures)) == (0, 3, 1)
    assert "workers share this GPU" in done.stdout and "1 failed, 2 passed, 1 skipped" in done.stdout


@pytest.mark.parametrize(("pins", "figures"), [("67", 4), ("77", 0)])
def test_pinned_workers_give_figures_unless_they_chose_the_same_gpu(session, tmp_path, pins, figures):
    pytest.importorskip("xdist")
    source = "@pytest.mark.parametrize('n', range(4))\ndef test_a(adaptbench, n): adaptbench(int)"
    _, run = recorded(session, tmp_path, source, *XDIST, conftest=FAKE_GPU, PINS=pins)
    validate(run.record)
    assert (len(run), len(run.skipped), len(run.context["gpus"])) == (figures, 4 - figures, figures // 2)


@pytest.mark.parametrize(
    ("devices", "uuids", "shared"),
    [
        ({"a": {"0"}, "b": {"1"}, "c": {"1,2"}}, {}, {"b", "c"}),
        ({"a": {"0"}, "b": {None}}, {}, {"a", "b"}),
        ({"a": {None}, "b": {""}}, {}, set()),
        ({"a": {"0"}, "b": {"GPU-x"}}, {"a": {"GPU-x"}}, {"a", "b"}),
        ({"a": {None}}, {"a": {"GPU-x"}}, set()),
    ],
)
def test_who_shares(devices, uuids, shared):
    assert sharing(devices, uuids) == shared


@pytest.mark.gpu
def test_a_kernel_is_measured_alone_and_only_checked_by_sharing_workers(session, tmp_path):
    source = """
import numpy as np
from adaptbench import cuda

def test_fill(adaptbench):
    x = cuda.to_device(np.zeros(256, np.int32))
    kernel = cuda.compile('extern "C" __global__ void fill(int* x) { x[threadIdx.x] = 7; }', "fill")
    adaptbench(kernel.bind(x, grid=1, block=256), check=lambda: x.to_numpy() == 7, bytes_written=x.nbytes)
"""
    done, run = recorded(session, tmp_path, source)
    assert done.returncode == 0, done.stdout
    assert run[0].record["gpu"]["uuid"] == run.context["gpus"][0]["uuid"]
    as_worker = "from adaptbench.pytest_plugin import fixture\nfixture.inherits_its_gpu = lambda config: True"
    done, run = recorded(session, tmp_path, source, conftest=as_worker)
    assert (done.returncode, len(run), len(run.skipped)) == (0, 0, 1), done.stdout


def test_a_failure_shows_the_tests_frames_and_none_of_the_engine(session):
    source = """
def broken():
    return 1 / 0

def test_raises(adaptbench):
    adaptbench(broken, device="cpu")

def test_wrong(adaptbench):
    adaptbench(list, device="cpu", check=lambda: False)

def test_asserts(adaptbench):
    adaptbench(list, device="cpu", check=lambda: pytest.fail("no good"))
"""
    printed = session(source, "--tb=short").stdout
    assert "3 failed" in printed and "in broken" in printed and "in test_wrong" in printed
    assert str(ROOT / "adaptbench") not in printed
