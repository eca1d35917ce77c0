"""The parts that need no cluster."""

import json
import random
import threading
from pathlib import Path

import pytest

from adaptbench.errors import UsageError
from adaptbench.experiment.cluster import bundle
from adaptbench.experiment.cluster.ledger import Ledger, Slot
from adaptbench.experiment.cluster.locks import locked
from adaptbench.experiment.cluster.messages import Hello
from adaptbench.experiment.cluster.roster import Roster
from adaptbench.experiment.events import Finished
from adaptbench.settings import Settings
from adaptbench.sources.request import Request
from adaptbench.suite.config import read_config
from adaptbench.workers.interrupts import Interrupted
from adaptbench.workers.jobs import Case, Skipped


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_lost_each_is_recorded_once_beside_its_rivals_and_only_killers_fail(seed):
    rng, indices = random.Random(seed), iter(range(1000))
    groups = [
        [Case(None, next(indices), "", {}, device, Settings()) for _ in range(rng.randint(1, 3))]
        for device in rng.choices(["gpu", "cpu"], k=20)
    ]
    everything = [case.index for group in groups for case in group]
    killers, ledger, recorded = set(rng.sample(everything, 3)), Ledger(groups), []
    slots = [Slot(node, f"host {node // 2}", uuid) for node in range(4) for uuid in ("a", "b", None)]
    queued = {slot: [] for slot in slots}
    for life in range(100_000):
        if not any(ledger.left.values()):
            break
        slot = rng.choice(slots)
        if not queued[slot]:
            queued[slot] = ledger.deal(slot, rng.randint(1, 4), 2)
        elif slot.latest is not queued[slot][0]:
            slot.latest = queued[slot][0]
        elif slot.latest.index in killers:
            for lost in (other for other in slots if other.host == slot.host):
                recorded += [(event.case.index, None) for event in ledger.take_back(lost, died=True)]
                queued[lost], lost.latest = [], None
        else:
            finished = ledger.finish(slot, Finished(queued[slot].pop(0), Skipped("")))
            recorded += [(event.case.index, (slot, life)) for event in finished]
        assert not any(
            a.node == b.node and a.device != b.device and a.groups and b.groups for a in slots for b in slots
        )

    assert sorted(index for index, _ in recorded) == everything
    assert {index for index, where in recorded if where is None} == killers
    assert all(len({dict(recorded)[case.index] for case in group} - {None}) <= 1 for group in groups)


def test_host_code_keeps_to_the_commonest_cpu_and_to_one_plan():
    def hello(host, cpu, plan="usual"):
        environment = {"cpu": cpu, "python": "3.12.1", "packages": {"numpy": f"2.{len(host)}"}}
        return Hello(host, environment, [], None, frozenset(["cpu"]), plan, b"")

    hellos = [hello("a", "Xeon"), hello("b", "EPYC"), hello("cc", "EPYC"), hello("d", "EPYC", "other")]
    roster = Roster(hellos, Settings(), None)
    assert [roster.serves(one, "cpu") for one in hellos] == [False, True, True, False]
    (xeon,), (), (numpy,), (other,) = (roster.remarks(one) for one in hellos)
    assert "The Xeon of a runs no host code" in xeon and "other specializations" in other
    assert numpy == "Note: numpy is 2.2 on cc and 2.1 on b."
    assert Roster(hellos, Settings(cluster_mixed=True), None).serves(hellos[0], "cpu")
    resumed = Roster(hellos, Settings(), {"gpus": [], "environment": {"cpu": "Grace"}})
    assert "Grace, which no worker has" in resumed.lack(hellos, ["cpu"])


def test_gpus_keep_to_the_commonest_model_unless_told_otherwise():
    def hello(host, *models):
        gpus = [
            {"uuid": f"{host}{n}", "name": name, "driver_version": "580"} for n, name in enumerate(models)
        ]
        environment = {"cpu": "EPYC", "python": "3.12.1", "packages": {}}
        return Hello(host, environment, gpus, None, frozenset(["gpu"]), "usual", b"")

    def used(earlier=None, **settings):
        roster = Roster(hellos, Settings(**settings), earlier)
        return roster.lack(hellos, ["gpu"]) or [
            gpu["uuid"] for one in hellos for _, gpu in roster.gpus_of(one)
        ]

    hellos = [hello("a", "A100"), hello("b", "H100", "H100")]
    assert used() == ["b0", "b1"] and used(cluster_mixed=True) == ["a0", "b0", "b1"]
    assert used(cluster_gpu="A1") == ["a0"] and used(devices="1") == ["b1"]
    assert "No worker's GPU fits --cluster-gpu B2" in used(cluster_gpu="B2")
    earlier = {"gpus": hellos[0].gpus, "environment": {"cpu": "EPYC"}}
    assert used(earlier) == ["a0"]
    assert "This run is on A100, and the workers have A100, H100" in used(earlier, cluster_gpu="H1")


