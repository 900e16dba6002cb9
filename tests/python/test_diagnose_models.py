"""Faults are found in every kind of model, and a sound runtime is blamed in none."""

from functools import partial

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from planted_faults import (
    TO_TEN_BITS,
    TOWER_FEED,
    expect,
    has,
    normal,
    parse,
    planted,
    refuses,
    rename,
    sound,
    times,
    tower,
    wrong,
)

import onnx_opt
from onnx_opt import _models
from onnx_opt.diagnosis import OnnxRuntime, cases

HEAD = "g (float[n,8] h0) => (float[n,8] y)"
BODIES = {
    "if": f"""{HEAD} {{
        e = Exp(h0) top = ReduceMax<keepdims=0>(e) zero = Constant<value_float=0.0>() c = Greater(top, zero)
        [outer] y = If(c) <
            then_branch = a () => (float[n,8] r) {{ t = Tanh(e) [inner] u = Mul(t, h0) r = Neg(u) }},
            else_branch = b () => (float[n,8] s) {{ s = Abs(e) }}> }}""",
    "loop": f"""{HEAD} {{
        e = Tanh(h0) trips = Constant<value_int=6>()
        [outer] y = Loop(trips, , h0) <body = b (int64 i, bool go, float[n,8] v) => (bool on, float[n,8] r) {{
            on = Identity(go) f = Cast<to=1>(i) [inner] u = Mul(e, f) r = Add(v, u) }}> }}""",
    "scan": f"""{HEAD} {{
        first = ReduceMax<keepdims=0>(h0)
        [outer] last, y = Scan(first, h0) <num_scan_inputs = 1,
          body = b (float s, float[8] row) => (float t, float[8] r) {{
            t = Tanh(s) [inner] u = Mul(row, t) r = Neg(u) }}> }}""",
    "function": f"""{HEAD} {{ e = Exp(h0) [outer] y = local.Leak<slope=0.25>(h0, e) }}
        <domain: "local", opset_import: ["" : 18]>
        Leak <slope> (a, b) => (r) {{ [inner] l = LeakyRelu<alpha: float = @slope>(a) r = Mul(l, b) }}""",
}


def assert_sound(model, feed=TOWER_FEED, run=sound):
    found = onnx_opt.diagnose(model, run, feed)
    assert found.ok and (found.node, found.cause, found.reproducer) == (None, None, None), str(found)
    return found


@pytest.mark.parametrize("kind", BODIES)
def test_a_fault_inside_a_body(kind):
    model = parse(BODIES[kind])
    assert_sound(model)
    assert "inside node 'outer'" in str(expect(planted(wrong("inner")), "inner", model=model))


@pytest.mark.parametrize("kind", BODIES)
def test_a_fault_of_the_node_around_a_body(kind):
    model = parse(BODIES[kind])
    found = onnx_opt.diagnose(model, planted(wrong("inner", when=has("outer"))), TOWER_FEED)
    assert (found.node, found.cause) == ("outer", "wrong-result")
    assert [node.name for node in found.reproducer.graph.node if node.op_type != "Constant"] == ["outer"]
    onnx.checker.check_model(found.reproducer, full_check=True)


def test_sequences(tmp_path):
    model = parse(f"""{HEAD} {{
        [split] parts = SplitToSequence<axis=1>(h0) one = Constant<value_int=1>() [pick] p = SequenceAt(parts, one)
        more = SequenceInsert(parts, p) fewer = SequenceErase(more, one) y = ConcatFromSequence<axis=1>(fewer) }}""")
    assert_sound(model)
    found = expect(planted(wrong("pick")), "pick", model=model)
    assert len(found.feed["parts"]) == 8
    feed_file = found.save(tmp_path / "bug.onnx")
    assert onnx_opt.diagnose(tmp_path / "bug.onnx", planted(wrong("pick")), feed_file).node == "pick"


def test_a_later_output_of_a_node():
    def run(model, feed):
        for node in model.graph.node:
            if node.name == "split":
                node.output[1:] = node.output[:0:-1]
        return sound(model, feed)

    text = "g (float[n,9] x) => (float[n,3] y) { [split] a, b, c = Split<axis=1, num_outputs=3>(x) y = Sub(a, c) }"
    expect(run, "split", model=parse(text), feed={"x": normal(2, 9)})


