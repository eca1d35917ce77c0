"""What the supervisor leaves to its worker, so that a run pays for it once."""

import re

import pytest

SLOW = r"backends\.cuda\.driver\b|cuda\.bindings|pynvml|\bnumpy\b"


@pytest.mark.parametrize("paths", [[], ["."]], ids=["built-in", "own"])
def test_the_supervisor_loads_nothing_slow(fake_gpus, paths):
    fake_gpus.write("@ab.benchmark\ndef kernel(state): pass")
    (fake_gpus.folder / "watched.py").write_text(
        "import atexit, sys\n"
        "from adaptbench.cli import main\n"
        "atexit.register(lambda: print('LOADED', *sys.modules))\n"
        "main()\n"
    )
    fake_gpus.program = "watched"
    printed = fake_gpus.run(*paths, "--size", "64KiB", "--launches", "2").stdout
    assert fake_gpus.record()["specializations"]
    assert re.findall(SLOW, printed.split("LOADED")[1]) == []


def test_a_driver_that_crashes_gets_a_message_and_touches_no_file(project):
    project.write("""
        from adaptbench.backends.cuda import info

        info.visible_gpus = os.abort

        @ab.benchmark
        def kernel(state): pass
    """)
    assert "Cannot ask the driver for its GPUs" in project.run(".", expect=2).stderr
    assert project.files() == ["bench_it.py"]
