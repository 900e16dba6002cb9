"""The command's flags, exit statuses and messages."""

import re
import subprocess

import numpy as np
import onnx.parser
import pytest

PRODUCT = 'g (float[n,3] a, float[3,m] b) => (float[n,m] y) { [mix] y = Einsum<equation="ij,jk->ik">(a, b) }'
CUSTOM = """g (float[2,3] x) => (float[3] y) { h = vendor.Mystery(x)  [sum] y = Einsum<equation="ij->j">(h) }"""


def sizes_of(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def test_the_summary_has_counts_equations_and_the_verdict(tool):
    summary = tool.call(tool.models / "tinybert_attention.onnxtxt", "out.onnx").stdout
    assert re.search(r"Einsum +6 +0\n", summary)
    assert re.search(r"3 x +abc,cde->abde +-> MatMul, Reshape\n", summary)
    assert "Verification: passed, largest error" in summary


def test_the_same_input_gives_the_same_bytes_in_either_form(tool):
    source = tool.models / "tinybert_attention.onnxtxt"
    tool.call(source, "-o", "a.onnx")
    tool.call(source, "-o", "b.onnxtxt", "--verify", "each")
    tool.call("b.onnxtxt", "-o", "b.onnx", "--verify", "off", "--stop-after", 0)
    assert (tool.folder / "a.onnx").read_bytes() == (tool.folder / "b.onnx").read_bytes()


def test_sizes_stay_dynamic_unless_they_are_pinned(tool):
    source = tool.write(PRODUCT)
    assert sizes_of(tool.optimize(source, "--hint", "n=1000").graph.output[0]) == ["n", "m"]
    assert sizes_of(tool.optimize(source, "--shape", "a:5,3").graph.output[0]) == [5, "m"]
    assert sizes_of(tool.optimize(source, "--dim", "n=1,m=2").graph.output[0]) == [1, 2]


def test_outputs_and_defaults_change_only_on_request(tool):
    source = tool.write("g (float[2] x, float[2] w = {1,2}) => (float[2] a, float[2] b) { a = Neg(w)  b = Mul(x, a) }")
    assert len(tool.optimize(source).graph.input) == 2
    assert "--freeze-defaults" in tool.report()["notes"][0]
    result = tool.optimize(source, "--freeze-defaults", "--outputs", "b")
    assert [value.name for value in [*result.graph.input, *result.graph.output]] == ["x", "b"]
    assert tool.report()["passes"]["fold-constants"] == 1


def test_a_kept_einsum_is_reported_and_fails_strict(tool):
    source = tool.write(PRODUCT)
    assert "KEPT 'mix'" in tool.call(source, "out.onnx", "--skip", "decompose-einsum").stdout
    tool.call(source, "strict.onnx", "--skip", "decompose-einsum", "--strict", "--report", "report.json", status=1)
    assert not (tool.folder / "strict.onnx").exists()
    assert (tool.report()["written"], tool.report()["einsum"]["kept"]) == (False, 1)


def test_what_cannot_run_is_partial_and_fails_strict(tool):
    source = tool.write(CUSTOM)
    assert [node.op_type for node in tool.optimize(source).graph.node] == ["Mystery", "ReduceSum"]
    assert tool.report()["verification"]["status"] == "partial"
    assert tool.report()["einsum"]["nodes"][0]["exact_check"] == "passed"
    assert "incomplete" in tool.call(source, "strict.onnx", "--strict", status=1).stderr


def test_a_newer_opset_loses_only_its_einsums(tool):
    graph = 'g (bfloat16[2,3] x) => (bfloat16[3] y) { a = Identity(x)  y = Einsum<equation="ij->j">(a) }'
    tool.call(tool.write(graph, opset=99), "out.onnx", "--report", "report.json")
    report = tool.report()
    assert report["operators"]["after"] == {"Identity": 1, "ReduceSum": 1}
    assert (report["verification"]["status"], report["einsum"]["nodes"][0]["exact_check"]) == ("partial", "passed")
    assert "opset 99 is newer" in report["notes"][0]


def test_a_difference_is_located_and_can_be_replayed(tool):
    graph = "g (float[n] x) => (float[n] y) { a = Sin(x)  [middle] b = Cos(a)  y = Neg(b) }"
    first, second = tool.write(graph), tool.write(graph.replace("Cos", "Tanh"), "other.onnx")
    tool.call("verify", first, first)
    message = tool.call("verify", first, second, "--report", "report.json", status=1).stdout
    failure = tool.report()["verification"]["failure"]
    assert (failure["value"], failure["node"], failure["op_type"]) == ("b", "middle", "Tanh")
    assert tool.call("verify", first, second, "--input", failure["inputs"], status=1).stdout in message
    (tool.folder / failure["inputs"]).unlink()


def test_outputs_of_onnx_runtime_are_accepted(tool):
    source = tool.models / "tinybert_attention.onnxtxt"
    feed = {"x": np.random.default_rng(0).standard_normal((2, 30, 12), np.float32)}
    np.savez(tool.folder / "feed.npz", **feed)
    np.savez(tool.folder / "theirs.npz", **tool.judge(onnx.parser.parse_model(source.read_text()), feed))
    assert "passed" in tool.call("verify", source, "--input", "feed.npz", "--expect", "theirs.npz").stdout


def test_debugging_flags_show_each_rewrite(tool):
    source = tool.write("g (float[2] x) => (float[2] y) { a = Identity(x)  b = Cast<to=11>(a)  y = Cast<to=1>(b) }")
    log = tool.call(source, "out.onnx", "--passes", "remove-no-ops", "--print-after-each", "--print-declined").stderr
    assert "# after rewrite 1, by remove-no-ops\nb = Cast<to=11>(x)" in log
    assert "remove-no-ops leaves the Cast node that computes 'b'" in log


def test_explain_compares_the_plan_with_left_to_right(tool):
    table = tool.call("explain", "ir,ro,bi→bo", "--shapes", "768x8,8x768,batchx768", "--hint", "batch=10").stdout
    assert re.search(r"chosen +123 k", table)
    assert re.search(r"left to right +10.6 M", table)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["in.onnx"], "give a model and an output"),
        (["gone.onnx", "out.onnx"], "gone.onnx"),
        (["in.onnx", "out.onnx", "--shape", "a:2,4"], "static size 3"),
        (["in.onnx", "out.onnx", "--shape", "c:2"], "the inputs are a, b"),
        (["in.onnx", "out.onnx", "--dim", "n"], "not like batch=1"),
        (["in.onnx", "out.onnx", "--max-rank", "2"], "at least 3"),
        (["in.onnx", "out.onnx", "--max-growth", "much"], "not a size like 4MB"),
        (["in.onnx", "out.onnx", "--verify", "all"], "not one of auto, each, off"),
        (["run", "in.onnx", "--repeat", "0"], "not between 1 and"),
        (["verify", "in.onnx", "in.onnx", "--failing-feed", "in.onnx"], "would overwrite"),
        (["verify", "in.onnx", "in.onnx", "--failing-feed", "same", "--report", "same"], "would overwrite"),
        (["in.onnx", "out.onnx", "--backend", "tpu"], "no backend 'tpu'"),
        (["in.onnx", "out.onnx", "--report", "in.onnx"], "would overwrite"),
        (["run", "in.onnx", "--output", "in.onnx"], "would overwrite"),
        (["verify", "in.onnx", "in.onnx", "--report", "in.onnx"], "would overwrite"),
        (["verify", "in.onnx"], "second model or --expect"),
        (["explain", "ij,jk", "--shapes", "2x3,4x5"], "label 'j' has sizes 3 and 4"),
    ],
)
def test_bad_usage_names_its_cause_and_writes_nothing(tool, arguments, words):
    before = tool.write(PRODUCT).read_bytes()
    assert words in tool.call(*arguments, status=2).stderr
    assert [(path.name, path.read_bytes()) for path in tool.folder.iterdir()] == [("in.onnx", before)]


