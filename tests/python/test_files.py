"""The form that a file's name asks for, and who may read what is written."""

import os
import stat

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

FEED = {"x": np.ones((2, 40), np.float32)}
TEXT_SUFFIXES = [".json", ".onnxjson", ".textproto", ".txtpb", ".prototxt", ".pbtxt", ".onnxtext", ".onnxtxt"]


@pytest.fixture
def model(tool):
    """in.onnx, which keeps its weight in the file `weights`, and feed.npz."""
    graph = 'g (float[n,40] x) => (float[n,40] y) { y = Einsum<equation="ni,oi->no">(x, w) }'
    made = onnx.load(tool.write(graph))
    weight = np.random.default_rng(0).standard_normal((40, 40), np.float32)
    made.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    made.doc_string = 'größer,\r"quoted" # and\non two lines'
    earlier = os.umask(0o022)
    onnx.save(made, tool.folder / "in.onnx", save_as_external_data=True, location="weights")
    (tool.folder / "weights").chmod(0o644)
    np.savez(tool.folder / "feed.npz", **FEED)
    yield onnx.load(tool.folder / "in.onnx")
    os.umask(earlier)


def modes(tool, pattern):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in tool.folder.glob(pattern)}


@pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")
@pytest.mark.parametrize("flags", [[], ["--external-data"]], ids=["one-file", "external-data"])
@pytest.mark.parametrize("suffix", TEXT_SUFFIXES)
def test_the_onnx_package_reads_what_a_name_asks_for(tool, model, suffix, flags):
    tool.call("in.onnx", "-o", f"out{suffix}", *flags)
    written = onnx.load(tool.folder / f"out{suffix}")
    np.testing.assert_allclose(tool.judge(written, FEED)["y"], tool.judge(model, FEED)["y"], atol=1e-5)
    tool.call("in.onnx", "-o", "direct.onnx")
    tool.call(f"out{suffix}", "-o", "back.onnx", "--stop-after", 0)
    assert (tool.folder / "back.onnx").read_bytes() == (tool.folder / "direct.onnx").read_bytes()


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"], ids=["plain", "bom"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"], ids=["lf", "crlf", "cr"])
@pytest.mark.parametrize("suffix", [".json", ".textproto", ".onnxtxt"])
def test_text_reads_the_same_however_it_was_saved(tool, model, suffix, line_end, start):
    path = tool.folder / f"text{suffix}"
    if suffix == ".onnxtxt":
        model.doc_string = "a carriage return\rin a string"
        model.graph.node[0].doc_string = "in a note"
        onnx.save(model, tool.folder / "in.onnx")
        tool.call("in.onnx", "-o", path, "--stop-after", 0)
    else:
        onnx.save(model, path)
    comment = b"" if suffix == ".json" else b'# a "comment\n'
    path.write_bytes(start + (comment + path.read_bytes()).replace(b"\n", line_end))
    tool.call(path, "-o", "got.onnx", "--stop-after", 0)
    tool.call("in.onnx", "-o", "wanted.onnx", "--stop-after", 0)
    assert onnx.load(tool.folder / "got.onnx") == onnx.load(tool.folder / "wanted.onnx")


@pytest.mark.parametrize("suffix", TEXT_SUFFIXES)
def test_a_binary_model_opens_under_any_name(tool, model, suffix):
    (tool.folder / "in.onnx").rename(tool.folder / f"in{suffix}")
    assert tool.optimize(f"in{suffix}").doc_string == model.doc_string


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("name", ["out.ort", "out.JSON"])
def test_a_name_that_would_mislead_is_refused_before_the_work(tool, name):
    done = tool.call("in.onnx", "-o", name, "--print-after-each", status=2)
    assert ".onnx" in done.stderr and "after rewrite" not in done.stdout + done.stderr
    assert not modes(tool, "out*")


@pytest.mark.parametrize("suffix", [".json", ".textproto"])
def test_a_form_that_would_lose_a_field_is_refused(tool, model, suffix):
    (tool.folder / "in.onnx").write_bytes(model.SerializeToString() + b"\xf8\x07\x01")
    assert "would lose" in tool.call("in.onnx", "-o", f"out{suffix}", status=2).stderr
    assert not modes(tool, "out*")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [("in.json", '{"hidden_size": 8}', "hidden_size"), ("in.pbtxt", "\nlayer { }", "line 2")],
)
def test_other_text_gets_the_cause(tool, name, text, words):
    (tool.folder / name).write_text(text)
    message = tool.call(name, "-o", "out.onnx", status=2).stderr
    assert "not an ONNX model" in message and words in message


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("secret", ["in.onnx", "weights", "out.onnx", "out.onnx.data"])
@pytest.mark.parametrize("mode", [0o644, 0o640, 0o600], ids=oct)
def test_a_model_is_as_private_as_its_sources_and_what_it_replaces(tool, secret, mode):
    (tool.folder / secret).touch()
    (tool.folder / secret).chmod(mode)
    tool.call("in.onnx", "-o", "out.onnx", "--external-data")
    assert modes(tool, "out*") == {"out.onnx": mode, "out.onnx.data": mode}


@pytest.mark.usefixtures("model")
def test_a_read_only_source_gives_a_file_that_its_owner_can_write(tool):
    (tool.folder / "in.onnx").chmod(0o444)
    tool.call("in.onnx", "-o", "out.onnx")
    assert modes(tool, "out*") == {"out.onnx": 0o644}


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("secret", ["in.onnx", "weights", "feed.npz", "folder", "folder/input_0.pb"])
def test_outputs_and_reports_are_as_private_as_the_model_and_the_feed(tool, secret):
    (tool.folder / "folder").mkdir()
    onnx.save_tensor(numpy_helper.from_array(FEED["x"]), tool.folder / "folder" / "input_0.pb")
    (tool.folder / secret).chmod(0o700)
    feed = "folder" if secret.startswith("folder") else "feed.npz"
    tool.call("run", "in.onnx", "--input", feed, "--output", "out.npz")
    tool.call("in.onnx", "-o", "result.onnx", "--input", feed, "--report", "out.json")
    assert modes(tool, "out*") == {"out.npz": 0o600, "out.json": 0o600}


@pytest.mark.skipif(os.geteuid() != 0, reason="gives files to other groups")
@pytest.mark.usefixtures("model")
def test_only_the_group_of_the_sources_may_read(tool):
    def share(name, group):
        os.chown(tool.folder / name, -1, group)
        (tool.folder / name).chmod(0o640)

    share("in.onnx", 1234)
    tool.call("in.onnx", "-o", "one.onnx")
    share("weights", 1235)
    tool.call("in.onnx", "-o", "two.onnx")
    assert (tool.folder / "one.onnx").stat().st_gid == 1234
    assert modes(tool, "???.onnx") == {"one.onnx": 0o640, "two.onnx": 0o600}
