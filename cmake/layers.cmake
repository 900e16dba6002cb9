# Each layer is a folder and a target, and may include only the layers before it.
set(ONNXOPT_LAYERS graph patterns target einsum runtime verify passes api tools python)

# Makes the library onnxopt_<folder> from every source file below the calling folder.
function(onnxopt_add_layer)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME layer)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(onnxopt_${layer} STATIC ${sources})
  target_include_directories(onnxopt_${layer} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(onnxopt_${layer} ${ARGN})
  onnxopt_precompile_headers(onnxopt_${layer})
endfunction()

add_custom_target(onnxopt_check_layers ALL
  COMMAND ${CMAKE_COMMAND} "-DLAYERS=${ONNXOPT_LAYERS}" -P cmake/check_layers.cmake
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  VERBATIM)
