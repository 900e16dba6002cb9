find_package(CLI11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(random_graphs ${sources})
target_link_libraries(random_graphs PRIVATE onnxopt_passes absl::str_format CLI11::CLI11)
onnxopt_precompile_headers(random_graphs)
set_target_properties(random_graphs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_test(NAME random_graphs COMMAND random_graphs --count 3000 --floors ${CMAKE_CURRENT_SOURCE_DIR}/floors.txt)
onnxopt_add_python_test(random_graphs/onnxruntime ALSO_NEWEST
  ${CMAKE_CURRENT_SOURCE_DIR}/judge.py --driver $<TARGET_FILE:random_graphs> --seed 3000 --count 600)
