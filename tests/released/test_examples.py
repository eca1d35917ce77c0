"""The released README's and manual's Python still runs, word for word."""

import importlib.util

import pytest

import adaptbench as ab
from tests.released.program import DATA, adaptbench, pytest_in, python, unpack

EXAMPLES = {file.stem: file.read_text("utf-8") for file in sorted(DATA.glob("examples/*.txt"))}
HOST = {name: source for name, source in EXAMPLES.items() if name.startswith("host")}
BENCHMARKS = [name for name, source in HOST.items() if "@ab.benchmark" in source]
TESTS = [name for name, source in HOST.items() if "def test_" in source]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.adaptbench]\nnoise_timeout_secs = 0.2\n")
    return tmp_path


@pytest.mark.parametrize("name", [name for name in HOST if name not in BENCHMARKS + TESTS])
def test_a_script(name, folder):
    unpack("host", folder).rename(folder / "results.json")
    python(folder, "-c", HOST[name])


@pytest.mark.parametrize("name", TESTS)
def test_a_pytest_file(name, folder):
    (folder / "test_copy.py").write_text(HOST[name], "utf-8")
    pytest_in(folder, "--adaptbench-json", "results.json")
    assert [result.meta["n"] for result in ab.load(folder / "results.json")] == [1_000, 100_000]


def test_the_host_benchmarks(folder):
    for name in BENCHMARKS:
        (folder / f"bench_{name}.py").write_text(HOST[name], "utf-8")
    adaptbench(folder, "run", ".", "--alpha", "3", "--in-place")
    run = ab.load(folder / "results.json")
    assert sorted(result.meta["algo"] for result in run) == ["scale", "sort", *["total"] * 4]
    assert run.speedup("total, impl: numpy, n: 10000") > 0
    assert run.context["custom_settings"] == {"alpha": 3.0, "in_place": True}


@pytest.mark.gpu
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_the_gpu_benchmarks(folder):
    for name in EXAMPLES.keys() - HOST.keys():
        # Two of them are called copy, and one run serves them all.
        source = EXAMPLES[name].replace("def copy(", f"def {name}(")
        (folder / f"bench_{name}.py").write_text(source, "utf-8")
    adaptbench(folder, "run", ".")
    run = ab.load(folder / "results.json")
    assert [(result.device, result.seconds > 0) for result in run] == [("gpu", True)] * 11
