"""`python -m onnx_opt diagnose`, the ready-made runners, and the child process that holds them."""

import subprocess
import sys
from functools import partial
from pkgutil import resolve_name

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper
from planted_faults import TOWER_FEED, is_right, names, normal, parse, sound, tower, wrong_at_bend

import onnx_opt
from onnx_opt.__main__ import main
from onnx_opt.diagnosis import Declined, Isolated, OnnxRuntime, OpenVino, RuntimeUnavailable


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(tower(2), "tower.onnx")
    np.savez("feed.npz", **TOWER_FEED)


def diagnose(*flags):
    return main(["diagnose", "tower.onnx", *flags])


def test_a_sound_runtime_writes_nothing(tmp_path, capsys):
    (tmp_path / "data").mkdir()
    onnx.save_tensor(numpy_helper.from_array(TOWER_FEED["h0"]), "data/input_0.pb")
    assert diagnose("--runtime", "onnxruntime:cpu", "--no-graph-optimizations", "--input", "data") == 0
    assert f"ONNX Runtime {ort.__version__} (CPUExecutionProvider, graph optimizations off)" in capsys.readouterr().out
    assert not list(tmp_path.glob("*reproducer*"))


def test_a_fault_is_saved_with_its_feed(capsys):
    assert diagnose("--runtime", "python:planted_faults:wrong_at_bend", "--input", "feed.npz") == 1
    assert "'bend1'" in capsys.readouterr().out
    reproducer, feed = onnx.load("tower.reproducer.onnx"), dict(np.load("tower.reproducer.onnx.inputs.npz"))
    assert names(reproducer) == ["bend1"] and not is_right(wrong_at_bend, reproducer, feed)


@pytest.mark.parametrize("secret", [None, "tower.onnx", "weights", "feed.npz", "bug.onnx"])
def test_a_reproducer_is_as_private_as_its_sources(tmp_path, secret):
    onnx.save(tower(2), "tower.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "bug.onnx").touch()
    for path in tmp_path.iterdir():
        path.chmod(0o600 if path.name == secret else 0o644)
    assert diagnose("--runtime", "python:planted_faults:wrong_at_bend", "--input", "feed.npz", "-o", "bug.onnx") == 1
    (tmp_path / "plain").touch()
    wanted = (tmp_path / "plain").stat().st_mode & (0o600 if secret else 0o644)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("bug.*")] == [wanted, wanted]
    assert not list(tmp_path.glob("onnx-opt-*"))


def test_a_reproducer_has_the_form_that_its_name_says(capsys):
    assert diagnose("--runtime", "python:planted_faults:wrong_at_bend", "-o", "bug.json") == 1
    assert names(onnx.load("bug.json")) == ["bend1"]
    assert onnx_opt.diagnose("bug.json", wrong_at_bend, "bug.json.inputs.npz").node == "bend1"
    capsys.readouterr()
    assert diagnose("--runtime", "python:planted_faults:wrong_at_bend", "-o", "bug.ort") == 2
    printed = capsys.readouterr()
    assert printed.err.startswith("onnx_opt: bug.ort: ") and not printed.out


def test_a_reproducer_can_be_saved_in_the_text_form():
    assert diagnose("--runtime", "python:planted_faults:wrong_at_bend", "-o", "bug.ONNXTXT") == 1
    assert onnx_opt.diagnose("bug.ONNXTXT", wrong_at_bend, "bug.ONNXTXT.inputs.npz").node == "bend1"


def test_names_of_any_bytes_stay_text():
    def adds_one(model, feed):
        return {name: y + 1 for name, y in onnx_opt.run(model, feed).items()}

    data = parse("g (float[2] x) => (float[2] yVV) { [nNN] yVV = Exp(x) }").SerializeToString()
    found = onnx_opt.diagnose(data.replace(b"NN", b"\xff\x07").replace(b"VV", b"\x1b["), adds_one)
    assert found.node.encode(errors="surrogateescape") == b"n\xff\x07"
    assert str(found).isprintable() and r"'y\x1b['" in str(found)
    with pytest.raises(ValueError, match=r"name b'y\\xff\\xfe' is not UTF-8"):
        onnx_opt.diagnose(data.replace(b"VV", b"\xff\xfe"), adds_one)


