find_package(CLI11 CONFIG REQUIRED)
add_executable(onnx-opt main.cc)
target_link_libraries(onnx-opt PRIVATE onnxopt_api absl::str_format absl::strings CLI11::CLI11)
set_target_properties(onnx-opt PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