def test_nodes_without_names_or_with_one_name():
    faulty = planted(wrong("b2"))
    expect(faulty, "b2", kept=[""], model=rename(tower(), ""))
    found = expect(lambda model, feed: faulty(rename(model, ""), feed), "same", model=rename(tower(), "same"))
    assert found.reproducer.graph.node[0].output == ["b2"]


def test_nodes_out_of_order():
    model = tower()
    model.graph.node.reverse()
    expect(planted(wrong("gate1"), wrong("gate3")), "gate1", model=model)


def test_old_models_and_inputs_with_a_default():
    text = "g (float[n,8] h0, float[8] w) => (float[n,8] y) { e = Exp(w) [scale] s = Mul(h0, e) [shift] y = Add(s, w) }"
    negate = "new = Neg(old)"
    expect(planted(wrong("scale", negate)), "scale", model=parse(text, 8, 3, w=normal(8)))
    feed = {**TOWER_FEED, "w": normal(8, seed=1)}
    found = expect(planted(wrong("shift")), "shift", model=parse(text, w=normal(8)), feed=feed)
    assert np.array_equal(found.feed["w"], feed["w"])


def test_a_float16_model():
    text = "g (float16[n,8] x) => (float16[n,8] y) { d = MatMul(x, w) [soft] s = Softmax(d) y = MatMul(s, w) }"
    model, feed = parse(text, w=normal(8, 8).astype(np.float16)), {"x": normal(3, 8).astype(np.float16)}
    assert_sound(model, feed)
    expect(planted(wrong("soft")), "soft", model=model, feed=feed)


@pytest.mark.parametrize("node", ["RandomNormalLike(e)", "com.microsoft.Gelu(e)", "Dropout(e, half, yes)"])
def test_nodes_that_the_reference_cannot_predict(node):
    text = f"{HEAD} {{ [before] e = Exp(h0) [odd] r = {node} [after] s = Add(r, h0) y = Tanh(s) }}"
    model = parse(text, half=np.array(0.5, np.float32), yes=np.array(True))
    found = assert_sound(model)
    assert found.unchecked == ("odd",) and "'odd'" in str(found)
    expect(planted(wrong("before")), "before", model=model)
    expect(planted(wrong("after")), "after", model=model)
    expect(planted(refuses(has("odd"))), "odd", "error", model=model)


def test_strings_and_a_standard_operator_that_the_reference_lacks():
    text = "g (string[2] s) => (float[2] y) { [join] t = StringConcat(s, s) f = Cast<to=1>(n) [flip] y = Neg(f) }"
    model, feed = parse(text, 20, n=np.arange(2)), {"s": np.array(["a", "b"], object)}
    assert assert_sound(model, feed).unchecked == ("join",)
    expect(planted(wrong("flip")), "flip", model=model, feed=feed)


def sparse(name):
    values = numpy_helper.from_array(np.float32([2, 3]), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([1, 5])), [8])


def test_sparse_weights_stay_sparse():
    model = parse(f"{HEAD} {{ e = Exp(h0) [shift] s = Sum(e, w, k) y = Neg(s) }}")
    model.graph.sparse_initializer.append(sparse("w"))
    model.graph.node.insert(0, helper.make_node("Constant", [], ["k"], sparse_value=sparse("k")))
    assert_sound(model)
    found = onnx_opt.diagnose(model, planted(wrong("shift")), TOWER_FEED)
    graph = found.reproducer.graph
    assert found.node == "shift" and graph.node[0] == model.graph.node[0] and len(graph.node) == 2
    assert list(graph.sparse_initializer) == [sparse("w")] and not graph.initializer


