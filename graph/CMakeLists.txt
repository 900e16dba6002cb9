find_package(libzip CONFIG REQUIRED)
onnxopt_add_layer(
  PUBLIC absl::flat_hash_map absl::flat_hash_set absl::status_macros absl::statusor absl::str_format absl::strings
  PRIVATE Eigen3::Eigen libzip::zip ONNX::onnx protobuf::libprotobuf)

# Under ThreadSanitizer, protobuf's headers give messages another layout than the installed libraries have.
if(ONNXOPT_SANITIZE MATCHES thread)
  file(GLOB_RECURSE sources io/*.cc)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread SKIP_PRECOMPILE_HEADERS ON)
endif()
