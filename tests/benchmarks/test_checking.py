"""The corpus of `benchmarks.checking`: all the wrong kernels, and the honest ones in one dtype."""

import pytest

pytest.importorskip("torch")

from benchmarks.checking.honest import HONEST
from benchmarks.checking.kernel import FORMS, judged
from benchmarks.checking.wrong import WRONG

DEVICES = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("device", DEVICES)
def test_no_wrong_kernel_is_checked_and_each_gets_its_cause(device):
    rows = [
        judged(name, WRONG[name], form, device) for name in WRONG if "of ten" not in name for form in FORMS
    ]

    assert [row for row in rows if row and (row["status"] == "checked" or not row["has_cause"])] == []


@pytest.mark.parametrize("device", DEVICES)
def test_every_honest_kernel_is_checked(device):
    rows = [
        judged(name, build, FORMS[0], device) for name, build in HONEST.items() if name.endswith("float32")
    ]

    assert [row for row in rows if row["status"] != "checked"] == []
