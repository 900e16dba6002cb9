add_executable(sample_plans sample_plans.cc)
target_link_libraries(sample_plans PRIVATE onnxopt_verify)

add_executable(work_estimates work_estimates.cc)
target_link_libraries(work_estimates PRIVATE onnxopt_runtime)

add_subdirectory(cuda)
