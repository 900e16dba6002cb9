"""The recipes do what they say, and the output that the manual shows is what the command prints."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import onnx

import onnx_opt

ROOT = Path(__file__).parents[2]


def blocks(page):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def operators(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def test_the_recipes_work(tool, monkeypatch):
    monkeypatch.chdir(tool.folder)
    shutil.copy(ROOT / "tests/exports/encoder-torchscript.onnx", "model.onnx")
    names, printed = {}, ""
    for language, code in blocks("docs/recipes.md"):
        if language == "python":
            exec(code, names)
            continue
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True)
        assert done.returncode == 0, code + done.stdout + done.stderr
        printed += done.stdout

    assert onnx_opt.make_feed("one-sample.onnx")["ids"].shape[0] == 1
    for static in "static.onnx", "simplified.onnx":
        assert onnx_opt.make_feed(static)["mask"].shape == (1, 16)
        assert "Shape" not in operators(static)
    assert {"Attention", "Gelu"} <= operators("fused.onnx")
    assert "Gelu" not in operators("unfused.onnx")
    assert [value.name for value in onnx.load("hidden.onnx").graph.output] == ["hidden"]
    assert tool.report()["verification"]["status"] == "passed"
    assert re.search(r"fuse-activations.*opset", printed)
    assert names["ok"]


def test_the_readme_shows_the_real_summary(tool):
    shown = next(code for _, code in blocks("README.md") if code.startswith("Operators"))
    printed = tool.call(tool.models / "tinybert_attention.onnxtxt", "-o", "out.onnx").stdout
    # What follows depends on the machine.
    assert shown.partition(", largest error")[0] == printed.partition(", largest error")[0]


def test_the_plan_that_is_shown_is_the_real_one(tool):
    command, shown = next(code for _, code in blocks("docs/einsum.md") if code.startswith("$")).split("\n", 1)
    assert shown == tool.call(*shlex.split(command.removeprefix("$ onnx-opt"))).stdout
