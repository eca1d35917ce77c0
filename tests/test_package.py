"""The package as users get it."""

import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

import adaptbench as ab
from tests.support.running import ROOT


@pytest.mark.parametrize("code", ["import adaptbench", "import adaptbench.cuda", "import adaptbench.cli.app"])
def test_importing_loads_no_cuda_and_no_numpy(code):
    listed = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )

    assert not {"cuda.bindings", "pynvml", "numpy"} & set(listed.split())


def test_every_public_name_resolves():
    for module in (ab, ab.cuda):
        assert all(getattr(module, name).__doc__ for name in module.__all__)


def test_no_submodule_hides_a_public_name():
    script = """
import importlib, inspect, pkgutil
import adaptbench as ab
ab.measure  # One name is used before the submodules are imported, and the others after.
for module in pkgutil.walk_packages(ab.__path__, "adaptbench."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
for module in (ab, ab.cuda):
    values = {name: getattr(module, name) for name in module.__all__}
    print(*(name for name, it in values.items() if not (inspect.isfunction(it) or inspect.isclass(it))))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_the_wheel_runs_outside_the_checkout_with_its_kernels(tmp_path):
    builders = pytest.importorskip("hatchling.builders.wheel")
    (wheel,) = builders.WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    code = """
import sys
from adaptbench.cli import main
from adaptbench.backends.cuda.compile import nvrtc
from adaptbench.backends.cuda.compile.parameters import KERNELS
nvrtc.build((KERNELS / "gate.cu").read_text(), "adaptbench_gate", 90, file=KERNELS / "gate.cu")
print(KERNELS)
sys.argv[1:] = ["run", "--size", "4KiB", "--launches", "3"]
main()
"""

    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[0] == str(site / "adaptbench" / "kernels")
    assert (site / "adaptbench" / "kernels" / "include" / "adaptbench.hpp").is_file()
    assert len(ab.load(tmp_path / "results.json")) == 3


@pytest.mark.parametrize(
    ("extra", "pinned"), [("", "12.9.4"), ("", "13.0.3"), ("cu12", "12.9.4"), ("cu13", "13.0.3")]
)
def test_the_bindings_that_pytorch_pins_are_left_alone(extra, pinned):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    required = [*map(Requirement, project["dependencies"] + project["optional-dependencies"].get(extra, []))]

    assert "cuda-python" not in {one.name for one in required}  # it would bring bindings of its own choice
    assert {pinned in one.specifier for one in required if one.name == "cuda-bindings"} == {True}
