"""ab.capture on the host: its rows, and what it leaves."""

import dataclasses
import random

import numpy as np
import pytest

import adaptbench as ab


def capture(step):
    return ab.capture(step, device="cpu")


def by(rows, key):
    return {row[key]: row for row in rows}


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
def test_operations_have_their_calls_shapes_bytes_and_flops(torch, model, mode):
    network, tokens = model(), torch.arange(8)

    found = capture(getattr(torch, mode)()(lambda: network(tokens)))

    rows, modules = by(found.rows(), "op"), by(found.rows(by="module"), "module")
    product = {key: rows["mm"][key] for key in ("module", "calls", "shapes", "dtypes", "bytes", "flops")}
    assert product == {
        "module": "Linear",
        "calls": 2,
        "shapes": [[8, 16], [16, 16]],
        "dtypes": ["float32", "float32"],
        "bytes": 2 * 4 * (128 + 256 + 128),
        "flops": 2 * 2 * 8 * 16 * 16,
    }
    assert rows["embedding"]["bytes"] == 8 * 8 + 2 * 4 * 128  # and not the whole table
    assert (modules["Norm"]["calls"], modules["Norm"]["bytes"]) == (2, 2 * 4 * (128 + 16 + 128))
    assert all(row["alone_secs"] > 0 for row in found.rows() if row["shapes"])
    for own in (found.rows(), found.rows(by="module")):
        assert sum(row["share_percent"] for row in own) == pytest.approx(100)
        assert [row["in_model_secs"] for row in own] == sorted(
            (row["in_model_secs"] for row in own), reverse=True
        )
    assert repr(found).startswith("The step takes") and "mm in Linear: float32 8×16, 16×16" in repr(found)


def test_a_modules_gain_is_that_of_one_kernel_over_its_inputs_and_outputs(torch, model):
    from adaptbench.capturing.table import Table

    class Card:
        launch_secs, gap_secs = 1.0, 0.5

        def least_secs(self, nbytes, flops):
            return nbytes / 1088  # a second for the norm's input, weight and output

    network, tokens = model(), torch.arange(8)
    calls = [call for call in capture(torch.no_grad()(lambda: network(tokens)))._calls if call.pieces]
    for call in calls:
        call.pieces = [call.pieces[0]._replace(secs=2.0)]

    norm = by(Table(calls, Card()).by_module(), "module")["Norm"]

    assert (norm["gain_secs"], norm["ceiling_percent"]) == (2 * (5 * 2 + 4 * 0.5 - 1 - 1), 10)


def test_training_leaves_all_as_one_ordinary_step_would(torch, model):
    def program():
        network = model(lambda: torch.nn.BatchNorm1d(16), torch.nn.Dropout)
        random.seed(0)
        optimizer, own, steps = torch.optim.Adam(network.parameters()), torch.Generator().manual_seed(1), 0
        schedule, losses = torch.optim.lr_scheduler.StepLR(optimizer, 1), []
        large = torch.zeros(1 << 16)

        def step():
            nonlocal steps
            loss = network(torch.randint(100, (8,), generator=own)).pow(2).sum() * random.random()
            loss.backward()
            optimizer.step()
            schedule.step()
            large.numpy()[0] += 1  # which PyTorch does not see
            losses.append(loss.item())
            steps += 1

        def state():
            gradients = [weight.grad for weight in network.parameters()]
            draws = torch.rand(1), torch.rand(1, generator=own), random.random()
            lr = schedule.get_last_lr()
            return (
                network.state_dict(),
                optimizer.state_dict()["state"],
                gradients,
                draws,
                lr,
                large,
                losses,
                steps,
            )

        return step, state

    step, state = program()
    step()
    ordinary = state()
    step, state = program()
    found = capture(step)

    torch.testing.assert_close(state(), ordinary, rtol=0, atol=0)
    assert {"Norm", "Norm (backward)", "Linear (backward)"} <= by(found.rows(by="module"), "module").keys()


def test_a_later_step_that_raises_is_undone_too_and_an_iterator_goes_on(torch):
    total, batches = torch.zeros(1), iter([1.0, 2.0, "text"])

    with pytest.raises(TypeError):
        capture(lambda: total.add_(1).add_(next(batches)))

    assert total.item() == 2


def test_what_is_not_pytorchs_is_listed_but_never_replayed(torch):
    calls = []

    @torch.library.custom_op("adaptbench_test::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        calls.append(x)
        return 2 * x

    x = torch.ones(4)
    rows = by(capture(lambda: (twice(x), x.to_sparse().sum())).rows(), "op")

    assert rows["adaptbench_test.twice"]["alone_secs"] is None and all(seen is x for seen in calls)


def test_an_old_pytorch_captures_only_eager_steps(torch, monkeypatch):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.8.0+cu128"))
    x = torch.ones(4)

    with pytest.raises(ab.UsageError, match=r"needs PyTorch 2\.9 or later, and this is 2\.8\.0"):
        capture(torch.compile(lambda: x.sin(), backend="eager"))
    torch.compiler.reset()

    assert capture(x.sin).rows()


def test_a_compiled_region_stays_compiled(torch):
    graphs, runs = [], []

    def backend(graph, inputs):
        graphs.append(graph)
        return lambda *given: runs.append(0) or graph(*given)

    compiled, x = (
        torch.compile(torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU()), backend=backend),
        torch.ones(4),
    )
    counted = iter(
        lambda: (compiled(x), len(runs))[1], None
    )  # An iterator keeps the lists from being put back.

    capture(lambda: next(counted))

    assert (len(graphs), len(runs)) == (1, 5)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: capture(3), "must be a callable"),
        (lambda: ab.capture(int, device="tpu"), "tpu"),
        (lambda: capture(int).rows(by="layer"), "'op' or 'module'"),
    ],
)
def test_slips_are_named(torch, call, said):
    with pytest.raises(ab.UsageError, match=said):
        call()


def test_attention_counts_grouped_heads_and_only_the_causal_half(torch):
    query, key = torch.randn(2, 4, 8, 16), torch.randn(2, 2, 8, 16)
    attend = torch.nn.functional.scaled_dot_product_attention

    rows = capture(lambda: attend(query, key, key, is_causal=True, enable_gqa=True)).rows()

    assert [row["flops"] for row in rows if row["flops"]] == [2 * 4 * (8 * 9 / 2) * 2 * 2 * 16]


def test_what_only_a_later_step_writes_or_only_a_method_leads_to_is_undone(torch, monkeypatch):
    monkeypatch.setitem(globals(), "AVERAGE", torch.zeros(1 << 16))
    hidden = iter([torch.zeros(1)] * 9)

    @dataclasses.dataclass(slots=True)
    class Trainer:
        rng: object
        steps: int = 0

        def step(self):
            self.steps += 1
            self.rng.random()
            next(hidden).add_(1)
            if self.steps % 2 == 0:
                AVERAGE.add_(1)  # noqa: F821

    trainer, twin = Trainer(np.random.default_rng(0)), np.random.default_rng(0)
    capture(lambda: trainer.step())

    assert (trainer.steps, next(hidden).item(), globals()["AVERAGE"].any().item()) == (1, 1, False)
    assert trainer.rng.random() == twin.random(2)[1]


def test_a_grouped_convolutions_gradients_each_cost_what_it_does(torch):
    layer, x = torch.nn.Conv2d(8, 8, 3, groups=8), torch.randn(2, 8, 7, 7, requires_grad=True)

    rows = by(capture(lambda: layer(x).sum().backward()).rows(), "op")

    assert rows["convolution_backward"]["flops"] == 2 * rows["convolution"]["flops"] == 2 * 7200
