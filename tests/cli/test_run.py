"""`adaptbench run`, end to end on host benchmarks."""

import csv
import json
import os
import stat
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

import adaptbench as ab
from adaptbench.cli.app import app
from tests.support.records import validate, write
from tests.support.running import Project, names

SWEEP = """
    @host(axes={"n": [1, 2]}, options={"alpha": 1.0, "fast": False})
    def sweep(state, n):
        log(n, state.options["alpha"], state.options["fast"], state.seed)
        state.set_items(n)
        state.run(nothing)
"""
ON_GPU = """
    @ab.benchmark
    def kernel(state):
        log("ran")
"""
NOISY = """
    import atexit
    print("at import")
    atexit.register(print, "at exit")

    @host
    def noisy(state):
        print("from Python")
        ctypes.CDLL(None).printf(b"from C\\n")
        os.write(1, b"not UTF-8: \\xff\\n" if "--in-process" not in sys.argv else b"raw\\n")
        os.system("echo from a child")
        state.run(nothing)
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.env |= {"CUDA_VISIBLE_DEVICES": ""}
    return project


def test_a_run_writes_the_record_the_csv_and_the_table(project):
    project.write(
        SWEEP
        + """
    @host(seed=9)
    def late_import(state):
        sys.modules["triton"] = type(sys)("triton")
        sys.modules["triton"].__version__ = "9.9"
        state.run(nothing)

    @host
    def unsupported(state):
        state.skip("not here")
    """
    )
    project.env |= {"OMP_NUM_THREADS": "1", "CUDA_API_TOKEN": "hunter2"}
    words = ["--alpha", "-3", "--fast", "bench_it.py", "--csv-out", "r.csv", "--spaces-per-indent", "3"]
    done = project.run(*words)

    record = project.record()
    validate(record)
    assert names(record) == ["sweep, n: 1", "sweep, n: 2", "late_import"]
    assert record["skipped"][0]["reason"] == "not here"
    assert record["summary"]["complete"] is True
    assert record["specializations"][2]["settings"]["seed"] == 9
    context = record["context"]
    assert context["custom_settings"] == {"alpha": -3.0, "fast": True}
    assert context["general"]["specialization_count"] == 4
    assert context["adaptbench"]["command"] == ["adaptbench", "run", *words]
    assert context["environment"]["packages"]["triton"] == "9.9"
    assert context["environment"]["variables"]["OMP_NUM_THREADS"] == "1"
    text = (project.folder / "results.json").read_text()
    assert text.startswith('{\n   "context": {\n      "') and "hunter2" not in text
    assert ab.load(project.folder / "results.json").warnings == []
    assert list(dict.fromkeys(map(" ".join, project.log()))) == ["1 -3.0 True 42", "2 -3.0 True 42"]
    assert [
        row["name"] for row in csv.DictReader((project.folder / "r.csv").read_text().splitlines())
    ] == names(record)
    assert "late_import" in done.stdout and "[1/4]" in done.stderr and "[1/4]" not in done.stdout
    assert project.files() == ["bench_it.py", "log", "r.csv", "results.json"]


def test_the_config_names_the_paths_and_flags_beat_it(project):
    project.write(SWEEP, "marks/bench_it.py")
    (project.folder / "pyproject.toml").write_text(
        '[tool.adaptbench]\npaths = ["marks"]\nseed = 5\nhot = true\nsync = true\njson_out = "out.json"\n'
    )
    project.run("--no-hot", "--no-correction", "--shard", "2/2")
    record = project.record("out.json")
    settings = record["context"]["settings"]
    assert [settings[name] for name in ("seed", "hot", "sync", "correction")] == [5, False, True, False]
    assert [entry["index"] for entry in record["specializations"]] == [1]
    assert record["context"]["general"]["specialization_count"] == 1


def test_with_no_gpu_the_built_in_suite_is_the_hosts(project):
    done = project.run("--size", "64KiB", "--noise-tolerance-percent", "50")
    assert "GPU" in done.stderr.splitlines()[0] and "host suite" in done.stderr.splitlines()[0]
    assert {(entry["device"], entry["checked"]) for entry in project.record()["specializations"]} == {
        ("cpu", True)
    }


def test_a_dry_run_needs_no_gpu_and_runs_nothing(project):
    project.write(ON_GPU)
    project.run(".", "--dry", "--csv-out", "r.csv", "--lock-clocks", "max", "--devices", "all")
    validate(project.record())
    assert names(project.record(), "skipped") == ["kernel"]
    assert project.files() == ["bench_it.py", "r.csv", "results.json"]


@pytest.mark.parametrize(
    ("source", "words", "message"),
    [
        (ON_GPU, ["."], "kernel needs a GPU"),
        (SWEEP, [".", "--filter", "nope", "--in-process"], "matches no specialization"),
        (
            SWEEP,
            [".", "--in-process", "--noise-tolerence-percent", "2"],
            "Did you mean --noise-tolerance-percent?",
        ),
        (SWEEP, [".", "--lock-clocks", "max"], "--lock-clocks needs a GPU"),
        (SWEEP, ["missing.py"], "missing.py"),
        ("import no_such_module", ["."], "import no_such_module"),
        ("ctypes.string_at(0)", ["."], "ctypes.string_at(0)"),
    ],
)
def test_bad_input_leaves_the_earlier_results(project, source, words, message):
    project.write(source)
    earlier = write(project.folder / "results.json").read_bytes()
    assert message in project.run(*words, expect=2).stderr
    assert (project.folder / "results.json").read_bytes() == earlier
    assert project.files() == ["bench_it.py", "results.json"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--min-secs", "-1"], "--min-secs must be a number of at least 0, not '-1'"),
        (["--noise-timeout-secs=nan"], "must be a number above 0"),
        (["--filter", "("], "valid regular expression"),
        (["--min-gpu-temp", "70", "--max-gpu-temp", "60"], "upside down"),
        (["--json-out", "no/r.json"], "does not exist"),
        (["--csv-out", "."], "is a folder"),
        (["--csv-out", "./results.json"], "cannot both go"),
        (["--json-out", "-", "--csv-out", "-"], "cannot both go"),
        (["--json-out", "bench_it.py"], "would overwrite source code"),
        (["--json-out", "-", "--resume"], "--resume needs a file"),
    ],
)
def test_bad_flags_are_refused_before_any_import(project, monkeypatch, words, message):
    project.write("log('imported')")
    monkeypatch.chdir(project.folder)
    result = CliRunner().invoke(app, ["run", ".", *words])
    assert result.exit_code == 2
    assert message in result.output and result.output.count("\n") == 1
    assert project.files() == ["bench_it.py"]


@pytest.mark.parametrize("words", [["-"], ["/dev/stdout", "--in-process"]])
def test_prints_cannot_corrupt_json_on_standard_output(project, words):
    project.write(NOISY)
    done = project.run(".", "--json-out", *words)
    assert names(json.loads(done.stdout)) == ["noisy"]
    for text in ("at import", "from Python", "from C", "from a child", "at exit"):
        assert text in done.stderr
    assert project.files() == ["bench_it.py"]


def test_a_pipe_gets_one_document_and_stays_a_pipe(project):
    project.write(SWEEP)
    os.mkfifo(pipe := project.folder / "pipe")
    with subprocess.Popen(["cat", pipe], stdout=subprocess.PIPE) as reader:
        try:
            project.run(".", "--in-process", "--json-out", pipe, "--spaces-per-indent", "0")
            text = reader.communicate(timeout=60)[0]
        finally:
            reader.kill()
    assert len(json.loads(text)["specializations"]) == 2 and text.count(b"\n") == 1
    assert stat.S_ISFIFO(pipe.stat().st_mode)


def test_strict_turns_a_warning_into_exit_1(project):
    project.write("""
        @ab.benchmark(device="cpu", noise_tolerance_percent=1e-9, noise_timeout_secs=0.02)
        def restless(state):
            state.run(nothing)
    """)
    project.run(".", "--in-process")
    assert "--strict" in project.run(".", "--in-process", "--strict", expect=1).stderr
    assert project.record()["summary"]["noise_timeouts"] == 1


def test_profile_launches_in_this_process_and_touches_no_file(project):
    project.write("""
        @host
        def seen(state):
            state.run(lambda: log(os.getpid() == os.getsid(0)))

        @host
        def broken(state):
            raise ValueError("no")
    """)
    Path(project.folder, "results.json").write_text("earlier")
    done = project.run(".", "--profile", "--csv-out", "r.csv", expect=1)
    assert {is_supervisor for (is_supervisor,) in project.log()} == {"True"}
    assert "Launched seen" in done.stderr and "ValueError: no" in done.stderr and done.stdout == ""
    assert Path(project.folder, "results.json").read_text() == "earlier"
    assert project.files() == ["bench_it.py", "log", "results.json"]
