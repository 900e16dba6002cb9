"""Small files that ask for much, and the shapes of very large graphs."""

import onnx
import pytest
from onnx import helper

LOOP = """Loop<body = b (int64 i, bool c, float[2] h) => (bool d, float[2] n) { d = Identity(c)  n = Neg(h) }>"""
TIME = "budget of time"


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (f'g (float[2] x) => (float[2] y) {{ y = {LOOP}("", "", x) }}', "limit of 250000 trips"),
        ("g (float[9000,9000] x) => (float[9000,9000] y) { y = Tanh(x) }", "input 'x' is too large"),
        (
            """g (float[1] x) => (float y) <int64[2] s = {9000,9000}> {
                 c = Expand(x, s)  y = ReduceSum<keepdims=0>(c) }""",
            "would pass the budget",
        ),
        (
            """g (float[1] x) => (float y) <int64[1] n = {100000}> {
                 s = ConstantOfShape<value = int64[1] {1}>(n)  r = Reshape(x, s)  y = ReduceSum<keepdims=0>(r) }""",
            "passes the limit of 128",
        ),
        ("g (float[1,4,900,900] x) => (float[?,?,?,?] y) { y = MaxPool<kernel_shape=[400,400]>(x) }", TIME),
        ("g (float[1,2,900,900] x, float[2,1,400,400] w) => (float[?,?,?,?] y) { y = Conv<group=2>(x, w) }", TIME),
        ("g (int32[2500,2500] x) => (int32[?,?] y) { y = MatMul(x, x) }", TIME),
        (
            """g (double[500000] x) => (double[500000] y) <int64 n = {5000}> { y = Loop(n, "", x) <body =
                 b (int64 i, bool c, double[500000] h) => (bool d, double[500000] z) {
                     d = Identity(c)  z = Tan(h) }> }""",
            TIME,
        ),
    ],
    ids=["endless-loop", "huge-input", "huge-value", "huge-rank", "pool", "conv", "product", "dear-loop"],
)
def test_verification_stops_at_a_limit_and_names_it(tool, graph, words):
    tool.optimize(tool.write(graph))
    verification = tool.report()["verification"]
    assert verification["status"] == "partial" and words in verification["reason"]


def test_a_long_sequence_is_verified_whole(tool):
    graph = """g (float[2] x) => (float[?] y) <int64 n = {40000}, int64 front = {0}> {
        e = SequenceEmpty()
        s = Loop(n, "", e) <body = b (int64 i, bool c, seq(float[2]) a) => (bool d, seq(float[2]) z) {
            d = Identity(c)  z = SequenceInsert(a, x, front) }>
        y = ConcatFromSequence<axis=0>(s) }"""
    tool.optimize(tool.write(graph))
    assert tool.report()["verification"]["status"] == "passed"


def test_dear_folds_share_one_allowance_and_cheap_ones_go_on(tool):
    pools = " ".join(f"p{i + 1} = MaxPool<kernel_shape=[401,401],pads=[200,200,200,200]>(p{i})" for i in range(30))
    graph = f"""g (float[1] x) => (float[1,1,60,60] y, float z) <int64[4] s = {{1,1,60,60}}, float two = {{2}}> {{
        p0 = ConstantOfShape(s)  {pools}  y = Add(x, p30)  z = Sqrt(two) }}"""
    ops = [node.op_type for node in tool.optimize(tool.write(graph), "--verify", "off").graph.node]
    assert 0 < ops.count("MaxPool") < 30 and "Sqrt" not in ops


def test_a_small_file_is_not_inlined_into_a_huge_graph(tool):
    bodies = [f"c = vendor.f{i + 1}(a)  b = vendor.f{i + 1}(c)" for i in range(17)] + ['b = Einsum<equation="i->i">(a)']
    header = '<domain: "vendor", opset_import: ["" : 18, "vendor" : 1]>'
    functions = "".join(f"{header} f{i} (a) => (b) {{ {body} }}" for i, body in enumerate(bodies))
    source = tool.write("g (float[2] x) => (float[2] y) { y = vendor.f0(x) }" + functions)
    assert "inlining functions passes the limit" in tool.call(source, "out.onnx", status=2).stderr


def test_a_rank_past_the_limit_is_refused(tool):
    ones = ",".join("1" * 129)
    declared = tool.write(f"g (float[{ones}] x) => (float[] y) {{ y = Neg(x) }}")
    assert "input 'x': a rank of 129 passes the limit of 128" in tool.call(declared, "out.onnx", status=2).stderr
    gathers = " ".join(f"x{i + 1} = Gather(x{i}, x{i})" for i in range(40))
    doubling = tool.write(f"g (int64[1,1] x0) => (int64[] x40) {{ {gathers} }}")
    assert "'x7': a rank of 129" in tool.call(doubling, "out.onnx", status=2).stderr


def test_the_sizes_of_a_wide_split_are_known(tool):
    parts = ", ".join(f"p{i}" for i in range(99))
    graph = f"""g (float[100] x) => (int64[1] y) <int64[99] sizes = {{{"1," * 98} 2}}> {{
        {parts} = Split(x, sizes)  y = Shape(p98) }}"""
    result = tool.optimize(tool.write(graph))
    assert [node.op_type for node in result.graph.node] == ["Constant"]
    assert onnx.numpy_helper.to_array(result.graph.node[0].attribute[0].t).tolist() == [2]


def test_no_recursion_follows_the_depth_of_the_graph(tool):
    model = onnx.load(tool.write("g (float[n] h0) => (float[n] y) { y = Sin(h30000) }"))
    ops = ["Identity", "Tanh", "Neg"]
    model.graph.node.extend(helper.make_node(ops[i % 3], [f"h{i}"], [f"h{i + 1}"]) for i in range(30_000))
    onnx.save(model, tool.folder / "in.onnx")
    assert len(tool.optimize("in.onnx").graph.node) <= 20_001
    assert tool.report()["verification"]["status"] == "passed"


def test_strings_are_made_up_for_verification(tool):
    tool.optimize(tool.write("g (string[n] x) => (string[?] y) { t = Identity(x)  y = Concat<axis=0>(t, x) }"))
    assert tool.report()["verification"]["status"] == "passed"