def test_a_bundle_has_the_code_that_can_be_imported_and_nothing_else(tmp_path, monkeypatch):
    home = tmp_path / "home"
    sent = [
        "top.py",
        "lib/__init__.py",
        "lib/deep/ops.so",
        "suite/bench_a.py",
        "suite/inner/k.cuh",
        "input.npy",
    ]
    kept = ["suite/key.pem", "suite/.hidden/x.py", "suite/env/pyvenv.cfg", "suite/env/y.py", "other/z.py"]
    for name in [*sent, *kept, "../common/util.py"]:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(name)
    (home / "suite/common").symlink_to("../../common")
    (home / "suite/up").symlink_to("..")
    (home / "suite/dangling.py").symlink_to("nowhere")
    monkeypatch.chdir(home)
    request = Request([Path("suite/bench_a.py")], {}, {"cluster_files": ("input.npy",)}, {}, [])

    moved, folder = bundle.pack(request).unpack(tmp_path / "node", request)

    found = {str(file.relative_to(folder)) for file in (tmp_path / "node").rglob("*") if file.is_file()}
    assert found == {*sent, "suite/common/util.py", ".git"} and moved.paths == [folder / "suite/bench_a.py"]
    monkeypatch.setattr(bundle, "MOST_BYTES", 10)
    with pytest.raises(UsageError, match=r"past the limit.*the largest is"):
        bundle.pack(request)
    (home / "input.npy").unlink()
    with pytest.raises(UsageError, match=r"--cluster-files input.npy: no such"):
        bundle.pack(request)


def test_a_benchmark_in_a_package_takes_the_packages_beside_it(tmp_path, monkeypatch):
    names = {"repo/suite/__init__.py", "repo/suite/gemm/__init__.py", "repo/suite/gemm/bench_a.py"}
    names |= {"repo/lib/__init__.py", "repo/top.py"}
    for name in [*names, "repo/docs/conf.py", "elsewhere/notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path / "elsewhere")
    request = Request([Path("../repo/suite/gemm")], {}, {}, {}, [])
    _, folder = bundle.pack(request).unpack(tmp_path / "node", request)
    assert {str(file.relative_to(folder.parent)) for file in folder.parent.rglob("*.py")} == names


def test_a_wait_for_a_lock_can_be_stopped(tmp_path):
    stop = threading.Event()
    with locked(tmp_path / "lock", stop, pytest.fail), pytest.raises(Interrupted):
        locked(tmp_path / "lock", stop, stop.set).__enter__()
    with locked(tmp_path / "lock", stop, pytest.fail):
        assert (tmp_path / "lock").stat().st_mode & 0o004  # Other users' runs must open it.


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", '{"address": null}', '{"address": ""}', '{"address": "inproc://a/1/1"}']
)
def test_dask_is_never_given_what_is_no_address(tmp_path, text):
    connection = pytest.importorskip("adaptbench.experiment.cluster.connection", exc_type=ImportError)
    file = tmp_path / "scheduler.json"
    file.write_text(text)
    for target in (
        str(file),
        str(tmp_path),
        str(tmp_path / "missing.json"),
        "tcp://:8786",
        "127.0.0.1:65537",
        ":8786",
    ):
        with pytest.raises(UsageError, match="tcp://node1:8786"):
            connection.address_of(target, 0)
    file.write_text(json.dumps({"address": "tls://[::1]:8786"}))
    assert connection.address_of(str(file), 0) == "tls://[::1]:8786"


@pytest.mark.parametrize("target", ["run/scheduler.json", "tcp://127.0.0.1:1", "127.0.0.1:1"])
def test_the_configs_paths_are_from_its_own_folder(tmp_path, target):
    (tmp_path / "pyproject.toml").write_text(
        f'[tool.adaptbench]\ncluster = "{target}"\ncluster_files = ["data"]'
    )
    assert read_config(tmp_path / "below").settings == {
        "cluster": target if ":" in target else str(tmp_path / target),
        "cluster_files": (str(tmp_path / "data"),),
    }
