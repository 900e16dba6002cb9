"""Compares onnx-opt with onnxsim, onnxslim and onnxscript on pretrained models, and prints a Markdown table.

export_models.py fills the folder. The peers' results are kept there, and made again only with --fresh or by a new
version of a peer; onnx-opt always runs. All times are CPU times, so that they hold on a busy machine.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
from peer_feeds import FEEDS, feeds_of
from timing import Feed, open_session, relative_error

# Each peer with its defaults, from the file `source` to the file `target`.
PEERS = {
    "onnxsim": "import onnx, onnxsim; onnx.save(onnxsim.simplify(source)[0], target)",
    "onnxslim": "import onnxslim; onnxslim.slim(source, target)",
    "onnxscript": "import onnx_ir as ir; from onnxscript import optimizer; "
    "ir.save(optimizer.optimize(ir.load(source)), target)",
}
TOLERANCE = 1e-4
NOISE_MULTIPLE = 10
# With a tolerance above this, a match shows nothing.
MAX_USEFUL_TOLERANCE = 0.01


@dataclass
class Result:
    tool: str
    path: Path
    seconds: str = ""
    # Empty where the tool wrote a model that computes what the original does.
    fault: str = ""
    verification: str = ""
    # The largest error in an output, over that output's largest element.
    error: float | None = None


def run_tool(*command: object) -> tuple[float, str]:
    """The CPU seconds that it took, and why it failed, if it did."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace")
    last_line = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
    return spent() - before, f"fails: {last_line[:80]}" if done.returncode else ""


def peer_command(peer: str, source: Path, target: Path) -> list[object]:
    return [sys.executable, "-c", f"import sys; source, target = sys.argv[1:]; {PEERS[peer]}", source, target]


def run_peer(peer: str, source: Path, results: Path, fresh: bool) -> Result:
    target = results / f"{source.stem}.{peer}-{version(peer)}.onnx"
    record = target.with_suffix(".json")
    if fresh or not record.exists():
        target.unlink(missing_ok=True)
        record.write_text(json.dumps(run_tool(*peer_command(peer, source, target))))
    seconds, fault = json.loads(record.read_text())
    return Result(peer, target, f"{seconds:.1f}", fault)


def run_onnx_opt(command: str, source: Path, results: Path) -> Result:
    target = results / f"{source.stem}.onnx-opt.onnx"
    report = target.with_suffix(".json")
    unverified, _ = run_tool(command, source, "-o", target, "--verify", "off")
    target.unlink(missing_ok=True)
    seconds, fault = run_tool(command, source, "-o", target, "--report", report)
    status = "" if fault else json.loads(report.read_text())["verification"]["status"]
    return Result("onnx-opt", target, f"{unverified:.1f} ({seconds:.1f})", fault, status)


def count_nodes(path: Path) -> int:
    """All but Constant, those in subgraphs and local functions included."""
    model = onnx.load(path, load_external_data=False)
    pending = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    count = 0
    while pending:
        node = pending.pop()
        count += node.op_type != "Constant"
        pending.extend(inner for attribute in node.attribute for inner in attribute.g.node)
    return count


def check(results: list[Result], feeds: list[Feed]) -> float:
    """Fills in the errors and the faults, and returns the noise. The first result is the original."""
    original = open_session(results[0].path)
    wanted = [original.run(None, feed) for feed in feeds]

    def error_of(path: Path, optimize: bool = True) -> float:
        session = open_session(path, optimize=optimize)
        errors = [relative_error(session.run(None, feed), want) for feed, want in zip(feeds, wanted, strict=True)]
        return float(np.max(errors))

    # Some models magnify rounding. ONNX Runtime's own rewrites show by how much.
    noise = results[0].error = error_of(results[0].path, optimize=False)
    for result in results[1:]:
        if result.fault:
            continue
        try:
            result.error = error_of(result.path)
        except Exception as error:  # ONNX Runtime's errors have no other common base
            result.fault = f"does not run: {str(error).strip().splitlines()[0][-80:]}"
            continue
        if not result.error <= max(TOLERANCE, NOISE_MULTIPLE * noise):
            result.fault = "wrong"
    return noise


def table_rows(model: str, results: list[Result], noise: float) -> Iterator[str]:
    original = results[0]
    for result in results:
        cells = [model if result is original else "", result.tool]
        exists = result.path.exists()
        cells += [str(count_nodes(result.path)), f"{result.path.stat().st_size / 1e6:.1f}"] if exists else ["", ""]
        cells.append(result.seconds)
        cells.append("" if result.error is None else f"{result.error:.0e}")
        verification = result.verification and f"verification {result.verification}"
        noisy = result is original and NOISE_MULTIPLE * noise > MAX_USEFUL_TOLERANCE
        remarks = [result.fault.replace("|", "/"), verification, "too noisy to check the values" if noisy else ""]
        cells.append("; ".join(filter(None, remarks)))
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=FEEDS, default=list(FEEDS))
    parser.add_argument("--onnx-opt", default="onnx-opt", help="the command")
    parser.add_argument("--fresh", action="store_true", help="run the peers again")
    options = parser.parse_args()
    if not shutil.which(options.onnx_opt):
        parser.error(f"there is no command {options.onnx_opt}; build it, and name it with --onnx-opt")
    sources = [options.folder / f"{model}.onnx" for model in options.models]
    if missing := [source.name for source in sources if not source.exists()]:
        parser.error(f"{options.folder} lacks {', '.join(missing)}; run export_models.py first")
    folder = options.folder / "results"
    folder.mkdir(exist_ok=True)

    print(", ".join(f"{package} {version(package)}" for package in [*PEERS, "onnxruntime"]), end="\n\n")
    print("| Model | Tool | Nodes | File, MB | Tool's time, s | Error | Remarks |")
    print("|---|---|--:|--:|--:|--:|---|")
    for source in sources:
        results = [Result("original", source), run_onnx_opt(options.onnx_opt, source, folder)]
        results += [run_peer(peer, source, folder, options.fresh) for peer in PEERS]
        noise = check(results, feeds_of(source))
        print(*table_rows(source.stem, results, noise), sep="\n", flush=True)


if __name__ == "__main__":
    main()
