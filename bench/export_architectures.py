"""Exports architectures with random weights, each with the feed that it is timed on.

Models that are there already stay.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from export_models import Axes, Wrapped, decode, export, main

# The module, its inputs by name, and their dynamic axes.
Made = tuple[Wrapped, dict[str, torch.Tensor], Axes]
TOKENS = {0: "batch", 1: "length"}


class Adapted(torch.nn.Module):  # type: ignore[misc]
    """A linear layer with a low-rank adapter that has not been merged."""

    def __init__(self, base: torch.nn.Linear, rank: int = 16) -> None:
        super().__init__()
        self.base = base
        self.down = torch.nn.Linear(base.in_features, rank, bias=False)
        self.up = torch.nn.Linear(rank, base.out_features, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.base(x) + self.up(self.down(x)) * 0.5


def with_adapters(model: torch.nn.Module) -> torch.nn.Module:
    for module in list(model.modules()):
        for name, child in module.named_children():
            if isinstance(child, torch.nn.Linear):
                setattr(module, name, Adapted(child))
    return model


def classify_image(name: str) -> Made:
    return Wrapped(timm.create_model(name), lambda model, x: (model(x),)), {"image": torch.randn(1, 3, 224, 224)}, {}


def on_text(model: torch.nn.Module, result: Callable[..., torch.Tensor], length: int = 128) -> Made:
    module = Wrapped(model, lambda model, ids, mask: (result(model(input_ids=ids, attention_mask=mask)),))
    ids = torch.randint(5, 1000, (2, length))
    return (
        module,
        {"input_ids": ids, "attention_mask": torch.ones_like(ids)},
        {"input_ids": TOKENS, "attention_mask": TOKENS},
    )


def distilbert_classifier() -> Made:
    model = transformers.DistilBertForSequenceClassification(transformers.DistilBertConfig())
    return on_text(model, lambda out: out.logits)


def electra_with_adapters() -> Made:
    model = transformers.ElectraModel(transformers.ElectraConfig())
    return on_text(with_adapters(model), lambda out: out.last_hidden_state)


def pythia_next_token() -> Made:
    config = transformers.GPTNeoXConfig(
        vocab_size=50304,
        hidden_size=512,
        num_hidden_layers=6,
        num_attention_heads=8,
        intermediate_size=2048,
        use_cache=False,
    )
    return on_text(transformers.GPTNeoXForCausalLM(config), lambda out: out.logits[:, -1], length=32)


def llama_step() -> Made:
    layers, groups, past = 16, 4, 1024
    config = transformers.LlamaConfig(
        vocab_size=8192,
        hidden_size=512,
        intermediate_size=1408,
        num_hidden_layers=layers,
        num_attention_heads=16,
        num_key_value_heads=groups,
    )
    inputs = {
        "input_ids": torch.ones(1, 1, dtype=torch.int64),
        "attention_mask": torch.ones(1, past + 1, dtype=torch.int64),
        "position_ids": torch.full((1, 1), past),
    }
    caches = {f"past.{i}": torch.randn(1, groups, past, 32) for i in range(2 * layers)}
    axes = {"attention_mask": {1: "total"}} | {name: {2: "past"} for name in caches}
    return Wrapped(transformers.LlamaForCausalLM(config), decode), inputs | caches, axes


def segformer_b1() -> Made:
    config = transformers.SegformerConfig(hidden_sizes=[64, 128, 320, 512], num_labels=19)
    module = Wrapped(transformers.SegformerForSemanticSegmentation(config), lambda model, x: (model(x).logits,))
    return module, {"image": torch.randn(1, 3, 256, 256)}, {}


def conformer() -> Made:
    config = transformers.Wav2Vec2ConformerConfig(
        hidden_size=256, num_hidden_layers=6, num_attention_heads=4, intermediate_size=1024
    )
    module = Wrapped(transformers.Wav2Vec2ConformerModel(config), lambda model, x: (model(x).last_hidden_state,))
    return module, {"audio": torch.randn(1, 32000)}, {}


IMAGE_MODELS = ["mobileone_s0", "repvit_m0_9", "convnextv2_atto", "densenet169", "vit_small_patch16_224", "regnety_016"]
MAKERS: dict[str, Callable[[], Made]] = {
    **{name.split("_patch")[0].replace("_", "-"): partial(classify_image, name) for name in IMAGE_MODELS},
    "segformer-b1": segformer_b1,
    "distilbert-classifier": distilbert_classifier,
    "electra-with-adapters": electra_with_adapters,
    "pythia-70m-next-token": pythia_next_token,
    "llama-step": llama_step,
    "conformer": conformer,
}


def export_with_feed(make: Callable[[], Made], path: Path) -> None:
    torch.manual_seed(0)
    module, inputs, axes = make()
    # Fresh biases and gains are all 0 or all 1, and tools would drop them.
    for parameter in module.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)
    export(module, list(inputs.values()), {name: axes.get(name, {}) for name in inputs}, {}, path)
    np.savez(path.with_suffix(".npz"), **{name: value.numpy() for name, value in inputs.items()})


if __name__ == "__main__":
    main({name: partial(export_with_feed, make) for name, make in MAKERS.items()}, __doc__)
