"""Which copy of a library is loaded. Each case has a process and made-up wheels of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.running import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

COPIES = {
    "wheel 13": "site/nvidia/cu13/lib/libcupti.so.13",
    "wheel 12": "site/nvidia/cuda_cupti/lib/libcupti.so.12",
    "framework": "framework/libcupti.so.12",
    "conda": "conda/lib/libcupti.so.13",
}
SCRIPT = """
import ctypes, site, sys
site.getsitepackages, site.ENABLE_USER_SITE = lambda: ["site"], False
from adaptbench.backends.cuda.driver import libraries
import cuda.pathfinder
sys.path[:] = ["site", *(entry for entry in sys.path if "-packages" not in entry)]
libraries.driver_version = lambda: ({driver}, 0)
if {preloaded}:
    ctypes.CDLL("framework/libcupti.so.12")
found = libraries.load_toolkit("cupti")
print(ctypes.c_char_p.in_dll(found, "origin").value.decode() if hasattr(found, "origin") else "none")
"""


@pytest.mark.parametrize(
    ("driver", "present", "loaded"),
    [
        (13, ["wheel 13", "wheel 12", "framework"], "framework"),
        (13, ["wheel 13", "wheel 12", "conda"], "wheel 13"),
        (12, ["wheel 13", "wheel 12"], "wheel 12"),
        (12, ["wheel 13"], "none"),
        (13, ["conda"], "conda"),
    ],
)
def test_the_copy_in_the_process_comes_first_and_then_one_that_suits_the_driver(
    tmp_path, driver, present, loaded
):
    for name in present:
        file = tmp_path / COPIES[name]
        file.parent.mkdir(parents=True)
        command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{file.name}", "-xc", "-", "-o", file]
        subprocess.run(command, input=f'const char* origin = "{name}";', text=True, check=True)
    env = os.environ | {"PYTHONPATH": str(ROOT), "CONDA_PREFIX": str(tmp_path / "conda")}
    script = SCRIPT.format(driver=driver, preloaded="framework" in present)

    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True).strip()
        == loaded
    )
