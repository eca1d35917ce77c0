"""The report in a browser: the runs of `tune`, `judge` and `capture`."""

import pytest

from tests.support.records import failure, name_of, pooled, run, specialization
from tests.support.report import box, filter_by, on_screen, rows


def search(times, **changes):
    tags = ["mine", "per:algo", "per:m"]
    return run(
        *(
            pooled("gemm", us * 1e-6, axes={"m": m, "tile": tile}, tags=tags, **changes.get(f"t{tile}", {}))
            for (m, tile), us in times.items()
        )
    )


def test_a_search_names_the_best_over_all_shapes_and_hides_its_own_tags(open_report):
    page = open_report(search({(1, 1): 10, (1, 2): 11, (1, 3): 30, (8, 1): 90, (8, 2): 42, (8, 3): 40}))
    said = page.inner_text("#search > .notice")
    assert said.startswith("gemm, best over all 2 shapes: tile: 2. At worst it loses 1") and "at m: 1" in said
    marked = page.locator("#search .link", has_text="overall pick").all_inner_texts()
    assert [text.split()[:2] for text in marked] == [["tile:", "2"]] * 2
    assert page.locator("#detail h3 .badge").all_inner_texts() == ["best", "mine"]
    assert "per:" not in page.inner_text("body")


def test_a_shape_says_why_its_fastest_is_not_to_be_shipped(open_report):
    page = open_report(search({(1, 1): 10, (1, 2): 11}, t1={"loop_secs": 90e-6}, t2={"loop_secs": 12e-6}))
    assert page.locator("#search .link", has_text="faster in a loop").inner_text().startswith("tile: 2")
    assert "overall" not in page.inner_text("#search")

    page = open_report(search({(1, 1): 10, (1, 2): 11}, t1={"checked": False}))
    assert "The fastest was not checked" in page.inner_text("#search .card")


def judged(calls=None):
    def timed(name, *microseconds, **changes):
        return [
            specialization(
                "norm",
                us * 1e-6,
                axes={"candidate": name, "workload": label},
                baseline=name_of("norm", {"candidate": "reference", "workload": label}),
                relative_error=2e-7,
                recorded={} if name == "reference" else {"own_kernels_percent": 80.0},
                **changes,
            )
            for label, us in zip("ab", microseconds, strict=True)
        ]

    def failed(name, error, fault):
        return [
            failure("norm", error, axes={"candidate": name, "workload": "b"}, fault=fault),
            failure("norm", "It is out.", axes={"candidate": name, "workload": "a"}),
        ]

    workloads = {label: {"calls": calls} for label in "ab"}
    return run(
        *timed("reference", 100, 400),
        *timed("slow", 200, 800, warnings=[{"code": "drift", "message": "It moved."}]),
        *timed("<b>quick", 50, 50),
        failures=[*failed("cheat", "It is off.", "values"), *failed("typo", "k.cu(7): error: no x", "build")],
        context={"problem": {"name": "norm", "format": "trace", "workloads": workloads, "solutions": {}}},
    )


def test_a_judged_run_ranks_its_candidates_and_tells_wrong_from_failed(open_report):
    page = open_report(judged())
    assert "geometric mean of 2 workloads. The fastest candidate is <b>quick." in page.inner_text(".lead")
    found = rows(page, "#candidates")
    assert [row[:3] for row in found] == [
        ["<b>quick", "ok", "4.00×"],
        ["reference", "baseline", "1.00×"],
        ["slowdrift", "ok", "0.500×"],
        ["cheat", "wrong", ""],
        ["typo", "failed", ""],
    ]
    assert [row[-1] for row in found[3:]] == ["At b: It is off.", "k.cu(7): error: no x"]
    assert "quick" in page.inner_text("#detail h3") and "own_kernels" not in page.inner_text("main")

    page.locator("#candidates td.name button", has_text="cheat").click()
    assert on_screen(page, "#failures h2")
    assert page.locator("#failures .badge").all_inner_texts() == ["wrong"] * 2
    filter_by(page, "wrong", "2 of 10")


def test_a_captured_problem_gives_the_time_saved_in_a_step(open_report):
    page = open_report(judged(calls=2))
    assert "for its 4 calls in one step" in page.inner_text(".lead")
    assert [row[5] for row in rows(page, "#candidates")[:3]] == ["800.0 µs", "", "−1.000 ms"]


def captured(device):
    def row(op, module, us, gain, shapes=((8, 512), (512, 64))):
        return {
            "op": op,
            "module": module,
            "shapes": op and [list(shape) for shape in shapes],
            "dtypes": op and ["bfloat16"] * len(shapes),
            "calls": 2,
            "in_model_secs": us * 1e-6,
            "share_percent": us,
            "gain_secs": gain * 1e-6 if device == "gpu" else None,
            **dict.fromkeys(("alone_secs", "bytes", "flops", "ceiling_percent")),
        }

    step = {
        "bound": "gpu",
        "step_secs": 60e-6,
        "kernel_secs": 100e-6,
        "launches": 6,
        "operations": [
            row("mm", "Linear", 60, 3),
            row("mul", "Norm", 30, 27),
            row("cat", None, 10, 0, [(n,) for n in range(1, 9)]),
        ],
        "modules": [row(None, "Linear", 60, 3), row(None, "Norm", 30, 27)],
    }
    return run(specialization("step", device=device, capture=step))


def test_a_step_s_rows_sort_by_gain_and_follow_the_filter(open_report):
    page = open_report(captured("gpu"))
    assert rows(page, "#step")[0] == [
        "mm in Linear\nbfloat16 8×512, 512×64",
        "60%",
        "60.00 µs",
        "3.000 µs",
        "2",
    ]
    widths = page.locator("#step .bar").evaluate_all("all => all.map(bar => parseFloat(bar.style.width))")
    assert widths[:4] == pytest.approx([100, 5, 50, 45])
    for _ in range(2):
        page.get_by_role("button", name="Could gain").first.click()
    assert rows(page, "#step")[0][0].startswith("mul")
    page.get_by_text("8 operands").click()
    assert "bfloat16 1, 2, 3, 4, 5, 6, 7, 8" in page.inner_text("#step")
    filter_by(page, "norm")
    assert [row[0].split()[0] for row in rows(page, "#step")] == ["mul", "Norm"]


def test_a_step_on_the_host_promises_no_gain_and_fits_a_phone(open_report):
    page = open_report(captured("cpu"), width=390)
    text = page.inner_text("#step")
    assert "gain" not in text and "these add up to 100.0\xa0µs" in text
    assert box(page, "#step td:last-child")["right"] < 390
