"""Every operator, with drawn attributes and sizes, against ONNX Runtime. See docs/differential-test.md."""

import os
import re
from pathlib import Path

import onnx.printer
import pytest
from differential.draw import DRAWERS, SCHEMAS, Draw
from differential.judge import constant_model, judge

FIRST_SEED = int(os.environ.get("OPERATOR_SEED", "0"))
ROUNDS = int(os.environ.get("OPERATOR_ROUNDS", "2"))
# An operator whose cases ONNX Runtime seldom runs, or that are seldom folded, draws up to this many more.
SPARE_SEEDS = 60

WITHOUT_DRAWER = {
    "the reference runtime does not run it": """
        ImageDecoder RegexFullMatch StringConcat StringNormalizer StringSplit TfIdfVectorizer""",
    "it runs by ONNX's own body, at an opset that ONNX Runtime 1.26 does not load": """
        CausalConvWithState LinearAttention""",
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_every_operator_has_a_drawer_or_a_reason():
    sources = (Path(__file__).parents[2] / "runtime/ops").glob("*.cc")
    kernels = {name for source in sources for name in re.findall(r'^    \{"(\w+)", ', source.read_text(), re.M)}
    assert {"Conv", "ImageScaler"} <= kernels
    excused = set(" ".join(WITHOUT_DRAWER.values()).split())
    assert not excused & kernels
    assert (kernels | set(SCHEMAS)) - excused == set(DRAWERS)


@pytest.mark.parametrize("op", sorted(DRAWERS))
def test_agrees_with_onnx_runtime(op):
    drawer, ran, folded = DRAWERS[op], 0, 0
    for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS * drawer.cases + SPARE_SEEDS):
        if seed >= FIRST_SEED + ROUNDS * drawer.cases and ran and (folded or not drawer.folds):
            return
        outcome = judge(op, seed)
        ran, folded = ran + outcome.ran, folded + outcome.folded
        if outcome.faults:
            model = onnx.printer.to_text(constant_model(Draw(op, seed)))
            pytest.fail("\n".join([f"OPERATOR_SEED={seed}", *outcome.faults, model]))
    pytest.fail(f"too little was compared: ONNX Runtime ran {ran} cases, and {folded} were folded")
