"""Bindings and drivers that do not match, and other architectures, in a measurement and in the doctor."""

import sys
from functools import partial
from importlib import metadata

import pytest

import adaptbench as ab
from adaptbench.backends.cuda import info
from adaptbench.backends.cuda.driver.api import driver_version
from adaptbench.doctor import software


def finding(name):
    return next(finding for finding in software.examine() if finding.name == name)


def assert_refused(cause, cure):
    with pytest.raises(ab.NoGpuError) as raised:
        ab.measure(lambda: None)
    assert cause in str(raised.value) and cure in str(raised.value)
    found = finding("driver")
    assert found.status == "fail" and cause in found.message and cure in found.advice


@pytest.mark.parametrize(
    ("bindings", "driver", "cause", "cure"),
    [
        (
            13000,
            12060,
            "cuda-bindings 13.0 cannot time on this driver, for CUDA 12.6",
            '"cuda-bindings>=12.8,<13"',
        ),
        (12060, 13000, "bindings are version 12.6", '"cuda-bindings>=12.8"'),
        (12090, 11080, "for CUDA 11.8, is too old", "525"),
    ],
)
def test_a_mismatch_names_its_cure(fake_gpu, bindings, driver, cause, cure):
    fake_gpu.CUDA_VERSION, fake_gpu.version = bindings, driver
    assert_refused(cause, cure)


def test_missing_bindings_name_their_cure(fake_gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    assert_refused("cuda-bindings cannot be imported", '"cuda-bindings>=12.8"')


@pytest.mark.parametrize(("bindings", "driver"), [(12080, (12, 0)), (12090, (13, 0)), (13030, (12, 8))])
def test_versions_that_work_together_pass(fake_gpu, bindings, driver):
    fake_gpu.CUDA_VERSION, fake_gpu.version = bindings, 1000 * driver[0] + 10 * driver[1]
    assert (driver_version(), finding("driver").status) == (driver, "pass")


@pytest.mark.parametrize(("major", "status"), [(12, "pass"), (13, "pass"), (14, "note")])
def test_a_cupti_that_is_too_new_is_named(fake_gpu, major, status):
    fake_gpu.cupti._name = f"libcupti.so.{major}"
    found = finding("CUPTI")
    assert found.status == status and ("CUDA 14 is newer" in found.message) == (major == 14)


@pytest.mark.parametrize(("arch", "status"), [("sm_90", "pass"), ("sm_120", "note")])
def test_another_architecture_is_noted_as_uncalibrated(fake_gpu, monkeypatch, arch, status):
    gpus = [gpu | {"arch": arch} for gpu in info.visible_gpus()]
    monkeypatch.setattr(info, "visible_gpus", lambda: gpus)
    found = finding("calibration")
    assert found.status == status and "H100" in found.message
    assert (f"uncalibrated on {arch}" in found.message) == (status == "note")


@pytest.mark.parametrize(
    ("name", "distribution", "version", "status"),
    [
        ("PyTorch", "torch", "2.5.1+cu124", "warn"),
        ("PyTorch", "torch", "2.6.0a0+df5bbc0", "pass"),
        ("PyTorch", "torch", "2.14.1", "pass"),
        ("PyTorch", "torch", "3.0.0.dev20270101", "note"),
        ("Triton", "triton", "3.1.0", "warn"),
        ("Triton", "pytorch_triton", "3.6.0+git1234", "pass"),
        ("Triton", "triton", "3.10.0", "note"),
    ],
)
def test_a_frameworks_version_is_held_to_those_supported(
    fake_gpu, tmp_path, monkeypatch, name, distribution, version, status
):
    folder = tmp_path / f"{distribution}-{version}.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(f"Name: {distribution}\nVersion: {version}\n")
    monkeypatch.setattr(metadata, "distributions", partial(metadata.distributions, path=[tmp_path]))

    (found,) = [finding for finding in software.examine() if finding.name in ("PyTorch", "Triton")]

    assert (found.name, found.status) == (name, status) and version in found.message
    assert (found.values["supported"] in found.message) == (status != "pass")
