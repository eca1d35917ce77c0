"""Clusters that cannot serve. Nothing is written, and the message names the cause."""

import shutil
import socket
import subprocess

import pytest

from benchmarks.loopback_cluster import HOST, DaskCluster
from tests.support import warm
from tests.support.running import ROOT, names

_QUICK = "@host\ndef quick(state): state.run(nothing)"
# Only where no scheduler will answer: a loaded machine may need the usual time to reach one that does.
_IMPATIENT = "import adaptbench.experiment.cluster.connection as it; it._LEAST_CONNECT_SECS = 0.5"
_WITHOUT = """
class Hide:
    def find_spec(name, path, target):
        if name == "adaptbench":
            raise ModuleNotFoundError("No module named 'adaptbench'", name=name)
sys.meta_path.insert(0, Hide)
"""


def refusal(project, *words):
    said = project.run(".", "--cluster-wait-secs", "0", *words, expect=2).stderr
    assert "Traceback" not in said and "results.json" not in project.files()
    return said


@pytest.mark.parametrize(("listens", "cause"), [(False, "nothing listens there"), (True, "does not answer")])
def test_an_address_with_no_scheduler(project, listens, cause):
    project.write(_QUICK)
    project.env["BEFORE_DASK"] = _IMPATIENT
    with socket.socket() as port:
        port.bind((HOST, 0))
        if listens:
            port.listen()
        assert cause in refusal(project, "--cluster", f"{HOST}:{port.getsockname()[1]}")


def test_no_dask_and_flags_that_cannot_go_with_a_cluster(project):
    project.write(_QUICK)
    for flag in (["--in-process"], ["--profile"], ["--lock-clocks", "max"]):
        assert "cannot go with --cluster" in refusal(project, "--cluster", "scheduler.json", *flag)
    assert "--cluster-wait-secs needs --cluster" in refusal(project)
    project.env["BEFORE_DASK"] = "sys.modules['distributed'] = None"
    assert "with its extra cluster" in refusal(project, "--cluster", "scheduler.json")


def test_no_workers_and_then_none_that_can_import_or_has_a_gpu(project, cluster):
    project.write("import no_such_module")
    assert f"The cluster at {cluster.address} has no workers" in refusal(project)
    cluster.add_workers({"CUDA_VISIBLE_DEVICES": ""})
    (ready,) = cluster.folder.glob("worker-*.ready")
    assert "does not answer as one" in refusal(project, "--cluster", ready.read_text())
    said = project.run(".", expect=2).stderr
    assert "No module named 'no_such_module'" in said and str(cluster.folder) not in said
    project.write("@ab.benchmark\ndef kernel(state): pass")
    assert "No worker has a GPU" in refusal(project)
    project.run(".", "--dry")
    assert names(project.record(), "skipped") == ["kernel"]


def test_a_worker_with_no_adaptbench_or_another_is_named_and_left_out(project, cluster, tmp_path):
    project.write(_QUICK)
    other = tmp_path / "other" / "adaptbench"
    shutil.copytree(ROOT / "adaptbench", other, ignore=shutil.ignore_patterns("__pycache__"))
    with open(other / "units.py", "a") as file:
        file.write("# an edit\n")
    cluster.popen = subprocess.Popen  # They must import for themselves.
    cluster.add_workers(
        {"BEFORE_DASK": _WITHOUT}, {"PYTHONPATH": f"{other.parent}:{project.env['PYTHONPATH']}"}
    )
    said = refusal(project)
    assert "It has no adaptbench" in said and "Install the same on both" in said

    cluster.popen = warm.Popen
    cluster.add_workers({})
    said = project.run(".", "--repeat", "1").stderr
    assert said.count("Leaving out the worker") == 2 and names(project.record()) == ["quick"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_dasks_tls_settings_are_honoured(project, tmp_path):
    def settings_with_certificate(name):
        key, certificate = tmp_path / f"{name}.key", tmp_path / f"{name}.pem"
        request = ["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}"]
        request += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
        subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
        files = {"CA_FILE": certificate}
        for role in ("SCHEDULER", "WORKER", "CLIENT"):
            files |= {f"{role}__KEY": key, f"{role}__CERT": certificate}
        named = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(file) for name, file in files.items()}
        return project.env | named | {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}

    project.write(_QUICK)
    plain, trusted, stranger = project.env, *map(settings_with_certificate, ("trusted", "stranger"))
    with DaskCluster(tmp_path / "cluster", trusted, "tls", warm.Popen) as cluster:
        cluster.add_workers({})
        assert cluster.address.startswith("tls://")
        for project.env in (plain, stranger):
            assert "distributed.comm.tls" in refusal(project, "--cluster", cluster.address)
        project.env = trusted
        project.run(".", "--repeat", "1", "--cluster", cluster.file)
    assert names(project.record()) == ["quick"]
