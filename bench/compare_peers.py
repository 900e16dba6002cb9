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
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
from peer_feeds import FEEDS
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
LEAST_TURNS = 5


@dataclass
class Result:
    tool: str
    path: Path
    seconds: str = ""
    # Empty where the tool wrote a model that computes what the original does.
    fault: str = ""
    verification: str = ""
    # The largest error in an output, over that output's largest element.
    error: float = 0
    latency: float | None = None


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


def check_and_time(results: list[Result], feeds: list[Feed], seconds: float) -> None:
    """Fills in the faults and latencies. The first result is the original."""
    sessions = [(results[0], open_session(results[0].path))]
    wanted = [sessions[0][1].run(None, feed) for feed in feeds]
    # Some models magnify rounding. ONNX Runtime's own rewrites show by how much.
    plain = open_session(results[0].path, optimize=False)
    results[0].error = max(
        relative_error(plain.run(None, feed), want) for feed, want in zip(feeds, wanted, strict=True)
    )
    del plain
    for result in results[1:]:
        if result.fault:
            continue
        try:
            session = open_session(result.path)
            errors = [relative_error(session.run(None, feed), want) for feed, want in zip(feeds, wanted, strict=True)]
        except Exception as error:  # ONNX Runtime's errors have no other common base
            result.fault = f"does not run: {str(error).strip().splitlines()[0][-80:]}"
            continue
        result.error = float(np.max(errors))
        if not result.error <= max(TOLERANCE, NOISE_MULTIPLE * results[0].error):
            result.fault = "wrong"
        sessions.append((result, session))

    turns, end = 0, time.thread_time() + seconds
    while turns < LEAST_TURNS or time.thread_time() < end:
        turns += 1
        for result, session in sessions:
            start = time.thread_time()
            session.run(None, feeds[0])
            result.latency = min(time.thread_time() - start, result.latency or float("inf"))


def table_rows(model: str, results: list[Result]) -> Iterator[str]:
    original = results[0]
    for result in results:
        cells = [model if result is original else "", result.tool]
        exists = result.path.exists()
        cells += [str(count_nodes(result.path)), f"{result.path.stat().st_size / 1e6:.1f}"] if exists else ["", ""]
        cells.append(result.seconds)
        if result.latency and original.latency:
            cells += [f"{result.latency * 1e3:.1f}", f"{result.latency / original.latency:.2f}"]
        else:
            cells += ["", ""]
        cells.append(f"{result.error:.0e}" if result.latency else "")
        verification = result.verification and f"verification {result.verification}"
        noisy = result is original and NOISE_MULTIPLE * result.error > MAX_USEFUL_TOLERANCE
        remarks = [result.fault.replace("|", "/"), verification, "too noisy to check the values" if noisy else ""]
        cells.append("; ".join(filter(None, remarks)))
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=FEEDS, default=list(FEEDS))
    parser.add_argument("--onnx-opt", default="onnx-opt", help="the command")
    parser.add_argument("--fresh", action="store_true", help="run the peers again")
    parser.add_argument("--seconds", type=float, default=10, help="the least time to spend timing each model")
    options = parser.parse_args()
    if not shutil.which(options.onnx_opt):
        parser.error(f"there is no command {options.onnx_opt}; build it, and name it with --onnx-opt")
    sources = [options.folder / f"{model}.onnx" for model in options.models]
    if missing := [source.name for source in sources if not source.exists()]:
        parser.error(f"{options.folder} lacks {', '.join(missing)}; run export_models.py first")
    folder = options.folder / "results"
    folder.mkdir(exist_ok=True)

    print(", ".join(f"{package} {version(package)}" for package in [*PEERS, "onnxruntime"]), end="\n\n")
    print("| Model | Tool | Nodes | File, MB | Tool's time, s | Latency, ms | Over original | Error | Remarks |")
    print("|---|---|--:|--:|--:|--:|--:|--:|---|")
    for source in sources:
        results = [Result("original", source), run_onnx_opt(options.onnx_opt, source, folder)]
        results += [run_peer(peer, source, folder, options.fresh) for peer in PEERS]
        check_and_time(results, FEEDS[source.stem](np.random.default_rng(0)), options.seconds)
        print(*table_rows(source.stem, results), sep="\n", flush=True)


if __name__ == "__main__":
    main()
