find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Optimizing the tests themselves would double the build's time and gain nothing.
add_compile_options(-O0)

# One program for each layer, from tests/<layer>/*.cc.
foreach(layer IN LISTS ONNXOPT_LAYERS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cc)
  if(sources)
    add_executable(${layer}_test ${sources})
    target_link_libraries(${layer}_test PRIVATE onnxopt_${layer} GTest::gmock_main)
    target_compile_definitions(${layer}_test PRIVATE ONNXOPT_MODELS="${PROJECT_SOURCE_DIR}/models")
    gtest_discover_tests(${layer}_test DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
  endif()
endforeach()
