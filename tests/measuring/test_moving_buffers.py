"""A later round's buffers lie elsewhere, since more samples cannot show what their place does."""

import adaptbench as ab
from adaptbench.measuring.execute import execute
from adaptbench.settings import resolve


def test_the_set_up_runs_beside_an_amount_of_memory_that_the_seed_chooses(fake_gpu):
    from adaptbench.backends.cuda.driver.memory import usage

    held = []

    def benchmark(state: ab.State):
        held.append(usage.held_bytes)
        state.run(lambda: fake_gpu.work(10e-6))

    for seed in (None, None, 1, 2, 1, None):
        execute(benchmark, name="b", device="gpu", settings=resolve({"launches": 2}), seed=seed)

    _, plain, first, second, first_again, after = held
    assert plain == after < first == first_again and plain < second != first
