"""Each benchmark file is imported in a process of its own."""

import pytest

from adaptbench.sources.preload import frameworks_imported_first
from tests.support.running import names

UNTIDY = """
    import helper, threading

    def spin():
        while True:
            time.sleep(0.001)

    helper.SWITCH = os.environ["UNTIDY"] = "on"
    numpy.set_printoptions(precision=2)
    {thread}
    log("untidy", os.getpid())

    @host
    def untidy(state):
        assert helper.SWITCH == os.environ["UNTIDY"] == "on"
        state.run(nothing)
"""
TIDY = """
    import helper, threading
    from tests.support.running import is_alive

    @host
    def tidy(state):
        changed = helper.SWITCH, os.environ.get("UNTIDY"), numpy.get_printoptions()["precision"]
        running = any(is_alive(line.split()[1]) for line in open("log"))
        log("tidy", *changed, threading.active_count(), running)
        state.run(nothing)
"""


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("thread", ["", "threading.Thread(target=spin, daemon=True).start()"])
def test_a_benchmark_does_not_inherit_what_another_file_set_on_import(project, order, thread):
    (project.folder / "helper.py").write_text("SWITCH = 'off'")
    project.write(UNTIDY.format(thread=thread), "bench_untidy.py", preloaded=True)
    project.write(TIDY, "bench_tidy.py", preloaded=True)
    project.run(*["bench_untidy.py", "bench_tidy.py"][::order])
    ((*seen, is_running),) = [line[1:] for line in project.log() if line[0] == "tidy"]
    assert seen == ["off", "None", "8", "1"]
    assert not thread or is_running == "False"  # nor does the thread take a core in another process
    assert names(project.record()) == ["untidy", "tidy"][::order]


def test_a_file_can_set_numpys_variables_though_another_gets_it_from_the_fork_server(project):
    (project.folder / "bench_early.py").write_text(
        "import os, sys\n"
        "import numpy\n"
        "from shared import host, log, nothing\n"
        "log('early', 'numpy' in open(f'/proc/{os.getppid()}/maps').read())\n"
        "host(name='early')(lambda state: state.run(nothing))\n"
    )
    project.write("", "shared.py")
    project.write(
        """
        os.environ["OMP_NUM_THREADS"] = "1"
        log("late", "numpy" in sys.modules)
        import numpy

        @host
        def late(state):
            numpy.ones((300, 300)) @ numpy.ones((300, 300))
            log("threads", len(os.listdir("/proc/self/task")))
            state.run(nothing)
        """,
        "bench_late.py",
    )
    del project.env["OPENBLAS_NUM_THREADS"]
    project.run(".")
    assert project.log() == [["early", "True"], ["late", "False"], ["threads", "1"]]


@pytest.mark.parametrize(
    ("source", "preloaded"),
    [
        (
            '"""Words."""\nimport os\nimport torch.nn, adaptbench\nfrom triton import jit',
            "numpy torch triton",
        ),
        ("import os\nos.environ['OMP_NUM_THREADS'] = '1'\nimport numpy", ""),
        ("import numpy\nx = 1\nimport torch", "numpy"),
        ("import unknown\nimport torch", ""),
        ("import helper\nimport torch", "jax numpy"),
        ("import torch\ndef broken(:", ""),
    ],
)
def test_only_frameworks_that_come_before_the_users_code_are_preloaded(tmp_path, source, preloaded):
    (tmp_path / "helper.py").write_text("import jax\nx = 1\nimport cupy")
    (tmp_path / "bench_it.py").write_text(source)
    assert sorted(frameworks_imported_first(tmp_path / "bench_it.py")) == preloaded.split()


def test_a_benchmark_that_two_files_import_runs_once(project):
    project.write("@host\ndef lent(state): log('lent'), state.run(nothing)", "shared.py")
    for name in "ab":
        source = f"from shared import lent\n@host\ndef {name}(state): state.run(nothing)"
        project.write(source, f"bench_{name}.py", preloaded=True)
    project.run(".")
    assert names(project.record()) == ["a", "lent", "b"] and project.log() == [["lent"]]
