find_package(nlohmann_json CONFIG REQUIRED)
onnxopt_add_layer(PUBLIC absl::statusor PRIVATE onnxopt_passes nlohmann_json::nlohmann_json)
target_include_directories(onnxopt_api PUBLIC .)
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS ONNXOPT_VERSION="${PROJECT_VERSION}")
