"""Later releases may add to the interface, and never remove from it or reorder it."""

import json
import os
import re
import signal

import pytest

import adaptbench as ab
from tests.released import interface
from tests.released.program import DATA, PACKAGE, adaptbench, add_suite, python, read, unpack

RELEASED = read(DATA / "interface.json")


def assert_same_defaults(was, now):
    """How many rounds a plain run measures is the program's to choose, so that default may change."""
    pinned = {name: value for name, value in was.items() if name.lstrip("-") != "repeat"}
    assert was.keys() - now.keys() == set()
    assert {name: now[name] for name in pinned} == pinned


def assert_accepts_the_same_calls(was, now, name):
    def positional(parameters):
        return [p for p in parameters if p["kind"].startswith("POSITIONAL")]

    assert positional(now)[: len(positional(was))] == positional(was), name
    assert [p for p in was if p not in now] == [], name
    added = [p for p in now if p not in was and not p["kind"].startswith("VAR")]
    assert [p for p in added if p["default"] is None] == [], f"{name} has a new required parameter"


def test_names_signatures_and_base_classes():
    today = interface.names()
    assert RELEASED["names"].keys() - today.keys() == set()
    for name, was in RELEASED["names"].items():
        assert set(was.get("bases", ())) <= set(today[name].get("bases", ())), name
        if "parameters" in was:
            assert_accepts_the_same_calls(was["parameters"], today[name]["parameters"], name)
        elif "bases" not in was:
            assert "parameters" not in today[name], f"{name} has become a method"
    assert re.match(r"\d+\.\d+", ab.__version__)


@pytest.mark.parametrize("first", ["", "ab.compare, ab.measure, ab.load"], ids=["unused", "used"])
def test_no_submodule_hides_a_public_name(first, tmp_path):
    script = f"""
import importlib, inspect, pkgutil
import adaptbench as ab
{first}
for module in pkgutil.walk_packages(ab.__path__, "adaptbench."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
from adaptbench import compare, measure
assert inspect.isfunction(compare) and inspect.isfunction(measure)
for module in (ab, ab.cuda):
    for name in module.__all__:
        value = getattr(module, name)
        assert inspect.isfunction(value) or inspect.isclass(value), name
"""
    python(tmp_path, "-c", script)


@pytest.mark.parametrize("command", interface.COMMANDS)
def test_flags_and_their_defaults(command, tmp_path):
    today = interface.flags(tmp_path, command)
    was = RELEASED["flags"][command]
    assert was.keys() - today.keys() == set()
    assert_same_defaults({flag: default for flag, default in was.items() if default}, today)


def test_every_settings_default_in_every_preset(tmp_path):
    today = interface.presets(tmp_path)
    for preset, was in RELEASED["presets"].items():
        assert_same_defaults(was, today[preset])


def test_the_attributes_of_state_settings(tmp_path):
    assert_same_defaults(RELEASED["state_settings"], interface.state_settings(tmp_path))


def test_the_pytest_fixture_and_its_flag(tmp_path):
    assert_accepts_the_same_calls(RELEASED["fixture"], interface.fixture(tmp_path), "the fixture")


def test_columns_and_keys_keep_their_order(tmp_path):
    today = interface.outputs(tmp_path)
    for output, was in RELEASED["outputs"].items():
        assert [name for name in today[output] if name in was] == was
    assert today["csv"][:7] == RELEASED["outputs"]["csv"][:7]  # Primbench's, which are read by position


def test_warning_codes_are_still_documented_and_known():
    assert set(RELEASED["warning_codes"]) <= set(interface.warning_codes(PACKAGE.parent))
    source = "".join(file.read_text("utf-8") for file in PACKAGE.rglob("*.py"))
    assert [code for code in RELEASED["warning_codes"] if f'"{code}"' not in source] == []


def test_a_warning_answers_by_attribute_and_by_key():
    result = ab.measure(
        lambda: sum(range(50)), device="cpu", batch_window_size=10_000, noise_timeout_secs=0.05
    )
    [warning] = [warning for warning in result.warnings if warning.code == "noise_timeout"]
    assert {"code": warning["code"], "message": warning["message"]} in result.record["warnings"]
    assert str(warning) == f"noise_timeout: {warning.message}"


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
    adaptbench(tmp_path, "compare", base, unpack("cut_short", tmp_path), expect=2)
    adaptbench(tmp_path, "compare", base, os.devnull, expect=2)
