"""Every "and 2 more" in the report leads to the rest."""

import re

from adaptbench.record.run import RunView
from adaptbench.record.sources import mixed_code
from adaptbench.reports.html.payload import payload
from tests.support.records import failure, pooled, run, specialization

DRIFT = [{"code": "drift", "message": "It moved."}]
NAMES = [f"b{n}" for n in range(7)]


def kernels(prefix, registers):
    launch = {"launches_per_call": 1, "time_secs": 1e-6, "registers_per_thread": registers}
    return [{"name": f"{kind}{n}", **launch} for kind in ("kept", prefix) for n in range(5)]


def lists(sentences):
    """By their first words, the whole list of each sentence that is cut short."""
    cut = (one for one in sentences if re.search(r"\d more", one["text"]))
    return {" ".join(one["text"].split()[:5]): one.get("all") for one in cut}


def test_each_note_of_a_comparison_has_its_own_whole_list():
    base = run(
        *(specialization(name, warnings=DRIFT * (name != "b6")) for name in NAMES),
        pooled("measured"),
        failures=[failure(f"mended{n}") for n in range(4)],
    )
    new = run(
        *(specialization(name, warnings=DRIFT * (name != "b5")) for name in NAMES),
        pooled("measured"),
        *(pooled(f"mended{n}") for n in range(4)),
    )
    assert lists(payload([("a", base), ("b", new)], 1.0)["comparison"]["notes"]) == {
        "The spread between processes is": NAMES,
        "Failed in the base run": [f"mended{n}" for n in range(4)],
        "Warning drift in the base": NAMES[:6],
        "Warning drift in the new": [*NAMES[:5], "b6"],
    }


def test_the_notices_at_the_top_have_theirs():
    uneven = {"averaged_calls": 4, "periodic": True, "heavy_percent": 25, "light_secs": 0, "heavy_secs": 4e-5}
    files = [f"bench_{n}.py" for n in range(12)]
    whole = run(
        specialization("base", baseline="base"),
        *(specialization(name, baseline="base", method={"cache": "hot"}) for name in NAMES),
        *(specialization(name.upper(), uneven=uneven) for name in NAMES),
        context={"environment": {"sources": dict.fromkeys(files) | {"fine.py": "0" * 16}}},
    )
    (shown,) = payload([("a", RunView(whole.record, mixed_code(whole.context, "a")))], 1.0)["runs"]
    assert list(lists(shown["notices"] + shown["conditions"]).values()) == [
        files,
        [name.upper() for name in NAMES],
        NAMES,
    ]


def test_the_page_unfolds_every_kernel_that_changed_and_every_name(open_report):
    def side(factor, *launch):
        warned = (pooled(name, warnings=DRIFT) for name in NAMES)
        return run(pooled("a", factor * 20e-6, kernels=kernels(*launch)), *warned)

    page = open_report(side(1, "old", 32), side(1, "old", 32), side(2, "new", 64))
    for where in ("#detail .origin", "#history .note"):
        assert "and 2 more" in page.inner_text(where)
        page.locator(where).get_by_text("Show all 15").click()
        assert page.locator(f"{where} li").all_inner_texts() == [
            *(f"kept{n}: registers 32 → 64" for n in range(5)),
            *(f"{words}{n}" for words in ("drops old", "adds new") for n in range(5)),
        ]
    page.locator("#comparison").get_by_text("Show all 7").first.click()
    assert page.locator("#comparison details[open] li").all_inner_texts() == NAMES
