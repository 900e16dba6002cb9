"""Times the reference runtime beside ONNX Runtime, with the same threads, on ResNet-50 and on text encoders.

ResNet-50 is built here with random weights. Name each encoder's file, such as onnx/model.onnx of
Xenova/all-MiniLM-L6-v2 on Hugging Face. Both runtimes use the cores that this process may use (see taskset).
"""

import argparse
import os
import re
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from timing import Feed, Outputs, relative_error


class ResNet:
    """Collects the nodes and weights of a network, layer by layer."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def add(self, op: str, *inputs: str, **attributes: list[int]) -> str:
        node = helper.make_node(op, inputs, [f"{op}{len(self.nodes)}"])
        node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
        self.nodes.append(node)
        return str(node.output[0])

    def weight(self, shape: list[int], mean: float, deviation: float) -> str:
        values = self.rng.normal(mean, deviation, shape).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def normalized_convolution(self, x: str, before: int, after: int, size: int, stride: int = 1) -> str:
        filters = self.weight([after, before, size, size], 0, (before * size * size) ** -0.5)
        x = self.add("Conv", x, filters, strides=[stride] * 2, pads=[size // 2] * 4)
        return self.add("BatchNormalization", x, *(self.weight([after], mean, 0.05) for mean in (1, 0, 0, 1)))

    def bottleneck(self, x: str, before: int, width: int, stride: int) -> str:
        y = self.add("Relu", self.normalized_convolution(x, before, width, 1))
        y = self.add("Relu", self.normalized_convolution(y, width, width, 3, stride))
        y = self.normalized_convolution(y, width, 4 * width, 1)
        if before != 4 * width:
            x = self.normalized_convolution(x, before, 4 * width, 1, stride)
        return self.add("Relu", self.add("Add", x, y))


def resnet50() -> onnx.ModelProto:
    """With BatchNormalization unfused, which costs the reference runtime and not ONNX Runtime."""
    net = ResNet()
    x = net.add("Relu", net.normalized_convolution("image", 3, 64, 7, 2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            x = net.bottleneck(x, channels, width, 2 if block == 0 and width > 64 else 1)
            channels = 4 * width
    x = net.add("Flatten", net.add("GlobalAveragePool", x))
    x = net.add("Gemm", x, net.weight([channels, 1000], 0, 0.02), net.weight([1000], 0, 0.1))
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])
    logits = helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["batch", 1000])
    graph = helper.make_graph(net.nodes, "resnet50", [image], [logits], net.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def text_feed(batch: int, tokens: int) -> Feed:
    ids = np.random.default_rng(0).integers(1000, 20000, (batch, tokens))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def time_onnx_runtime(model: Path, feed: Feed, threads: int, repeat: int) -> tuple[float, Outputs]:
    """The best time in ms, with all of its graph optimizations, and the outputs."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    outputs = session.run(None, feed)
    return 1000 * min(timeit.repeat(lambda: session.run(None, feed), number=1, repeat=repeat)), outputs


def time_reference(model: Path, feed: Feed, repeat: int, folder: Path) -> tuple[float, Outputs]:
    np.savez(folder / "feed.npz", allow_pickle=False, **feed)
    command = ["onnx-opt", "run", model, "--input", folder / "feed.npz", "--output", folder / "got.npz"]
    done = subprocess.run([*map(str, command), "--repeat", str(repeat)], capture_output=True, text=True)
    best = re.search(r"best of \d+ runs: ([\d.]+) ms", done.stderr)
    if done.returncode != 0 or not best:
        raise SystemExit(f"onnx-opt failed on {model}: {done.stderr}")
    outputs = np.load(folder / "got.npz")
    return float(best[1]), [outputs[output.name] for output in onnx.load(model, load_external_data=False).graph.output]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoders", type=Path, nargs="*", help="ONNX files with the three inputs of BERT")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--repeat", type=int, default=30)
    args = parser.parse_args()
    threads = len(os.sched_getaffinity(0))
    print(f"ONNX Runtime {ort.__version__}, {threads} threads, batch {args.batch}, best of {args.repeat} runs")
    print(f"{'model':24}{'onnx-opt, ms':>14}{'ONNX Runtime, ms':>18}{'ratio':>8}{'difference':>12}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(resnet50(), folder / "resnet50.onnx")
        image = np.random.default_rng(0).standard_normal((args.batch, 3, 224, 224), np.float32)
        cases: list[tuple[Path, Feed]] = [(folder / "resnet50.onnx", {"image": image})]
        cases += [(encoder, text_feed(args.batch, args.tokens)) for encoder in args.encoders]
        for model, feed in cases:
            theirs, want = time_onnx_runtime(model, feed, threads, args.repeat)
            ours, got = time_reference(model, feed, args.repeat, folder)
            difference = relative_error(got, want)
            print(f"{model.name:24}{ours:14.1f}{theirs:18.1f}{ours / theirs:8.2f}{difference:12.1e}", flush=True)


if __name__ == "__main__":
    main()
