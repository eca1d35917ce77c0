"""The released README's and manual's Python still runs, word for word but for the upgrade steps."""

import importlib.util
import re
from collections import Counter

import pytest

import adaptbench as ab
from tests.released.program import DATA, adaptbench, pytest_in, python, unpack

EXAMPLES = {file.stem: file.read_text("utf-8") for file in sorted(DATA.glob("examples/*.txt"))}
# The steps of CHANGELOG.md that an example needs.
EXAMPLES["gpu_pytorch_3"] = EXAMPLES["gpu_pytorch_3"].replace(
    "check=lambda: model.bias.grad == 512", "reference=lambda: x @ model.weight.T + model.bias"
)
BENCHMARKS = [name for name, source in EXAMPLES.items() if "@ab.benchmark" in source]
TESTS = [name for name, source in EXAMPLES.items() if "def test_" in source]
SCRIPTS = [name for name in EXAMPLES if name not in BENCHMARKS + TESTS]
ON_GPU = [pytest.mark.gpu, pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        "[tool.adaptbench]\nnoise_timeout_secs = 0.2\nmin_gpu_ms_per_batch = 1\n"
    )
    return tmp_path


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=ON_GPU if name.startswith("gpu") else []) for name in SCRIPTS]
)
def test_a_script(name, folder):
    unpack("host", folder).rename(folder / "results.json")
    (folder / "example.py").write_text(EXAMPLES[name], "utf-8")  # Triton reads a kernel from its file.
    python(folder, "example.py", expect=0)


@pytest.mark.parametrize("name", TESTS)
def test_a_pytest_file(name, folder):
    (folder / "test_copy.py").write_text(EXAMPLES[name], "utf-8")
    pytest_in(folder, "--adaptbench-json", "results.json")
    assert [result.meta["n"] for result in ab.load(folder / "results.json")] == [1_000, 100_000]


def add_benchmarks(folder, device):
    """One run serves them all, so a second of one name gets another."""
    seen = set()
    for name in (name for name in reversed(BENCHMARKS) if name.startswith(device)):
        function = re.search(r"def (\w+)\(state", EXAMPLES[name])[1]
        source = EXAMPLES[name].replace(f"def {function}(", f"def {name if function in seen else function}(")
        (folder / f"bench_{name}.py").write_text(source, "utf-8")
        seen.add(function)


def test_the_host_benchmarks(folder):
    add_benchmarks(folder, "host")
    adaptbench(folder, "run", ".", "--alpha", "3", "--in-place", "--repeat", "1")
    run = ab.load(folder / "results.json")
    counts = {"scale": 1, "sort": 1, "total": 4, "squares": 4, "host_tuning_2": 6}
    assert Counter(result.meta["algo"] for result in run) == counts
    assert run.speedup("total, impl: numpy, n: 10000") > 0
    assert run.context["custom_settings"] == {"alpha": 3.0, "in_place": True}


@pytest.mark.gpu
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_the_gpu_benchmarks(folder):
    add_benchmarks(folder, "gpu")
    adaptbench(folder, "run", ".")
    run = ab.load(folder / "results.json")
    assert [(result.device, result.seconds > 0) for result in run] == [("gpu", True)] * 16