def test_a_lack_of_memory_is_not_the_runtimes_fault(monkeypatch, capsys):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(onnx_opt, "make_feed", exhausted)
    assert diagnose("--runtime", "python:planted_faults:wrong_at_bend") == 2
    assert "out of memory" in capsys.readouterr().err


def test_a_crash_is_an_error(capsys):
    onnx.save(parse("g (float[2] x) => (float[2] y) { e = Exp(x) [gate0] y = Sigmoid(e) }"), "tower.onnx")
    assert diagnose("--runtime", "python:planted_faults:dies_at_gate", "-o", "bug.onnx") == 1
    assert "SIGKILL" in capsys.readouterr().out and names(onnx.load("bug.onnx")) == ["gate0"]


def test_an_overwritten_feed_and_a_hang_reach_the_parent():
    model = parse("g (float[2] x) => (float[2] y) { [grow] y = Exp(x) }")
    with Isolated(partial(resolve_name, "planted_faults:misbehaves"), timeout=2) as run:
        assert onnx_opt.diagnose(model, run, {"x": normal(2)}).cause == "overwrites-input"
        with pytest.raises(TimeoutError):
            run(tower(1), dict(TOWER_FEED))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--runtime", "tvm"], "'tvm'"),
        (["--runtime", "onnxruntime:Abacus"], "no provider 'Abacus'"),
        (["--runtime", "python:planted_faults"], "MODULE:FUNCTION"),
        (["--runtime", "openvino", "--no-graph-optimizations"], "onnxruntime only"),
        (["--runtime", "onnxruntime", "-o", "tower.onnx"], "would replace"),
        (["--runtime", "onnxruntime", "-o", "nowhere/bug.onnx"], "nowhere"),
        (["--runtime", "onnxruntime", "--input", "absent.npz"], "absent.npz"),
    ],
)
def test_bad_usage(flags, message, capsys):
    assert diagnose(*flags) == 2
    assert message in capsys.readouterr().err


def test_types_that_numpy_lacks():
    model = parse("g (bfloat16[3] x) => (bfloat16[3] y) { f = Cast<to=1>(x) e = Exp(f) y = Cast<to=16>(e) }")
    assert str(onnx_opt.diagnose(model, OnnxRuntime())).endswith("agrees with the reference on this feed.")
    with pytest.raises(RuntimeUnavailable, match="int4"):
        onnx_opt.diagnose(parse("g (float[2] x) => (int4[2] y) { y = Cast<to=22>(x) }", 21), OnnxRuntime())


def test_a_missing_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(RuntimeUnavailable, match="pip install openvino"):
        OpenVino("GPU")


def test_without_onnx_ir_only_diagnosis_is_missing():
    script = """if True:
        import sys
        sys.modules["onnx_ir"] = None
        import onnx_opt, onnx_opt.__main__, pytest
        assert onnx_opt.optimize("tower.onnx").report["verification"]["status"] == "passed"
        with pytest.raises(ImportError, match="pip install onnx-ir"):
            onnx_opt.diagnose
        sys.exit(onnx_opt.__main__.main(["diagnose", "tower.onnx", "--runtime", "onnxruntime"]))
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.endswith("install it with `pip install onnx-ir`\n"), done.stderr


@pytest.mark.parametrize(("listed", "message"), [([], "did not start"), (["CUDAExecutionProvider"], "took no node")])
def test_a_provider_that_leaves_the_work_to_the_cpu_is_refused(listed, message, monkeypatch):
    class OnTheCpu(ort.InferenceSession):
        def __init__(self, model, settings, *_, **keywords):
            super().__init__(model, settings, ["CPUExecutionProvider"], **keywords)

        def get_providers(self):
            return [*listed, "CPUExecutionProvider"]

    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"])
    monkeypatch.setattr(ort, "InferenceSession", OnTheCpu)
    with pytest.raises(RuntimeUnavailable, match=message):
        onnx_opt.diagnose(tower(1), OnnxRuntime("cuda"), TOWER_FEED)


def test_a_cut_that_falls_back_only_says_nothing():
    def run(model, feed):
        if not any(node.op_type == "MatMul" for node in model.graph.node):
            raise Declined("only products run on the device")
        return wrong_at_bend(model, feed)

    found = onnx_opt.diagnose(tower(2), run, TOWER_FEED)
    assert found.node == "bend1" and names(found.reproducer) == ["dense1", "bend1"]
    assert is_right(sound, found.reproducer, found.feed)
