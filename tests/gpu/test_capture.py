"""Capturing on a GPU, and the manual's way from a model to a shipped kernel."""

import re
import shutil

import pytest

import adaptbench as ab
from benchmarks.fresh import ROOT, run_command

pytestmark = pytest.mark.gpu


def test_bare_and_custom_kernels_have_their_names_and_the_rows_add_up(torch):
    pytest.importorskip("triton")
    from benchmarks.examples.model import fused_norm

    @torch.library.custom_op("adaptbench_test::halve", mutates_args=())
    def halve(x: torch.Tensor) -> torch.Tensor:
        return x * 0.5

    layer, x = torch.nn.Linear(256, 256).cuda(), torch.randn(512, 256, device="cuda")
    random_state = torch.cuda.get_rng_state()

    def step():
        layer(fused_norm.run(halve(x), x[0])).relu().sum().backward()

    found = ab.capture(step)

    rows = {row["op"]: row for row in found.rows()}
    assert found.bound == "host" and rows["rms_norm_rows"]["alone_secs"] is None
    assert any("elementwise" in name for name in rows)
    assert rows["mm"]["module"] == "Linear (backward)" and rows["addmm"]["alone_secs"] > 0
    assert 0 < rows["addmm"]["ceiling_percent"] <= 100 and rows["addmm"]["gain_secs"] >= 0
    assert sum(row["in_model_secs"] for row in found.rows()) == pytest.approx(found.kernel_secs, rel=0.05)
    assert torch.equal(torch.cuda.get_rng_state(), random_state) and layer.bias.grad.max() <= 512


def test_a_compiled_region_appears_under_its_kernels(torch):
    compiled, x = torch.compile(lambda x: (x.sin() + 1).relu()), torch.randn(1 << 16, device="cuda")

    assert [row["op"][:10] for row in ab.capture(lambda: compiled(x)).rows()] == ["triton_poi"]


def test_the_manuals_commands_lead_from_the_model_to_a_faster_one(torch, tmp_path):
    pytest.importorskip("triton")
    shutil.copytree(ROOT / "benchmarks/examples/model", tmp_path, dirs_exist_ok=True)
    commands = re.findall(r"^\$ adaptbench (.*)", (ROOT / "docs/models.md").read_text("utf-8"), re.MULTILINE)

    for command in commands:
        run_command(*command.split(), folder=tmp_path)

    assert [command.split()[0] for command in commands] == ["capture", "judge", "tune", "export", "run"]
    assert (tmp_path / "configs.json").exists()
    assert ab.load(tmp_path / "results.json").speedup("step, norm: fused") > 1
