onnxopt_add_layer(PUBLIC onnxopt_graph PRIVATE absl::node_hash_map)
