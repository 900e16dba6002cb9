"""How onnx-opt's own time and memory grow with a model's nodes and with its weights.

It needs GNU time. `nodes` and `file` also run the peers, which need the packages of requirements.txt.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from compare_peers import PEERS, peer_command
from onnx import TensorProto, numpy_helper

# Ten nodes, as an exporter writes a gated block.
BLOCK = """
    size# = Shape<end=2>(x#)  target# = Concat<axis=0>(size#, heads)  split# = Reshape(x#, target#)
    mixed# = Einsum<equation="bthd,hdo->bto">(split#, w#)  same# = Identity(mixed#)  gate# = Sigmoid(same#)
    swish# = Mul(same#, gate#)  kept# = Dropout(swish#)  cast# = Cast<to=1>(kept#)  NEXT = Add(x#, cast#)
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} | {self.megabytes:.0f}"


def cost_of(*command: object) -> Cost:
    """The wall time of the whole process, and its peak resident memory, mapped files included."""
    start = time.perf_counter()
    # A child's peak would start from this process's, so GNU time stands between them.
    done = subprocess.run(["time", "--format=%M", *map(str, command)], capture_output=True, text=True, check=True)
    return Cost(time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024 / 1e6)


def parse(body: str, width: int, layers: int) -> onnx.ModelProto:
    nodes = "".join(body.replace("#", str(i)).replace("NEXT", f"x{i + 1}") for i in range(layers))
    signature = f"(float[b,t,{width}] x0) => (float[b,t,{width}] x{layers})"
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {signature} {{ {nodes} }}')


def write_blocks(path: Path, blocks: int) -> None:
    model, rng = parse(BLOCK, 12, blocks), np.random.default_rng(0)
    model.graph.initializer.append(numpy_helper.from_array(np.array([3, 4]), "heads"))
    for i in range(blocks):
        model.graph.initializer.append(numpy_helper.from_array(rng.normal(0, 0.01, (3, 4, 12)).astype("f"), f"w{i}"))
    onnx.save(model, path)


def write_layers(path: Path, layers: int, width: int = 4096) -> Path:
    """Each weight has to be transposed. Returns the data file."""
    model, rng = parse('NEXT = Einsum<equation="bti,oi->bto">(x#, w#) ', width, layers), np.random.default_rng(0)
    data = path.with_suffix(".bin")
    with data.open("wb") as file:
        for i in range(layers):
            weight = model.graph.initializer.add(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[width, width])
            weight.data_location = TensorProto.EXTERNAL
            weight.external_data.add(key="location", value=data.name)
            weight.external_data.add(key="offset", value=str(file.tell()))
            (rng.standard_normal((width, width), np.float32) / width**0.5).tofile(file)
    onnx.save(model, path)
    return data


def print_ours(title: str, command: str, source: Path, target: Path) -> None:
    for mode in ("off", "auto"):
        costs = []
        for _ in range(3):
            # Replacing a large file would add the time to free its pages.
            for old in target.parent.glob(f"{target.name}*"):
                old.unlink()
            costs.append(cost_of(command, source, target, "--verify", mode))
        print(f"| {title} | onnx-opt --verify {mode} | {min(costs, key=lambda cost: cost.seconds)} |", flush=True)


def print_peers(title: str, peers: list[str], source: Path, target: Path) -> None:
    for peer in peers:
        print(f"| {title} | {peer} | {cost_of(*peer_command(peer, source, target))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["nodes", "weights", "file"])
    parser.add_argument("model", type=Path, nargs="?", help="for `file`")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--onnx-opt", default="onnx-opt", help="the command")
    options = parser.parse_args()
    if (options.kind == "file") != bool(options.model):
        sys.exit("`file`, and only that, takes a model")
    print("| Model | Tool | Time, s | Memory, MB |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        source, target = options.model or Path(folder, "in.onnx"), Path(folder, "out.onnx")
        if options.kind == "nodes":
            for blocks, peers in ((1_000, options.peers), (10_000, [])):
                write_blocks(source, blocks)
                print_ours(f"{10 * blocks:,} nodes", options.onnx_opt, source, target)
                print_peers(f"{10 * blocks:,} nodes", peers, source, target)
        elif options.kind == "weights":
            data = write_layers(source, 48)
            os.sync()
            print(f"| 3 GiB of weights | cp | {cost_of('cp', '--reflink=never', data, target)} |")
            print_ours("3 GiB of weights", options.onnx_opt, source, target)
        else:
            print_ours(source.stem, options.onnx_opt, source, target)
            print_peers(source.stem, options.peers, source, target)


if __name__ == "__main__":
    main()
