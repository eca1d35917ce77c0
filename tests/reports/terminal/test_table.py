import io
import random
import re

import pytest
from rich.cells import cell_len
from rich.console import Console

import adaptbench as ab
from adaptbench.reports.terminal import console
from adaptbench.reports.terminal.screen import Screen, as_text
from adaptbench.reports.terminal.table import print_run, run_lines
from tests.support.records import DATA, GPU, failure, pooled, run, skip, specialization

MEMORY = {"per_second": 4e12, "source": "measured", "percent": 50}
CEILING = {"bound": "memory", "percent": 50, "memory": MEMORY, "compute": None}
ENERGY = {
    "joules_per_call": 4e-3,
    "joules_per_call_above_idle": 1e-3,
    "power_watts": 200,
    "idle_power_watts": 150,
}


def shown(record, **screen):
    return as_text(run_lines(record, Screen(**screen)))


def words(lines):
    return " ".join(" ".join(lines).split())


def test_a_row_has_every_figure_under_the_method():
    lines = shown(run(specialization("copy", 2e-6, bytes_read=4_000_000, ceiling=CEILING)))
    assert lines == [
        "Test GPU: CUDA events, cold cache (read sweep), burst",
        "          time  95% CI  noise  bandwidth  ceiling",
        "copy  2.000 µs  ±0.10%  0.20%  2.00 TB/s  50% mem",
        "",
        "mem: bound by memory, as a share of 4.00 TB/s, measured",
        "",
        "1 measured in 1.0 s.",
    ]


def test_a_theoretical_compute_ceiling_is_marked():
    limit = {"per_second": 6e13, "source": "theoretical", "percent": 25}
    ceiling = {"bound": "compute", "percent": 25, "memory": MEMORY, "compute": limit}
    text = words(shown(run(specialization(flops=3e8, flops_dtype="float32", ceiling=ceiling))))
    assert "15.0 TFLOP/s 25%* alu" in text and "60.0 TFLOP/s float32, theoretical*" in text


def test_speed_up_is_over_the_baseline():
    rows = [specialization(name, secs, baseline="old") for name, secs in (("old", 4e-6), ("new", 1e-6))]
    lines = shown(run(*rows))
    assert lines[1].endswith("speed-up  95% CI")
    assert lines[2].endswith("baseline       -") and lines[3].endswith("4.00×    ±16%")


def test_rounds_add_nothing_to_the_table_and_are_told_at_the_prompt():
    assert len(shown(run(pooled()))) == len(shown(run(specialization())))
    gpu, host = run(pooled("a"), pooled("b", device="cpu"))
    assert all("from 8 rounds in 4 processes" in words([repr(result)]) for result in (gpu, host))


def test_an_uncalibrated_gpu_and_a_clock_held_from_outside_are_said_once():
    rows = [specialization(name, calibrated=False, telemetry={"held_clock_mhz": 1200.0}) for name in "ab"]
    text = words(shown(run(*rows)))
    assert text.count("uncalibrated") == text.count("held the GPU's clock at 1200 MHz") == 1
    ours = {"clock_lock": {"requested": 1200, "sm_clock_mhz": 1200, "held": True}}
    assert "held" not in words(shown(run(*rows, context=ours)))
    assert "uncalibrated" not in words(shown(run(specialization(calibrated=True))))


def test_unlike_methods_and_host_code_get_tables_of_their_own():
    rows = (
        specialization("a"),
        specialization("b", device="cpu"),
        specialization("c", method={"cache": "hot"}),
    )
    text = words(shown(run(*rows, specialization("d"))))
    assert re.search(r"read sweep.* a .* d .*Host code.*not GPU times.* b .*hot cache.* c ", text)


def test_several_gpus_are_told_apart():
    other = specialization("b", gpu={"uuid": "GPU-other", "pci_bus_id": "0000:02:00.0"})
    lines = shown(run(specialization("a"), other))
    assert [line.split()[-1] for line in lines[1:4]] == ["GPU", "0", "1"]
    assert f"GPU 1: {GPU['name']}, 0000:02:00.0" in lines


