"""A capture's problems, and the judge's word on them."""

import json
import runpy

import pytest

import adaptbench as ab
from adaptbench.sources.problems import read_problem
from tests.support import records

pytest.importorskip("safetensors")
FUSED = (
    "from torch.nn.functional import rms_norm\ndef run(x, weight):\n    return rms_norm(x, [16], weight, 0.0)"
)


def inputs_of(folder, torch, workload=0):
    problem = read_problem(folder)
    problem._module = type("Module", (), runpy.run_path(folder / "reference.py"))
    return problem._module.run, problem.make_inputs(problem.workloads[workload], 0, torch.device("cpu"))


@pytest.fixture
def found(torch, model):
    network, tokens = model(), torch.arange(8)
    step = torch.no_grad()(lambda: (network(tokens), network[1](torch.randn(3, 16))))
    return network, ab.capture(step, device="cpu")


def test_the_judge_weighs_a_modules_shapes_by_their_calls(found, tmp_path):
    found[1].save(tmp_path)
    assert [(w.label, w.calls) for w in read_problem(tmp_path / "Norm").workloads] == [
        ("n0=8", 2),
        ("n0=3", 1),
    ]

    with ab.Judge(tmp_path / "Norm", device="cpu", repeat=1) as judge:
        fused, reference = judge.submit(source=FUSED), judge.reference

    (first, second), (own_first, own_second) = (
        [r.seconds for r in each.results] for each in (reference, fused)
    )
    assert fused.saved_secs == pytest.approx(2 * (first - own_first) + second - own_second)
    assert fused.speedup == pytest.approx((2 * first + second) / (2 * own_first + own_second))


def test_indices_are_real_and_weights_only_on_request(found, torch, tmp_path):
    network, captured = found
    captured.save(tmp_path / "random")
    captured.save(tmp_path / "real", real_weights=True)

    for name, is_real in (("random", False), ("real", True)):
        _, (table, tokens) = inputs_of(tmp_path / name / "embedding", torch)
        run, (x, weight) = inputs_of(tmp_path / name / "mm", torch)
        assert torch.equal(tokens, torch.arange(8)) and torch.equal(table, network[0].weight) == is_real
        assert torch.equal(run(x, weight), network[2](x)) == is_real
    assert [
        file.parent.name for file in (tmp_path / "random").rglob("*.safetensors") if file.stat().st_size > 400
    ] == []


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.permute(2, 0, 1),
        lambda x: x[:, 1::2],
        lambda x: x[0, 0].expand(2, -1),
        lambda x: x.unfold(2, 3, 1),
    ],
)
def test_strides_are_kept(torch, tmp_path, view):
    x = view(torch.randn(3, 4, 5))
    ab.capture(lambda: x.neg(), device="cpu").save(tmp_path)
    run, (given,) = inputs_of(tmp_path / "neg", torch)
    seen = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args, kwargs=None):
            seen.append((args[0].shape, args[0].stride()))
            return function(*args, **kwargs or {})

    with Watch():
        run(given)

    assert given.is_contiguous() and seen[-1] == (x.shape, x.stride())


def test_nothing_is_overwritten(found, tmp_path):
    (tmp_path / "mine.py").touch()
    with pytest.raises(ab.UsageError, match="no empty folder"):
        found[1].save(tmp_path)


STEP = """
import torch
import adaptbench as ab

@ab.benchmark(device="cpu", axes={"backward": [False, True]})
def step(state, backward):
    torch.set_num_threads(1)
    model, x = type("Odd\\x1b[2J", (torch.nn.Linear,), {})(8, 8, bias=False), torch.randn(4, 8)
    state.run(lambda: model(x), backward=backward)
"""


def test_the_command_writes_an_ordinary_run_and_problems_for_each_step(project):
    (project.folder / "model.py").write_text(STEP)

    table = project.run("model.py", "--save", "problems", command="capture").stdout

    records.validate(record := project.record())
    modules = [
        [row["module"] for row in r["capture"]["operations"] if row["op"] == "mm"]
        for r in record["specializations"]
    ]
    assert modules == [["Odd\x1b[2J"], ["Odd\x1b[2J (backward)"]]
    assert "\x1b[2J" not in table and table.count("The step takes") == 2
    assert "mm in Odd" in project.run("results.json", command="show").stdout
    definition = json.loads((project.folder / "problems/step_backward_False/mm/definition.json").read_text())
    assert [spec["dtype"] for spec in definition["inputs"].values()] == ["float32"] * 2
    assert (
        "no empty folder" in project.run("model.py", "--save", "problems", command="capture", expect=2).stderr
    )


def test_a_module_returns_all_that_it_gives_and_writes_and_keeps_its_packed_weights(torch, tmp_path):
    class Heads(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("packed", torch.randint(1000, (8, 12), dtype=torch.int32))

        def forward(self, x, residual):
            residual += x
            return *(residual @ self.packed.float()).chunk(3, -1), x.neg()

    module, x, residual = Heads(), torch.randn(2, 8), torch.randn(2, 8)
    found = ab.capture(lambda: module(x, residual)[1].sum(), device="cpu")
    found.save(tmp_path / "random")
    found.save(tmp_path / "real", real_weights=True)
    run, (residual, x, packed) = inputs_of(tmp_path / "real/Heads", torch)

    wanted = [*module(x, own := residual.clone()), own]
    torch.testing.assert_close(list(run(residual, x, packed)), wanted)
    assert not list((tmp_path / "random").rglob("*.safetensors"))
