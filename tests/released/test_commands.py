"""The exit codes that the released manual gives, on which CI scripts rely."""

import json
import os
import signal

import pytest

import adaptbench as ab
from tests.released.program import adaptbench, add_suite, read, unpack


def test_the_exit_codes_of_run(tmp_path):
    add_suite(tmp_path)
    one = ["run", "bench_frozen.py", "--filter", "sum, n: 10$", "--repeat", "1", "--in-process"]
    noisy = [*one, "--batch-window-size", "10000", "--noise-timeout-secs", "0.05"]
    adaptbench(tmp_path, *noisy, expect=0)
    adaptbench(tmp_path, *noisy, "--strict", expect=1)
    adaptbench(tmp_path, "run", "bench_frozen.py", "--filter", "fails", "--in-process", expect=1)
    adaptbench(tmp_path, *one, "--cache", "lukewarm", expect=2)
    adaptbench(tmp_path, *one, "--json-out", "bench_frozen.py/results.json", expect=2)


def test_an_interrupted_run_exits_130(tmp_path):
    (tmp_path / "bench_stop.py").write_text(
        "import os, time, adaptbench as ab\n"
        "@ab.benchmark(device='cpu')\n"
        f"def stop(state): os.kill(os.getpid(), {signal.SIGTERM.value}); time.sleep(60)\n"
    )
    adaptbench(tmp_path, "run", "bench_stop.py", "--in-process", expect=130)


@pytest.mark.filterwarnings("ignore:.*was edited")
def test_the_exit_codes_of_compare(tmp_path):
    base = unpack("repeat", tmp_path)
    slower = read(base)
    for entry in slower["specializations"]:
        times = entry["time_secs"]
        for key in ("median", "mean", "q1", "q3", "min", "max"):
            times[key] *= 1000
        times["ci95"] = [times["median"] * 0.99, times["median"] * 1.01]
    (tmp_path / "slower.json").write_text(json.dumps(slower))
    with pytest.warns(Warning):
        edited = ab.load(tmp_path / "slower.json")
    assert [warning.code for warning in edited.warnings] == ["edited"]
    adaptbench(tmp_path, "compare", base, base, expect=0)
    adaptbench(tmp_path, "compare", base, "slower.json", expect=1)
    adaptbench(tmp_path, "compare", base, unpack("cut_short", tmp_path), expect=3)
    adaptbench(tmp_path, "compare", base, unpack("gpu_h100", tmp_path), expect=2)
    adaptbench(tmp_path, "compare", base, os.devnull, expect=2)
