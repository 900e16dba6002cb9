"""Makes a wheel self-contained, and safe beside other copies of protobuf, Abseil and libonnx in one process.

auditwheel copies the libraries in and gives them file names of their own. Their symbols would still be looked up in
the process's global scope first, where a host such as TensorFlow puts its own, and STB_GNU_UNIQUE symbols are shared
in any scope. So every symbol that the wheel's libraries define is renamed, in them and in their callers.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from auditwheel.wheeltools import InWheel

SUFFIX = "_onnx_opt"
PREFIX = Path(sys.prefix)


def defined_symbols(file: Path) -> set[str]:
    command = ["x86_64-conda-linux-gnu-nm", "--dynamic", "--defined-only", "--format=just-symbols", str(file)]
    return {symbol.partition("@")[0] for symbol in subprocess.check_output(command, text=True).split()}


def is_elf(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(4) == b"\x7fELF"


def rename_symbols(tree: Path) -> None:
    files = [file for file in sorted(tree.rglob("*")) if is_elf(file)]
    libraries = [*tree.glob("onnx_opt.libs/*"), tree / "onnx_opt/lib/libonnxopt.so"]
    # A library may hold its own copy of something that the standard library has. That must stay one thing.
    private = set().union(*map(defined_symbols, libraries))
    private -= defined_symbols(PREFIX / "lib/libstdc++.so")
    with tempfile.NamedTemporaryFile("w") as table:
        table.writelines(f"{name} {name}{SUFFIX}\n" for name in sorted(private))
        table.flush()
        for file in files:
            subprocess.run(["patchelf", "--rename-dynamic-symbols", table.name, file], check=True)


def point_plugin_at_cublas(tree: Path) -> None:
    """cuBLAS is many times the wheel's size. It comes from NVIDIA's own wheels or from an installed toolkit."""
    folders = ["$ORIGIN/../../nvidia/cu13/lib", "$ORIGIN/../../nvidia/cublas/lib", "/usr/local/cuda/lib64"]
    for plugin in tree.glob("onnx_opt/lib/onnxopt-cuda.so"):
        subprocess.run(["patchelf", "--set-rpath", ":".join(folders), plugin], check=True)


def write_notices(tree: Path) -> None:
    """The licences of the conda packages whose code the wheel holds."""
    copied = {"lib/" + re.sub(r"-[0-9a-f]{8}(?=\.so)", "", file.name) for file in tree.glob("onnx_opt.libs/*")}
    compiled_in = {"cli11", "eigen", "nanobind", "nlohmann_json", "openblas"}
    notices = []
    for record in sorted(PREFIX.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in compiled_in and copied.isdisjoint(package["files"]):
            continue
        notices.append(f"==== {package['name']} {package['version']} ({package['license']})")
        folder = Path(package.get("extracted_package_dir", record), "info/licenses")
        texts = [file.read_text(errors="replace") for file in sorted(folder.rglob("*")) if file.is_file()]
        if not texts:
            print(f"dev: conda's package cache no longer has the licence text of {package['name']}", file=sys.stderr)
        notices += texts
    if (tree / "onnx_opt/lib/onnxopt-cuda.so").exists():
        notices.append("==== onnxopt-cuda.so holds parts of NVIDIA's CUDA Toolkit, under that toolkit's licence")
    (metadata,) = tree.glob("*.dist-info")
    (metadata / "THIRD_PARTY_NOTICES.txt").write_text("\n\n".join(notices))


def main() -> None:
    wheel, destination = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        # conda-forge's start-up code asks for x86-64-v2, as numpy does, and no platform tag can say so.
        options = ["--disable-isa-ext-check", "--exclude=libcublas*", "--zip-compression-level=0", "-w", folder]
        subprocess.run([sys.executable, "-I", "-m", "auditwheel", "repair", *options, wheel], check=True)
        (repaired,) = Path(folder).iterdir()
        # InWheel packs even after an error, so only a finished wheel may reach the destination.
        finished = Path(folder, "finished.whl")
        with InWheel(repaired, finished) as tree:
            rename_symbols(tree)
            point_plugin_at_cublas(tree)
            write_notices(tree)
        shutil.move(finished, destination / repaired.name)
    print(destination / repaired.name)


if __name__ == "__main__":
    main()
