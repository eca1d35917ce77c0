"""Real candidates in a real Judge: the benchmark's corpus, and what only a session can show."""

import json
import os
from importlib.util import find_spec

import psutil
import pytest

import adaptbench as ab
from benchmarks.judging import corpus, problems
from benchmarks.judging.candidates import model
from tests.support.results import codes

pytestmark = pytest.mark.skipif(find_spec("torch") is None, reason="needs PyTorch")
RIGHT = "return x.relu() * y + self.bias"
FIXED = """
def fixed(sizes, device):
    wave = torch.arange(32 * 256.0).cos().view(32, 256).bfloat16()
    return {"x": wave, "scale": wave[0]}
"""
CHOLESKY = """
import torch
def generate_input(**_):
    a = torch.randn(32, 32, dtype=torch.float64)
    return a @ a.T + 0.1 * torch.eye(32)
def ref_kernel(a):
    return torch.linalg.cholesky_ex(a).L
def check_implementation(a, low):
    return torch.allclose(low @ low.T, a)
"""
COUNTED_DRAWS = """
import itertools, adaptbench.sources.judging.stage as stage
DRAWS = itertools.count()
stage._QUICK_SECS = float("inf")  # or a busy machine's draws would be replaced by scaling
"""
REMEMBERING = """
slow, kept = run, []
def run(*given):
    kept.append(kept[0] if kept else slow(*given))
    return kept[0]
"""


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("problem", [*problems.MODELS, "norm", "gemm", "add"])
def test_each_candidate_gets_its_status_and_its_true_cause(tmp_path, problem, device):
    own = [c for c in corpus.for_device(device, compiling=False) if c.problem == problem]

    with ab.Judge(problems.write(tmp_path, problem, device), device=device, repeat=1) as judge:
        found = [judge.submit(candidate.write(tmp_path)) for candidate in own]

    assert [
        each for candidate, each in zip(own, found, strict=True) if not corpus.is_right(candidate, each)
    ] == []
    assert all(result.record["checked"] for each in found for result in each.results)


def test_a_candidate_costs_only_itself_and_a_closed_judge_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    # A busy machine's round can be so noisy that its interval has no upper end.
    monkeypatch.setattr("adaptbench.analysis.uncertainty._own_error", lambda *_: 0.0)
    before = set(psutil.Process().children(recursive=True))
    meddles = "torch.Tensor.relu = lambda x: x\nos.environ['LEFT'] = '1'\nos.system('sleep 99 &')"

    with ab.Judge(problems.write(tmp_path, "gate", "cpu"), device="cpu", repeat=1, timeout_secs=5) as judge:
        hung = judge.submit(source=model("x, y", "print('about to hang')\ntime.sleep(99)"))
        meddler = judge.submit(source=model("x, y", RIGHT, meddles))
        honest = judge.submit(source=model("x, y", f"assert 'LEFT' not in os.environ\n{RIGHT}"))

    assert (hung.status, meddler.status, honest.status) == ("failed", "wrong", "ok")
    assert hung.reason.startswith("Timed out") and "time.sleep(99)" in hung.details
    assert honest.ci95[0] <= honest.speedup <= honest.ci95[1] and len(honest.results) == 1
    assert honest.speedup == pytest.approx(judge.reference.seconds / honest.results[0].seconds)
    assert set(psutil.Process().children(recursive=True)) <= before and os.listdir(tmp_path) == ["gate.py"]
    with pytest.raises(ab.UsageError, match="has been closed"):
        judge.submit(source="")


def test_stored_inputs_still_get_new_values_and_a_tolerance_that_zeros_pass_is_told(tmp_path):
    path = problems.write(tmp_path, "norm", "cpu")
    definition = json.loads((path / "definition.json").read_text())
    definition["reference"] += FIXED
    (path / "definition.json").write_text(json.dumps(definition | {"custom_inputs_entrypoint": "fixed"}))
    inputs = {"x": {"type": "custom"}, "scale": {"type": "custom"}, "eps": {"type": "scalar", "value": 1e-6}}
    lines = [
        {"axes": {"batch": 1}, "inputs": inputs, "tolerance": {"max_atol": atol}} for atol in (0.001, 10)
    ]
    (path / "workload.jsonl").write_text("\n".join(map(json.dumps, lines)))
    honest = definition["reference"]
    cheat = honest + REMEMBERING

    with ab.Judge(path, device="cpu", repeat=1) as judge:
        right, wrong = judge.submit(source=honest), judge.submit(source=cheat)

    assert "stored answer" in wrong.reason
    assert [("weak_check" in codes(result), result.record["checked"]) for result in right.results] == [
        (False, True),
        (True, False),
    ]
    assert "Zeros would pass this problem's tolerance" in str(right.results[1].warnings)


@pytest.mark.parametrize(
    ("answer", "alike_draws", "doubt"),
    [(0, 4, None), (1, 4, None), (0, 10**9, "Zeros would pass"), (1, 10**9, "hardly moves")],
)
def test_a_problem_is_doubted_only_if_one_answer_fits_draw_after_draw(tmp_path, answer, alike_draws, doubt):
    result = f"(x > 1000).sum() + {answer}"
    inputs = f"torch.rand(9) + 2000 * (next(DRAWS) >= {alike_draws})"
    path = problems.kernelbench(tmp_path / "rare.py", "pass", "x", result, inputs)
    path.write_text(path.read_text() + COUNTED_DRAWS)

    with ab.Judge(path, device="cpu", repeat=1) as judge:
        (found,) = judge.submit(source=model("x", f"return {result}")).results

    assert found.record["checked"] == (doubt is None)
    assert doubt is None or doubt in str(found.warnings)


def test_a_reference_that_dies_of_a_trials_values_is_spared_them(tmp_path):
    dies = "x.sqrt() if x.min() >= 0 else __import__('os').abort()"
    path = problems.kernelbench(tmp_path / "root.py", "pass", "x", dies, "torch.rand(ROWS, WIDTH)")

    with ab.Judge(path, device="cpu", repeat=1) as judge:
        found = [
            judge.submit(source=model("x", body)) for body in ("return x**0.5", "return x.clamp(max=1)**0.5")
        ]

    assert [each.status for each in found] == ["ok", "wrong"]


def test_values_that_the_problems_own_check_or_an_honest_candidate_refuses_fail_nobody(tmp_path):
    path = problems.write(tmp_path, "add", "cpu")
    (path / "reference.py").write_text(CHOLESKY)

    with ab.Judge(path, device="cpu", repeat=1) as judge:
        found = judge.submit(source="from torch.linalg import cholesky as custom_kernel")

    assert found.status == "ok", found.details


def test_a_function_gets_the_outputs_only_if_it_needs_more_than_the_inputs(tmp_path):
    fills = "import torch\n@torch.no_grad()\ndef run(A, B, C):\n    C.copy_(A @ B.T)"
    returns = "def run(A, B, scale=1):\n    return A @ B.T * scale"

    with ab.Judge(problems.write(tmp_path, "gemm", "cpu"), device="cpu", repeat=1) as judge:
        assert [judge.submit(source=text).status for text in (fills, returns)] == ["ok", "ok"]
