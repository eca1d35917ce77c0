from benchmarks.fresh import Job, run_jobs

JOBS = """
import os

def pid():
    yield {"pid": os.getpid()}

def raises():
    yield {"kept": 1}
    raise ValueError("broken")

def dies():
    yield {"kept": 2}
    os._exit(3)
"""


def test_each_job_has_its_own_process_and_fails_alone(tmp_path, monkeypatch):
    (tmp_path / "some_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    names = ["some_jobs:pid", "some_jobs:raises", "some_jobs:dies", "absent_jobs:pid", "some_jobs:pid"]
    first, raised, died, absent, last = run_jobs([Job(name) for name in names], timeout_secs=60)
    assert first[0]["pid"] != last[0]["pid"]
    assert raised == [{"kept": 1}, {"error": "ValueError: broken"}]
    assert died == [{"kept": 2}, {"error": "The process died."}]
    assert "absent_jobs" in absent[0]["error"]
