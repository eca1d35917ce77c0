import hashlib
import subprocess

from adaptbench.record.context import build_context
from adaptbench.settings import Settings
from tests.support import records


def context_in(folder, gpus=()):
    return build_context(
        Settings(), custom_settings={}, gpus=gpus, algorithms=["b", "a", "b"], count=3, folder=folder
    )


def test_primbenchs_keys_describe_the_first_gpu_or_are_null(tmp_path):
    on_gpu, on_host = context_in(tmp_path, [records.GPU]), context_in(tmp_path)
    for context in (on_gpu, on_host):
        records.validate(records.document() | {"context": context})
    assert on_gpu["general"]["gpu"]["arch"] == "sm_90" and on_gpu["general"]["temperature_type"] == "gpu"
    assert on_host["general"]["gpu"]["arch"] is None and on_host["general"]["backend"]["name"] == "host"
    assert on_host["general"]["algorithm"] == "a+b"
    assert on_host["adaptbench"]["run_id"] != on_gpu["adaptbench"]["run_id"]


def test_the_repository_and_its_lock_file(tmp_path):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *words], cwd=tmp_path, text=True).strip()

    def state():
        context = context_in(tmp_path / "marks")
        general = context["general"]
        return general["commit_hash"], general["branch_name"], context["environment"]["git_dirty"]

    (tmp_path / "marks").mkdir()
    (tmp_path / "uv.lock").write_text("one")
    git("init", "-q", "-b", "tuning")
    assert state() == (None, "tuning", False)
    git("add", "uv.lock")
    git("commit", "-qm", "Start")
    (tmp_path / "results.json").touch()
    assert state() == (git("rev-parse", "HEAD"), "tuning", False)
    git("checkout", "-q", "--detach")
    (tmp_path / "uv.lock").write_text("changed")
    assert state() == (git("rev-parse", "HEAD"), None, True)
    lock_file = context_in(tmp_path / "marks")["environment"]["lock_file"]
    assert lock_file == {"name": "uv.lock", "sha256": hashlib.sha256(b"changed").hexdigest()}
