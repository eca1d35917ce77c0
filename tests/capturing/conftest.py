import pytest


@pytest.fixture
def model(torch):
    """Makes one: an embedding, and two layers with an eager norm."""
    nn = torch.nn

    class Norm(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.rand(16) + 0.5)

        def forward(self, x):
            return x * x.pow(2).mean(-1, keepdim=True).rsqrt() * self.weight

    def make(*more):
        torch.manual_seed(0)
        layers = [layer for _ in range(2) for layer in (Norm(), nn.Linear(16, 16, bias=False))]
        return nn.Sequential(nn.Embedding(100, 16), *layers, *(make() for make in more))

    return make