def test_an_output_of_maps():
    model = parse("g (float[n,8] h0) => () { [grow] e = Exp(h0) }")
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    model.graph.node.append(
        helper.make_node("ZipMap", ["e"], ["y"], "zip", None, "ai.onnx.ml", classlabels_int64s=range(8))
    )
    scores = helper.make_map_type_proto(
        onnx.TensorProto.INT64, helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    )
    model.graph.output.add(name="y", type=helper.make_sequence_type_proto(scores))
    assert assert_sound(model).unchecked == ("zip",)
    expect(planted(wrong("grow")), "grow", model=model)
    assert (
        expect(planted(refuses(has("zip"))), "zip", "error", model=model).reproducer.graph.output == model.graph.output
    )


def test_text_that_is_not_utf8_reaches_the_runtime_unchanged(caplog):
    model = parse(f'{HEAD} {{ e = Exp(h0) [odd] y = local.Odd<blob="XX", words=["XX"]>(e) }}')
    model.doc_string = model.graph.doc_string = model.graph.node[1].doc_string = "XX"
    model = onnx.load_from_string(model.SerializeToString().replace(b"XX", b"\xff\xfe"))
    found = onnx_opt.diagnose(model, planted(refuses(has("odd"))), TOWER_FEED)
    assert list(found.reproducer.graph.node) == [model.graph.node[1]] and not caplog.records


def test_the_first_run_gets_the_model_as_it_is():
    model, seen = tower(), []
    model.graph.node.reverse()
    assert_sound(model, run=lambda given, feed: seen.append(given) or sound(given, feed))
    assert seen[0] == model


def test_a_function_that_is_called_without_an_optional_input_or_an_attribute():
    model = parse(f"""{HEAD} {{ [outer] y = local.Bound(h0) }}
        <domain: "local", opset_import: ["" : 18]>
        Bound <slope> (a, low) => (r) {{ [inner] c = Clip(a, low) r = LeakyRelu<alpha: float = @slope>(c) }}""")
    assert_sound(model)
    assert "inside node 'outer'" in str(expect(planted(wrong("inner")), "inner", model=model))


