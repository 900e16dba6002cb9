"""A kill, Ctrl-C or a full disk at each step of saving leaves a whole model that matches its data."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

PRELOAD = Path(shutil.which("onnx-opt")).with_name("libinject_faults.so")
FEED = {"x": np.random.default_rng(0).standard_normal((2, 160), np.float32)}


def save_model(tool, name, seed, external):
    """The weights get transposed, so a model that reads the other model's data computes something else."""
    graph = """g (float[n,160] x) => (float[n,160] y) {
        h = Einsum<equation="ni,oi->no">(x, a)  t = Tanh(h)  y = Einsum<equation="ni,oi->no">(t, b) }"""
    model = onnx.load(tool.write(graph, name))
    weights = np.random.default_rng(seed).standard_normal((2, 160, 160), np.float32) / 12
    model.graph.initializer.extend(numpy_helper.from_array(w, key) for w, key in zip(weights, "ab", strict=True))
    outputs = tool.judge(model, FEED)["y"]
    (tool.folder / f"{name}.data").unlink(missing_ok=True)
    onnx.save(model, tool.folder / name, save_as_external_data=external, location=f"{name}.data")
    return outputs


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGINT, 0], ids=["kill", "ctrl-c", "full-disk"])
@pytest.mark.parametrize("external", [False, True], ids=["one-file", "external-data"])
@pytest.mark.parametrize("output", ["in.onnx", "earlier.onnx"])
def test_each_step_leaves_the_earlier_model_or_the_new_one(tool, output, external, fault):
    command = ["onnx-opt", "in.onnx", output, "--verify", "off", *(["--external-data"] if external else [])]
    survivors = set()
    for step in itertools.count(1):
        for path in tool.folder.iterdir():
            path.unlink()
        wanted = {name: save_model(tool, name, seed, external) for seed, name in enumerate(["in.onnx", "earlier.onnx"])}
        before = set(os.listdir(tool.folder))
        injection = {"LD_PRELOAD": str(PRELOAD), "FAULT_STEP": str(step), "FAULT_SIGNAL": str(int(fault))}
        done = subprocess.run(
            command,
            cwd=tool.folder,
            env=os.environ | injection,
            capture_output=True,
            text=True,
            # A shell ignores Ctrl-C in what it runs in the background.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        model = onnx.load(tool.folder / output)
        is_new = model.graph.node[0].op_type != "Einsum"
        np.testing.assert_allclose(tool.judge(model, FEED)["y"], wanted["in.onnx" if is_new else output], atol=1e-5)
        if done.returncode == 0:
            break
        survivors.add(is_new)
        assert done.returncode == (-fault if fault else 2)
        if not fault:
            assert "No space left" in done.stderr and output in done.stderr
            assert is_new or set(os.listdir(tool.folder)) == before
    assert is_new and set(os.listdir(tool.folder)) == before
    assert survivors == ({False, True} if external else {False})


def test_each_file_reaches_the_disk_before_its_rename_and_the_folder_after(tool):
    save_model(tool, "in.onnx", 0, external=True)
    injection = {"LD_PRELOAD": str(PRELOAD), "FAULT_STEP": "1000000", "FAULT_TRACE": "1"}
    command = ["onnx-opt", "in.onnx", "in.onnx", "--external-data"]
    done = subprocess.run(command, cwd=tool.folder, env=os.environ | injection, capture_output=True, text=True)
    steps = [line for line in done.stderr.splitlines() if line in ("sync-file", "sync-folder", "rename")]
    assert done.returncode == 0
    assert steps == ["sync-file", "sync-folder"] * 4 + ["rename", "sync-folder"] * 3


def test_a_limit_on_the_size_of_files_gets_a_message(tool):
    save_model(tool, "in.onnx", 0, external=False)
    earlier = (tool.folder / "in.onnx").read_bytes()
    done = subprocess.run(
        ["onnx-opt", "in.onnx", "in.onnx"],
        cwd=tool.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert done.returncode == 2 and "File too large" in done.stderr
    assert (tool.folder / "in.onnx").read_bytes() == earlier and os.listdir(tool.folder) == ["in.onnx"]
