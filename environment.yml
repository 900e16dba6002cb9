name: onnx-opt
channels:
  - conda-forge
dependencies:
  # Toolchain. gcc 14 would need a newer libstdc++ than Debian 12 has.
  - gxx_linux-64=13
  - gxx=13
  - cmake
  - ninja
  - ccache
  - clang-tools=22
  - clang-22 # clang-tidy takes its built-in headers from here
  # Libraries
  - libonnx=1.22
  - libprotobuf
  - libabseil>=20260526 # the first with status macros
  - openblas
  - eigen
  - cli11
  - nlohmann_json
  - libzip
  # Tests and checks
  - gtest
  - gmock
  - python=3.11
  - numpy
  - onnx=1.22
  - onnxruntime=*=*cpu*
  - pytest
  - ruff
  - mypy
  - pip
