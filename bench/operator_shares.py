"""Where a model's time goes on one thread of ONNX Runtime, by the operators that remain after its own fusions.

The last column is in the unit of the operator table's work: how many Adds an element of the result takes as long as.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

import onnxruntime as ort
from peer_feeds import feeds_of

RUNS = 5
# The target's rates for one operation on an element, and for reading and writing it.
OPERATION_NANOSECONDS, TRAFFIC_NANOSECONDS = 0.082, 0.163


def profile(model: Path, original: Path) -> dict[str, tuple[float, str, int]]:
    """For each node its best time in nanoseconds, its operator, and the elements that it writes."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_profiling = True
    feed = feeds_of(original)[0]
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = str(Path(folder, "profile"))
        session = ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
        for _ in range(RUNS):
            session.run(None, feed)
        events = json.loads(Path(session.end_profiling()).read_text())
    slowest_first = sorted(
        (event for event in events if event["name"].endswith("_kernel_time")), key=lambda e: -e["dur"]
    )
    return {
        event["name"]: (1e3 * event["dur"], event["args"]["op_name"], int(event["args"]["output_size"]) // 4)
        for event in slowest_first
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--feed-of", type=Path, help="the export that the model was made from")
    options = parser.parse_args()
    times: dict[str, float] = {}
    nodes: Counter[str] = Counter()
    elements: Counter[str] = Counter()
    for nanoseconds, operator, written in profile(options.model, options.feed_of or options.model).values():
        times[operator] = times.get(operator, 0) + nanoseconds
        nodes[operator] += 1
        elements[operator] += written
    print("| Operator | Nodes | Share | Adds for each element |\n|---|--:|--:|--:|")
    for operator in sorted(times, key=times.__getitem__, reverse=True):
        adds = (times[operator] / max(elements[operator], 1) - TRAFFIC_NANOSECONDS) / OPERATION_NANOSECONDS
        print(f"| {operator} | {nodes[operator]} | {times[operator] / sum(times.values()):.1%} | {max(adds, 0):.0f} |")


if __name__ == "__main__":
    main()
