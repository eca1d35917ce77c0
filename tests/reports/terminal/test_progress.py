import io
from contextlib import closing

from rich.console import Console

from adaptbench.engine.progress import Progress
from adaptbench.experiment.events import Began, Decided, Finished, Printed, RoundEnded, Started
from adaptbench.reports.terminal.progress import ProgressDisplay
from adaptbench.workers.jobs import Failed, Skipped
from tests.support.scripted import US, case, measured

WARMING = Progress("warming", temp_celsius=41, target_celsius=50, secs_left=55)
MEASURING = Progress("measuring", batches=12, noise_percent=3.1, tolerance_percent=2, secs_left=7.5)
BROKE = Failed("RuntimeError: it broke")


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_pipe_gets_plain_lines_and_hears_only_of_long_waits():
    out, now = io.StringIO(), [0.0]
    with closing(ProgressDisplay(Console(file=out, force_terminal=True), clock=lambda: now[0])) as display:
        display(0, Began(4, done=1))
        display(0, Started(case("copy")))
        for now[0], progress in ((0.1, MEASURING), (3, WARMING), (6, WARMING), (7, MEASURING)):
            display(0, progress)
        display(0, Printed("no newline"))
        display(0, Finished(case("copy"), measured(20 * US, "cpu")))
        display(0, Finished(case("a\x1b"), BROKE))
        display(0, Finished(case("unsupported"), Skipped("needs sm_100")))
    assert out.getvalue().splitlines() == [
        "copy: warming, 41 to 50 °C, up to 55 s left",
        "copy: measuring, noise 3.1% (goal 2%), up to 7.5 s left",
        "no newline",
        "[2/4] copy: 20.00 µs ±12% (host)",
        "[3/4] a\\x1b: failed: RuntimeError: it broke",
        "[4/4] unsupported: skipped: needs sm_100",
    ]


def test_a_terminal_shows_each_worker_and_the_time_left():
    out, now = Terminal(), [0.0]
    console = Console(file=out, width=80, _environ={"TERM": "xterm"})
    with closing(ProgressDisplay(console, clock=lambda: now[0])) as display:
        display(0, Began(10, done=5))
        now[0] = 3.0
        display(0, Finished(case("broken"), BROKE))
        display(1, Started(case("x" * 200 + ", n: 4")))
        display(0, Started(case("copy")))
        display(1, WARMING)
        display(0, Printed("[bold]one "))
        display(0, Printed("line\nrest"))
        failed, first, second, tally = display.frame().plain.split("\n")
    assert failed == "broken: failed: RuntimeError: it broke"
    assert first == "copy: setting up"
    assert len(second) <= 80 and second.endswith("x, n: 4: warming, 41 to 50 °C, up to 55 s left")
    assert tally == "6 of 10 done, 1 failed, 3.0 s, about 12 s left"
    for text in ("[bold]one line\n", "rest\n"):
        assert text in out.getvalue()


def test_in_a_terminal_a_verdict_stays_and_a_failure_is_left_to_the_table():
    out = Terminal()
    with closing(ProgressDisplay(Console(file=out, width=80, _environ={"TERM": "xterm"}))) as display:
        display(0, Began(4))
        with display._console.capture() as printed:
            display(0, Finished(case("first"), BROKE))
            display(0, Decided("second", "failed on the new side: it broke"))
            display(0, Decided("third", "slower, +5.0% after 3 passes"))
        assert display.frame().plain.startswith("second: failed on the new side: it broke\n")
    assert "third: slower, +5.0% after 3 passes\n" in printed.get() and "first" not in printed.get()


def test_an_ascii_stream_takes_any_text():
    out = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    with closing(ProgressDisplay(Console(file=out))) as display:
        display(0, Began(1))
        display(0, Printed("é\n"))
        display(0, Finished(case("µ"), measured(20 * US)))
    assert out.buffer.getvalue() == b"\\xe9\n[1/1] \\xb5: 20.00 us +-0.81%\n"


def test_rounds_under_way_count_towards_the_time_left():
    now = [0.0]
    display = ProgressDisplay(Console(file=io.StringIO(), width=80), clock=lambda: now[0])
    display(0, Began(4))
    now[0] = 3.0
    for name in "ab":
        display(0, RoundEnded(case(name), "short", 4, measured(20 * US)))
    assert display.frame().plain == "0 of 4 done, 2 under way, 3.0 s, about 9.0 s left"