def test_energy_follows_its_row():
    text = words(shown(run(specialization(energy=ENERGY))))
    assert "4.00 mJ 4.00 mJ a call, 1.00 mJ above idle; 200 W, idle 150 W" in text


def test_what_went_wrong_is_told_once_for_each_cause():
    record = run(
        specialization(warnings=[{"code": "drift", "message": "It moved."}]),
        failures=[failure(name, traceback='  File "b.py", line 3\nRuntimeError: it broke') for name in "xy"],
        skipped=[skip()],
        complete=False,
        context={"general": {"specialization_count": 9}},
    )
    lines = shown(record)
    assert lines[2].endswith(" !")
    assert words(lines[3:]) == (
        "warning drift: copy It moved. skipped: unsupported needs sm_100 "
        'failed: x failed: y File "b.py", line 3 RuntimeError: it broke '
        "1 measured, 2 failed, 1 skipped, 1 warning in 1.0 s. "
        "This run is incomplete: 4 of 9 specializations are here."
    )


def test_a_terminal_puts_the_axes_of_long_names_in_columns_and_a_pipe_keeps_names_whole():
    rows = [specialization("attention_" * 4, axes={"heads": n, "dtype": "bfloat16"}) for n in (8, 16)]
    assert [line.split()[:2] for line in shown(run(*rows), interactive=True)[2:6]] == [
        ["attention_" * 4],
        ["dtype", "heads"],
        ["bfloat16", "8"],
        ["bfloat16", "16"],
    ]
    assert all(row["name"] in shown(run(*rows)) for row in rows)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "latin-1"])
@pytest.mark.parametrize("interactive", [False, True])
def test_no_name_or_figure_is_cut_at_80_columns(encoding, interactive):
    rng = random.Random(1)
    screen = Screen(80, encoding, interactive)
    for _ in range(40):
        values = ["".join(rng.choices("ab 漢µ\n\x1b", k=rng.randrange(1, 120))) + str(n) for n in range(3)]
        counts = {"items": 1000, "bytes_read": 4000, "flops": 1e9, "ceiling": CEILING, "energy": ENERGY}
        rows = [specialization("f", 123.4e-6, axes={"v": value}, baseline="f", **counts) for value in values]
        lines = as_text(run_lines(run(*rows), screen))
        assert max(map(cell_len, lines)) <= 80
        assert "".join(lines).encode(encoding) and "\x1b" not in "".join(lines)
        assert "".join(lines).count(screen.words("123.4 µs")) == 3
        for value in values:
            assert screen.name(value).replace(" ", "") in "".join(lines).replace(" ", "")


def test_a_time_of_zero_has_an_interval_in_seconds():
    lines = shown(run(specialization(seconds=0.0, time_secs={"ci95": [0.0, 5e-8]})))
    assert "0 s  ±50.00 ns" in lines[2]


def test_another_tools_file_shows_only_what_it_has():
    lines = shown(ab.load(DATA / "nvbench_h100_a.json"))
    assert lines[0] == "Read from NVBench's JSON."
    assert lines[2].split() == ["time", "noise"]
    assert lines[3].split()[:3] == ["spin_2us", "5.280", "µs"]


def test_names_are_never_markup():
    out = Console(file=io.StringIO(), width=80)
    print_run(run(specialization("[bold]x[/red] :smile:")), out)
    assert "[bold]x[/red] :smile:" in out.file.getvalue()


@pytest.mark.parametrize(("no_color", "styled"), [("", True), ("1", False)])
def test_no_color_turns_every_style_off(monkeypatch, capsys, no_color, styled):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": no_color}.items():
        monkeypatch.setenv(name, value)
    print_run(run(specialization()), console())
    assert ("\x1b[" in capsys.readouterr().out) == styled
