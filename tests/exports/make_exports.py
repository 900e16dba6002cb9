"""Exports a few tiny networks with both of PyTorch's exporters, for tests/python/test_exports.py.

The files are committed, so that the tests need no PyTorch. To make them again, install torch and onnxscript in an
environment of their own, and run this script there.
"""

import math
from pathlib import Path

import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import nn
from torch.nn import functional

WIDTH, HEADS, WORDS = 16, 2, 32
DEPTH = WIDTH // HEADS


class ConvNet(nn.Module):
    """A stem, a residual block with a depthwise convolution and a gate by channel, and a classifier."""

    inputs = {"image": ["batch", 3, "height", "width"]}
    outputs = ["logits"]

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(3, 8, 3, stride=2, bias=False), nn.BatchNorm2d(8), nn.Hardswish()
        )
        self.block = nn.Sequential(
            nn.BatchNorm2d(8), nn.Conv2d(8, 8, 1), nn.ReLU6(), nn.Conv2d(8, 8, 3, padding=1, groups=8)
        )
        self.gate = nn.Conv2d(8, 8, 1)
        self.gain = nn.Parameter(torch.rand(8, 1, 1))
        self.head = nn.Linear(8, 5)

    def forward(self, image):
        x = self.stem(image)
        y = self.block(x) * self.gain
        x = x + y * self.gate(y.mean((2, 3), keepdim=True)).sigmoid()
        x = functional.adaptive_avg_pool2d(functional.max_pool2d(x, 3, 2, 1), 1)
        return self.head(x.view(x.size(0), -1))


class Encoder(nn.Module):
    """One layer in the manner of BERT, with its attention spelled out and a padding mask."""

    inputs = {"ids": ["batch", "tokens"], "mask": ["batch", "tokens"]}
    outputs = ["hidden", "pooled"]

    def __init__(self):
        super().__init__()
        self.words, self.positions = nn.Embedding(WORDS, WIDTH), nn.Embedding(WORDS, WIDTH)
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, ids, mask):
        batch, tokens = ids.shape
        x = self.words(ids) + self.positions(torch.arange(tokens))
        q, k, v = (
            layer(x).view(batch, tokens, HEADS, DEPTH).transpose(1, 2) for layer in (self.query, self.key, self.value)
        )
        penalty = (1.0 - mask[:, None, None, :].expand(batch, 1, tokens, tokens).float()) * -1e4
        weights = (q @ k.transpose(2, 3) / math.sqrt(DEPTH) + penalty).softmax(-1)
        x = self.first_norm(x + self.out((weights @ v).transpose(1, 2).reshape(batch, tokens, WIDTH)))
        x = self.second_norm(x + self.mlp(x))
        return x, x[:, 0].tanh()


class Decoder(nn.Module):
    """One step in the manner of Llama, with rotary positions, a shared key head and a cache."""

    inputs = {
        "x": ["batch", "tokens", WIDTH],
        "past_keys": ["batch", 1, "past", DEPTH],
        "past_values": ["batch", 1, "past", DEPTH],
    }
    outputs = ["y", "keys", "values"]

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.rand(WIDTH))
        self.qkv = nn.Linear(WIDTH, WIDTH + 2 * DEPTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.register_buffer("frequencies", 100 ** -(torch.arange(0, DEPTH, 2) / DEPTH))

    @staticmethod
    def rotate(x, angles):
        front, back = x[..., : DEPTH // 2], x[..., DEPTH // 2 :]
        return x * angles.cos() + torch.cat([-back, front], -1) * angles.sin()

    def forward(self, x, past_keys, past_values):
        batch, tokens, past = x.shape[0], x.shape[1], past_keys.shape[2]
        normal = self.gain * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))
        heads = self.qkv(normal).view(batch, tokens, HEADS + 2, DEPTH).transpose(1, 2)
        q, k, v = heads.split([HEADS, 1, 1], 1)
        positions = torch.arange(past, past + tokens)
        half = positions[:, None].float() * self.frequencies
        angles = torch.cat([half, half], -1)
        keys, values = torch.cat([past_keys, self.rotate(k, angles)], 2), torch.cat([past_values, v], 2)
        visible = torch.arange(past + tokens) <= positions[:, None]
        shared = (cache.expand(batch, HEADS, past + tokens, DEPTH) for cache in (keys, values))
        attended = functional.scaled_dot_product_attention(self.rotate(q, angles), *shared, attn_mask=visible)
        return x + self.out(attended.transpose(1, 2).reshape(batch, tokens, WIDTH)), keys, values


class EinsumAttention(nn.Module):
    """Attention of one sequence to another in which every product is an Einsum, with a low-rank adapter."""

    inputs = {"x": ["batch", "tokens", WIDTH], "memory": ["batch", "length", WIDTH]}
    outputs = ["y"]

    def __init__(self):
        super().__init__()
        self.query, self.key, self.value, self.out = (
            nn.Parameter(torch.randn(WIDTH, HEADS, DEPTH) / 4) for _ in range(4)
        )
        self.down, self.up = nn.Parameter(torch.randn(WIDTH, 2)), nn.Parameter(torch.randn(2, WIDTH))

    def forward(self, x, memory):
        q = torch.einsum("btw,whd->bthd", x, self.query)
        k, v = (torch.einsum("...w,whd->...hd", memory, weight) for weight in (self.key, self.value))
        weights = (torch.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(DEPTH)).softmax(-1)
        attended = torch.einsum("bhqk,bkhd->bqhd", weights, v)
        adapted = torch.einsum("btw,wr,ro->bto", x, self.down, self.up)
        return torch.einsum("bthd,whd->btw", attended, self.out) + adapted


NETWORKS = {"convnet": ConvNet, "encoder": Encoder, "decoder": Decoder, "einsum": EinsumAttention}
EXAMPLE_SIZES = {"batch": 2, "height": 18, "width": 22, "tokens": 3, "past": 5, "length": 7}


def make(network):
    """With random statistics and gains in the normalizations, whose first values an exporter would fold away."""
    torch.manual_seed(0)
    module = network().eval()
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.LayerNorm):
            for tensor in layer.state_dict().values():
                if tensor.is_floating_point():
                    tensor.uniform_(0.5, 1.5)
    return module


def example(name, axes):
    shape = [EXAMPLE_SIZES.get(axis, axis) for axis in axes]
    return torch.ones(shape, dtype=torch.int64) if name in ("ids", "mask") else torch.randn(shape)


def export(module, path, dynamo):
    examples = tuple(example(name, axes) for name, axes in module.inputs.items())
    dynamic = {
        name: {i: axis for i, axis in enumerate(axes) if isinstance(axis, str)} for name, axes in module.inputs.items()
    }
    options = {"dynamic_shapes": dynamic} if dynamo else {"dynamic_axes": dynamic, "opset_version": 17}
    names = {"input_names": list(module.inputs), "output_names": module.outputs}
    torch.onnx.export(module, examples, path, dynamo=dynamo, external_data=False, **names, **options)
    # The newer exporter records a stack trace for each node, with the paths of the machine that it ran on.
    if dynamo:
        ir.save(ClearMetadataAndDocStringPass()(ir.load(path)).model, path)


def main():
    for name, network in NETWORKS.items():
        for exporter in ("torchscript", "dynamo"):
            export(make(network), Path(__file__).parent / f"{name}-{exporter}.onnx", dynamo=exporter == "dynamo")


if __name__ == "__main__":
    main()
