"""The feeds for the models of the benchmarks. The first is timed, and a second has other sizes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from timing import Feed

Rng = np.random.Generator


def minilm(rng: Rng, batch: int, length: int) -> Feed:
    mask = np.ones((batch, length), np.int64)
    mask[1:, length // 2 :] = 0
    tokens = rng.integers(1000, 20000, (batch, length))
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def kokoro(rng: Rng, length: int) -> Feed:
    return {
        "input_ids": np.pad(rng.integers(43, 69, (1, length - 2)), [(0, 0), (1, 1)]),
        "style": 0.1 * rng.standard_normal((1, 256), np.float32),
        "speed": np.ones(1, np.float32),
    }


def piper(rng: Rng, length: int) -> Feed:
    # The first and last scales are those of its noise, so without them the voice is repeatable.
    scales = np.array([0, 1, 0], np.float32)
    return {"input": rng.integers(14, 60, (1, length)), "input_lengths": np.array([length]), "scales": scales}


def image(rng: Rng, batch: int) -> Feed:
    return {"pixel_values": rng.standard_normal((batch, 3, 224, 224), np.float32)}


def gpt2(rng: Rng, batch: int, length: int, past: int) -> Feed:
    feed: Feed = {
        "input_ids": rng.integers(0, 50000, (batch, length)),
        "attention_mask": np.ones((batch, past + length), np.int64),
        "position_ids": np.tile(np.arange(past, past + length), (batch, 1)),
    }
    for layer in range(12):
        for kind in ("key", "value"):
            feed[f"past.{layer}.{kind}"] = rng.standard_normal((batch, 12, past, 64), np.float32)
    return feed


FEEDS: dict[str, Callable[[Rng], list[Feed]]] = {
    "minilm": lambda rng: [minilm(rng, 1, 64), minilm(rng, 3, 7)],
    "kokoro": lambda rng: [kokoro(rng, 8), kokoro(rng, 5)],
    "piper": lambda rng: [piper(rng, 40), piper(rng, 3)],
    "gpt2": lambda rng: [gpt2(rng, 1, 1, 64), gpt2(rng, 2, 5, 0)],
    "vit-base": lambda rng: [image(rng, 1), image(rng, 2)],
    "resnet-50": lambda rng: [image(rng, 1), image(rng, 2)],
}


def feeds_of(model: Path) -> list[Feed]:
    """The one that is saved beside the model, or else those of the pretrained model of that name."""
    saved = model.with_suffix(".npz")
    return [dict(np.load(saved))] if saved.exists() else FEEDS[model.stem](np.random.default_rng(0))