def test_external_data_and_seeded_inputs(tmp_path):
    onnx.save(tower(), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    found = onnx_opt.diagnose(tmp_path / "m.onnx", planted(wrong("dense2")))
    assert found.node == "dense2" and found.reproducer.graph.initializer[0].raw_data


def test_a_model_past_the_size_of_one_message(monkeypatch, tmp_path):
    text = f'{HEAD} {{ a = MatMul(h0, up) [down] y = Einsum<equation="na,ab->nb">(a, w) }}'
    model = parse(text, up=normal(8, 64), w=normal(64, 8))
    monkeypatch.setattr(_models, "MESSAGE_LIMIT", 1500)
    monkeypatch.setattr(cases, "LARGE_WEIGHT", 100)
    assert_sound(model, run=OnnxRuntime())
    expect(planted(wrong("down", TO_TEN_BITS, operands=(0, 1))), "down", "tf32", model=model)
    found = expect(planted(wrong("down")), "down", model=model)
    assert found.decomposition_cures is False
    found.save(tmp_path / "bug.onnx")
    assert (tmp_path / "bug.onnx.data").stat().st_size == 64 * 8 * 4
    assert onnx.load(tmp_path / "bug.onnx").graph.initializer[0].raw_data == normal(64, 8).tobytes()


@pytest.mark.parametrize(
    ("model", "feed", "cause"),
    [
        (b"<html></html>", TOWER_FEED, "(?i)html"),
        (tower(), {"x": normal(3, 8)}, "'x'"),
        (tower(), {"h0": normal(3, 7)}, "'h0'"),
        (parse(f"{HEAD} {{ [pick] y = Gather(h0, at) }}", at=np.array([9])), TOWER_FEED, "pick"),
    ],
)
def test_bad_input_is_not_the_runtimes_fault(model, feed, cause):
    with pytest.raises(ValueError, match=cause):
        onnx_opt.diagnose(model, sound, feed)


CHAOS = "".join(f"d{i} = MatMul(h{i}, w) h{i + 1} = Tanh(d{i}) " for i in range(60)) + "y = Neg(h60)"
QUANTIZED = "".join(
    f"q{i} = QuantizeLinear(h{i}, step, mid) r{i} = DequantizeLinear(q{i}, step, mid) "
    f"v{i} = DequantizeLinear(codes, fine) h{i + 1} = MatMul(r{i}, v{i}) "
    for i in range(4)
)
ILL_CONDITIONED = {
    "chaos": CHAOS,
    "cancellation": "a = Add(h0, big) b = MatMul(a, w) c = MatMul(big, w) y = Sub(b, c)",
    "large mean": "a = Add(h0, big) y = LayerNormalization(a, big)",
    "tail": "a = Abs(h0) b = Sub(low, a) s = Sigmoid(b) y = Log(s)",
    "rounding ties": "s = Sigmoid(h0) t = Neg(h0) u = Sigmoid(t) one = Add(s, u) f = Floor(one) y = Mul(f, h0)",
    "comparison ties": "e = Exp(h0) l = Log(e) c = Less(l, h0) y = Where(c, h0, e)",
    "quantized": f"{QUANTIZED} y = Neg(h4)",
    "discarded nan": "l = Log(h0) r = Relu(l) i = Cast<to=6>(r) f = Cast<to=1>(i) n = IsNaN(l) y = Where(n, h0, f)",
}


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("kind", ILL_CONDITIONED)
def test_a_sound_runtime_on_an_ill_conditioned_model(kind, optimize):
    model = parse(
        f"{HEAD} {{ {ILL_CONDITIONED[kind]} }}",
        w=normal(8, 8) * 1.5,
        big=np.full(8, 3000.3, np.float32),
        low=np.array(-14, np.float32),
        step=np.array(0.03, np.float32),
        fine=np.array(0.01, np.float32),
        mid=np.array(128, np.uint8),
        codes=(normal(8, 8) * 35).astype(np.int8),
    )
    assert_sound(model, {"h0": normal(100, 8)}, partial(sound, optimize=optimize))


@pytest.mark.parametrize(
    ("node", "error", "accepted"),
    [
        ("Softsign(h0)", times(1.00003), False),
        ('Resize<mode="linear">(h0, , scales)', times(1.00003), True),
        ("Softsign(tiny)", "k = Constant<value_float=3e-7>() new = Add(old, k)", False),
        ("Tanh(tiny)", "k = Constant<value_float=3e-7>() new = Add(old, k)", True),
    ],
)
def test_the_operator_table_says_which_kernels_may_err_more(node, error, accepted):
    text = f"g (float[3,8] h0, float[3,8] tiny) => (float[3,n] y) {{ [kernel] y = {node} }}"
    feed = {**TOWER_FEED, "tiny": normal(3, 8) / 1e4}
    found = onnx_opt.diagnose(parse(text, scales=np.float32([1, 2])), planted(wrong("kernel", error)), feed)
    assert found.ok is accepted, str(found)


def test_a_narrowed_end_of_a_slice_is_no_fault_and_hides_none():
    def narrow(model, feed):
        return {name: x.clip(max=2**31 - 1) if x.dtype == np.int64 else x for name, x in sound(model, feed).items()}

    text = f"{HEAD} {{ end = Identity(most) s = Slice(h0, first, end) [grow] y = Exp(s) }}"
    model = parse(text, first=np.array([0]), most=np.array([2**63 - 1]))
    assert_sound(model, run=narrow)
    expect(lambda m, feed: wrong("grow")(m) or narrow(m, feed), "grow", model=model)


def test_chaos_hides_no_fault():
    model = parse(f"{HEAD} {{ {CHAOS} }}", w=normal(8, 8) * 1.5)
    assert "rounding" in str(assert_sound(model, {"h0": normal(100, 8)}))
    expect(planted(wrong("h55")), "h55", kept=[""], model=model)


def test_near_ties_hide_no_wrong_rounding():
    text = "g (float[n,8] h0) => (float[n,8] y) { e = Exp(h0) [round] y = Round(e) }"
    feed = {"h0": np.log(np.arange(800, dtype=np.float32) / 10 + 0.1).reshape(100, 8)}
    expect(planted(wrong("round", "new = Floor(old)", operands=(0,))), "round", model=parse(text), feed=feed)
