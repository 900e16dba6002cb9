"""The manual has every pass, and each does to its example what the manual shows."""

import re
from collections import Counter
from pathlib import Path

import onnx
import pytest
from onnx import helper, numpy_helper

DOCS = Path(__file__).parents[2] / "docs"
INDEX = (DOCS / "passes.md").read_text()
HEADER = re.search(r"^<ir_version.*", INDEX, re.MULTILINE)[0]
SECTIONS = dict(
    section.split("\n", 1)
    for page in sorted(DOCS.glob("passes/*.md"))
    for section in page.read_text().split("\n## ")[1:]
)
EXAMPLE = re.compile(r"```onnx\n(.*?)```\s+With `--passes (\S+)` this becomes:\s+```onnx\n(.*?)```", re.DOTALL)


def stated_attributes(node, opset):
    """Those that differ from their defaults."""
    schema = onnx.defs.get_schema(node.op_type, opset).attributes
    values = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {
        name: value
        for name, value in sorted(values.items())
        if value != helper.get_attribute_value(schema[name].default_value)
    }


def structure(model):
    """The weights, the nodes and the outputs as expressions, in which inner names and the order of nodes don't show."""
    graph = model.graph
    spelled = {"": ""} | {value.name: value.name for value in graph.input}
    for weight in graph.initializer:
        array = numpy_helper.to_array(weight)
        spelled[weight.name] = f"{array.dtype}({array.tolist()})"
    parts = Counter(spelled[weight.name] for weight in graph.initializer)
    for node in graph.node:
        attributes = stated_attributes(node, model.opset_import[0].version)
        call = f"{node.op_type}{attributes or ''}({', '.join(spelled[name] for name in node.input)})"
        parts[call] += 1
        spelled |= {name: f"{call}[{i}]" if i else call for i, name in enumerate(node.output) if name}
    return {"outputs": {value.name: spelled[value.name] for value in graph.output}, "parts": dict(parts)}


def rewrite(tool, graph, passes):
    (tool.folder / "in.onnxtxt").write_text(f"{HEADER}\n{graph}")
    return structure(tool.optimize("in.onnxtxt", "--passes", ",".join(passes), "--strict"))


def test_every_pass_is_in_the_list_and_has_a_section(tool):
    passes = sorted(line.split()[0] for line in tool.call("--list-passes").stdout.splitlines())
    assert sorted(re.findall(r"^\| \[`([a-z-]+)`\]", INDEX, re.MULTILINE)) == passes
    assert sorted(SECTIONS) == passes


@pytest.mark.parametrize("name", SECTIONS)
def test_the_pass_does_what_its_example_shows(tool, name):
    examples = EXAMPLE.findall(SECTIONS[name])
    assert examples, "the section has no example"
    for before, flag, after in examples:
        passes = flag.split(",")
        assert name in passes
        shown = onnx.parser.parse_model(f"{HEADER}\n{after}")
        onnx.checker.check_model(shown, full_check=True)
        assert rewrite(tool, before, passes) == structure(shown)

        others = [other for other in passes if other != name]
        without = rewrite(tool, before, others) if others else structure(onnx.parser.parse_model(f"{HEADER}\n{before}"))
        assert without != structure(shown), "the example does not need the pass"
