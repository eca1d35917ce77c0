"""What a benchmark has started ends, even where the worker's parent gets SIGKILL."""

import signal

import pytest

from tests.support.running import is_alive, names, until

SOURCE = """
    {imports}

    @host(launches=4)
    def stalls(state):
        log(os.getppid(), subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
        {then}
        time.sleep(60)

    @host(launches=4)
    def follows(state):
        assert not os.path.exists("/proc/" + open("log").read().split()[1])
        state.run(nothing)
"""
FORKED_OR_NOT = pytest.mark.parametrize("imports", ["", "held = open(__file__)"])


@FORKED_OR_NOT
def test_they_end_before_the_next_benchmark(project, imports):
    project.write(SOURCE.format(imports=imports, then="os.kill(os.getppid(), signal.SIGKILL)"))
    project.run(".", expect=1)
    assert (names(project.record()), names(project.record(), "failures")) == (["follows"], ["stalls"])


@FORKED_OR_NOT
def test_they_end_if_the_supervisor_is_killed_too(project, imports):
    kill_both = "os.system(f'kill -KILL {supervisor()} {os.getppid()}')"
    project.write(SOURCE.format(imports=imports, then=kill_both))
    project.run(".", expect=-signal.SIGKILL)
    until(lambda: not is_alive(project.log()[0][1]), secs=30)
