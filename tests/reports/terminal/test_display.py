from xml.etree import ElementTree

from tests.support.records import failure, run, skip, specialization

MARKUP = "<script>&x"


def test_a_result_prints_its_figure_method_and_warnings():
    [result] = run(specialization(bytes_read=2000, warnings=[{"code": "drift", "message": "It moved."}]))
    assert repr(result).splitlines() == [
        "copy: 20.00 µs ±0.10%, noise 0.20%",
        "  100 MB/s",
        "  Test GPU: CUDA events, cold cache (read sweep), burst",
        "  warning drift: It moved.",
    ]


def test_a_long_run_prints_its_first_rows_and_its_totals():
    long = run(*(specialization(axes={"n": n}, samples=2) for n in range(100)), complete=False)
    for text in (repr(long), long._repr_html_()):
        assert "n: 59" in text and "n: 60" not in text
        assert "and 40 more" in text and "100 measured" in text and "incomplete" in text


def test_names_and_messages_stay_text_in_a_notebook():
    entry = specialization(MARKUP, warnings=[{"code": "drift", "message": MARKUP}], gpu={"name": MARKUP})
    record = run(entry, failures=[failure("f", MARKUP)], skipped=[skip("s", MARKUP)])
    for html, count in ((record._repr_html_(), 6), (record[0]._repr_html_(), 3)):
        page = ElementTree.fromstring(html.replace("<br>", "<br/>"))
        assert "".join(page.itertext()).count(MARKUP) == count
