import io

from rich.console import Console

from adaptbench.engine.progress import Progress
from adaptbench.reports.terminal.progress import ProgressDisplay
from tests.support.records import failure, skip, specialization

WARMING = Progress("warming", temp_celsius=41, target_celsius=50, secs_left=55)
MEASURING = Progress("measuring", batches=12, noise_percent=3.1, tolerance_percent=2, secs_left=7.5)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_pipe_gets_plain_lines_and_hears_only_of_long_waits():
    out, now = io.StringIO(), [0.0]
    with ProgressDisplay(Console(file=out, force_terminal=True), 4, 1, clock=lambda: now[0]) as display:
        display.start(0, "copy")
        for now[0], progress in ((0.1, MEASURING), (3, WARMING), (6, WARMING), (7, MEASURING)):
            display.update(0, progress)
        display.write("no newline")
        display.finish(0, "specializations", specialization(device="cpu"))
        display.finish(0, "failures", failure("a\x1b"))
        display.finish(0, "skipped", skip())
    assert out.getvalue().splitlines() == [
        "copy: warming, 41 to 50 °C, up to 55 s left",
        "copy: measuring, noise 3.1% (goal 2%), up to 7.5 s left",
        "no newline",
        "[2/4] copy: 20.00 µs (host), noise 0.20%",
        "[3/4] a\\x1b: failed: RuntimeError: it broke",
        "[4/4] unsupported: skipped: needs sm_100",
    ]


def test_a_terminal_shows_each_worker_and_the_time_left():
    out, now = Terminal(), [0.0]
    console = Console(file=out, width=80, _environ={"TERM": "xterm"})
    with ProgressDisplay(console, 10, 5, clock=lambda: now[0]) as display:
        now[0] = 3.0
        display.finish(0, "failures", failure())
        display.start(1, "x" * 200 + ", n: 4")
        display.start(0, "copy")
        display.update(1, WARMING)
        display.write("[bold]one ")
        display.write("line\nrest")
        first, second, tally = display.frame().plain.split("\n")
    assert first == "copy: setting up"
    assert len(second) <= 80 and second.endswith("x, n: 4: warming, 41 to 50 °C, up to 55 s left")
    assert tally == "6 of 10 done, 1 failed, 3.0 s, about 12 s left"
    for text in ("[bold]one line\n", "rest\n", "broken: failed"):
        assert text in out.getvalue()


def test_an_ascii_stream_takes_any_text():
    out = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    with ProgressDisplay(Console(file=out), 1) as display:
        display.write("é\n")
        display.finish(0, "specializations", specialization("µ"))
    assert out.buffer.getvalue() == b"\\xe9\n[1/1] \\xb5: 20.00 us, noise 0.20%\n"


def test_rounds_under_way_count_towards_the_time_left():
    now = [0.0]
    display = ProgressDisplay(Console(file=Terminal(), width=80), 4, clock=lambda: now[0])
    now[0] = 3.0
    display.under_way(0, [0.5, 0.5])
    assert display.frame().plain == "0 of 4 done, 2 under way, 3.0 s, about 9.0 s left"
