"""What a GPU's processes do before their turn, and what they must not do beside a round."""

from collections import Counter

from tests.support.running import is_alive

SUITE = """
    import atexit
    from adaptbench import backends
    from adaptbench.workers import libcuda
    from tests.support.fake_gpus import install
    install()

    def open_context(device):
        log("context", os.getpid())
        atexit.register(log, "exit", os.getpid())

    backends.open_backend = open_context
    libcuda.initialize = lambda: log("driver", os.getpid())

    @ab.benchmark(name=__name__)
    def kernel(state):
        log("rehearsal" if "ADAPTBENCH_DIFF_LOG" in os.environ else "round", os.getpid())
        {}
"""


def diff(repo, files, body="", expect=0):
    repo.program = "tests.support.fake_gpus"
    repo.env.pop("CUDA_VISIBLE_DEVICES", None)
    for name in files:
        repo.write(name, SUITE.format(body))
    repo.commit()
    repo.write("README.md", "so that there is a rehearsal")
    repo.run("main", ".", expect=expect)
    assert not any(is_alive(pid) for _, pid in repo.log())
    return [(event, pid) for event, pid in repo.log() if event != "driver"]


def test_four_contexts_open_before_the_rehearsals_and_later_processes_have_started_the_driver(empty):
    log = diff(empty, ["bench_a.py", "bench_b.py"])
    events = [event for event, _ in log]
    assert events[:4] == ["context"] * 4 and events[14:16] == ["round"] * 2
    assert Counter(events[4:14]) == {"rehearsal": 4, "exit": 4, "context": 2}
    later = [pid for event, pid in log if event == "context"][8:]  # than the first pass
    assert len(later) == 12 and all(["driver", pid] in empty.log() for pid in later)


def test_a_rehearsal_that_runs_out_of_memory_gets_the_gpu_to_itself(empty):
    body = 'assert "exit" in open(os.environ["LOG"]).read(), "CUDA out of memory"'
    events = [event for event, _ in diff(empty, ["bench_a.py"], body)]
    before = events[: events.index("round")]
    last = max(place for place, event in enumerate(before) if event == "rehearsal")
    assert (
        before.count("rehearsal") == 4 and before[:last].count("context") == before[:last].count("exit") + 1
    )
