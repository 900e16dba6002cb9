import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import pytest

ort.set_default_logger_severity(4)


class Tool:
    """Calls onnx-opt in a scratch folder, and judges with ONNX Runtime."""

    models = Path(__file__).parents[2] / "models"

    def __init__(self, folder):
        self.folder = folder

    def call(self, *args, status=0):
        done = subprocess.run(["onnx-opt", *map(str, args)], capture_output=True, text=True, cwd=self.folder)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def write(self, graph, name="in.onnx", opset=18):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "vendor" : 1]> {graph}')
        onnx.save(model, self.folder / name)
        return self.folder / name

    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def optimize(self, source, *flags):
        self.call(source, "-o", "out.onnx", "--report", "report.json", *flags)
        result = onnx.load(self.folder / "out.onnx")
        onnx.checker.check_model(result, full_check=True)
        return result

    def run(self, model, feed, *flags):
        np.savez(self.folder / "feed.npz", **feed)
        self.call("run", model, "--input", "feed.npz", "--output", "outputs.npz", *flags)
        return dict(np.load(self.folder / "outputs.npz"))

    @staticmethod
    def judge(model, feed):
        session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        return dict(zip([output.name for output in session.get_outputs()], session.run(None, feed), strict=True))


@pytest.fixture
def tool(tmp_path):
    return Tool(tmp_path)