def test_a_bad_einsum_names_the_file_and_the_node(tool):
    tool.write(PRODUCT.replace("->ik", "->iz"))
    assert re.search("in.onnx: node 'mix'.*'z' is in no operand", tool.call("in.onnx", "out.onnx", status=2).stderr)


@pytest.mark.parametrize(
    "flags",
    [["-o", "out.onnx", "--external-data", "--report", "out.onnx.data"], ["-o", "feed.npz", "--input", "feed.npz"]],
)
def test_one_file_of_a_command_does_not_overwrite_another(tool, flags):
    np.savez(tool.folder / "feed.npz", a=np.ones((1, 3), np.float32), b=np.ones((3, 1), np.float32))
    assert "would overwrite" in tool.call(tool.write(PRODUCT), *flags, status=2).stderr
    assert sorted(np.load(tool.folder / "feed.npz")) == ["a", "b"]


def test_a_model_on_standard_output_is_not_mixed_with_the_summary(tool):
    done = subprocess.run(["onnx-opt", tool.write(PRODUCT), "-o", "/dev/stdout"], capture_output=True, check=True)
    assert onnx.load_from_string(done.stdout).graph.node[0].op_type == "MatMul"
    assert b"Verification: passed" in done.stderr


def test_a_result_that_cannot_be_printed_is_a_failure(tool):
    with open("/dev/full", "w") as full:
        assert subprocess.run(["onnx-opt", "run", tool.write(PRODUCT)], stdout=full).returncode == 2


def test_onnxsims_zero_stays_dynamic(tool):
    result = tool.optimize(tool.write(PRODUCT), "--overwrite-input-shape", "a:0,3", "b:3,2")
    assert sizes_of(result.graph.output[0]) == ["n", 2]


def test_an_unknown_flag_is_named_rather_than_its_value(tool):
    assert "--precision" in tool.call(tool.write(PRODUCT), "out.onnx", "--precision", "tf32", status=2).stderr


def test_explain_refuses_a_hint_for_no_size(tool):
    assert "'m'" in tool.call("explain", "ij->i", "--shapes", "nx3", "--hint", "m=3", status=2).stderr


def test_a_feed_keeps_control_bytes_in_names(tool):
    model = onnx.load(tool.write("g (float[1] x) => (float[1] y) { y = Neg(x) }"))
    model.graph.input[0].name = model.graph.node[0].input[0] = "x\x1b\x07"
    onnx.save(model, tool.folder / "in.onnx")
    assert tool.run("in.onnx", {"x\x1b\x07": np.ones(1, np.float32)})["y"] == -1


def test_the_work_is_estimated_at_the_hinted_sizes_and_constants_are_not_counted(tool):
    (tool.folder / "in.onnxtxt").write_text("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[tokens,64] x, float[64,32] w) => (float[32] y) {
          first = Constant<value_int=0>()  p = MatMul(x, w)  y = Gather(p, first) }""")
    printed = tool.call("in.onnxtxt", "-o", "out.onnx", "--hint", "tokens=100", "--report", "report.json").stdout
    estimate = tool.report()["estimate"]
    assert [estimate[side]["multiply_adds"] for side in ("before", "after")] == [100 * 64 * 32, 64 * 32]
    assert estimate["after"]["seconds"] < estimate["before"]["seconds"]
    assert ["multiply-adds", "205", "k", "2.05", "k"] in [line.split() for line in printed.splitlines()]
    assert "Constant" not in printed
