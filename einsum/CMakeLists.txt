onnxopt_add_layer(PUBLIC onnxopt_target PRIVATE absl::node_hash_map)
