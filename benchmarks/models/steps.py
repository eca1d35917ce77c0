"""Steps of Llama and ResNet-50, with random weights. Llama has the layers of its 1B model, but only four."""

from collections.abc import Callable

import torch

Step = Callable[[], object]


def llama() -> torch.nn.Module:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=4,
        num_attention_heads=32,
        num_key_value_heads=8,
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config)
    for weight in model.parameters():  # The rotary table stays in float32.
        weight.data = weight.data.bfloat16()
    return model


def _tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(32_000, (batch, length), device="cuda")


@torch.no_grad()
def decode() -> Step:
    model, token = llama(), _tokens(8, 1)
    cache = model(_tokens(8, 512)).past_key_values
    return torch.no_grad()(lambda: model(token, past_key_values=cache))


def prefill() -> Step:
    model, tokens = llama(), _tokens(1, 4096)
    return torch.no_grad()(lambda: model(tokens, use_cache=False, logits_to_keep=1))


def training() -> Step:
    model, tokens = llama(), _tokens(1, 2048)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def step() -> None:
        model(tokens, labels=tokens, use_cache=False).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def resnet() -> Step:
    from torchvision.models import resnet50

    with torch.device("cuda"):
        model = resnet50().eval().to(torch.bfloat16, memory_format=torch.channels_last)
        images = torch.randn(32, 3, 224, 224).to(torch.bfloat16, memory_format=torch.channels_last)
    return torch.no_grad()(lambda: model(images))
