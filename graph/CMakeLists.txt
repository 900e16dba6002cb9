find_package(libzip CONFIG REQUIRED)
onnxopt_add_layer(
  PUBLIC absl::flat_hash_map absl::flat_hash_set absl::status_macros absl::statusor absl::str_format absl::strings
  PRIVATE Eigen3::Eigen libzip::zip ONNX::onnx protobuf::libprotobuf)
