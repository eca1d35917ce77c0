"""How a worker is told which GPU is its own."""

import pytest


@pytest.mark.parametrize("where", ["--in-process", "--no-in-process"])
@pytest.mark.parametrize(
    ("listed", "entry", "uuid"),
    [("MIG-c,MIG-a", "MIG-a", "GPU-a"), ("2,0", "0", "GPU-a"), (None, "1", "GPU-b")],
)
def test_a_mig_slice_keeps_the_name_that_the_user_gave_it(fake_gpus, where, listed, entry, uuid):
    fake_gpus.write('@ab.benchmark\ndef kernel(state): log(os.environ["CUDA_VISIBLE_DEVICES"])')
    fake_gpus.env |= {"FAKE_MIG": "1"} | ({"CUDA_VISIBLE_DEVICES": listed} if listed else {})
    fake_gpus.run(".", "--devices", "1", "--repeat", "1", where)
    assert fake_gpus.log() == [[entry]]
    assert [gpu["uuid"] for gpu in fake_gpus.record()["context"]["gpus"]] == [uuid]
