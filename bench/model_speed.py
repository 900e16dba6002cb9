"""The speed of whole models after onnx-opt, onnxsim and onnxslim, over that of their exports.

export_models.py and export_architectures.py fill the folder. The peers' results are kept there.
"""

import argparse
import math
import statistics
from pathlib import Path

from compare_peers import Result, check, run_onnx_opt, run_peer
from peer_feeds import feeds_of
from timing import RUNTIMES, Feed, best_times

PEERS = ["onnxsim", "onnxslim"]
LEAST_ROUNDS = 5
Ratios = dict[str, dict[str, float]]  # by column and model


def speed_ups(runtime: str, results: list[Result], feed: Feed, seconds: float) -> list[float]:
    """Of each result over the first. NaN where it is wrong, or the runtime cannot run it."""
    load, clock = RUNTIMES[runtime]
    try:
        runners = {result.tool: load(result.path, feed) for result in results if not result.fault}
        one_round = 2 * sum(best_times(list(runners.values()), 1, clock))
    except RuntimeError:  # OpenVINO lacks some operators
        return [math.nan] * (len(results) - 1)
    rounds = max(LEAST_ROUNDS, int(seconds / one_round))
    times = dict(zip(runners, best_times(list(runners.values()), rounds, clock), strict=True))
    return [times[results[0].tool] / times.get(result.tool, math.nan) for result in results[1:]]


def measure(source: Path, command: str, runtimes: list[str], seconds: float) -> dict[str, float]:
    folder, feeds = source.parent / "results", feeds_of(source)
    folder.mkdir(exist_ok=True)
    results = [Result("original", source), run_onnx_opt(command, source, folder)]
    results += [run_peer(peer, source, folder, fresh=False) for peer in PEERS]
    check(results, feeds)
    ours, *theirs = speed_ups("ort", results, feeds[0], 2 * seconds)
    row = {**dict(zip(PEERS, theirs, strict=True)), "onnx-opt": ours}
    return row | {f"onnx-opt, {name}": speed_ups(name, results[:2], feeds[0], seconds)[0] for name in runtimes}


def plot(ratios: Ratios, path: Path) -> None:
    from matplotlib import pyplot

    names = sorted(ratios["onnx-opt"], key=ratios["onnx-opt"].__getitem__)
    figure, axes = pyplot.subplots(figsize=(8, 5.5), layout="constrained")
    for tool, marker in zip(["onnx-opt", *PEERS], "os^", strict=True):
        axes.plot([ratios[tool][name] for name in names], names, marker, label=tool, alpha=0.8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("speed of the result over the export, on one thread of ONNX Runtime")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=90)


def main() -> None:
    others = [name for name in RUNTIMES if name != "ort"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--onnx-opt", default="onnx-opt", help="the command")
    parser.add_argument(
        "--runtimes", nargs="*", choices=others, default=others, help="beside one thread of ONNX Runtime"
    )
    parser.add_argument("--seconds", type=float, default=3, help="the least time to spend timing each pair")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    ratios: Ratios = {}
    for source in options.models:
        row = measure(source, options.onnx_opt, options.runtimes, options.seconds)
        if not ratios:
            print("| Model |", " | ".join(row), "|\n|---|" + "--:|" * len(row))
        for column, ratio in row.items():
            ratios.setdefault(column, {})[source.stem] = ratio
        cells = ("fails" if math.isnan(ratio) else f"{ratio:.2f}" for ratio in row.values())
        print(f"| {source.stem} |", " | ".join(cells), "|", flush=True)
    means = (statistics.geometric_mean(x for x in column.values() if not math.isnan(x)) for column in ratios.values())
    print("| geometric mean |", " | ".join(f"**{mean:.2f}**" for mean in means), "|")
    if options.plot:
        plot(ratios, options.plot)


if __name__ == "__main__":
    main()
