# The CUDA plug-in's own sources, built for the host against a strict imitation of the CUDA runtime,
# cuBLAS and cuDNN. It needs no toolkit.
enable_language(CXX)
set(CMAKE_CXX_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

file(GLOB kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/cuda/*.cu")
file(GLOB sources CONFIGURE_DEPENDS *.cpp "${PROJECT_SOURCE_DIR}/kernels/cuda/*.c")
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++")
add_library(quadrille-cuda-double SHARED ${sources} ${kernels})
target_include_directories(quadrille-cuda-double PUBLIC include PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(quadrille-cuda-double PRIVATE qd_kernels)
target_link_options(quadrille-cuda-double PRIVATE LINKER:--exclude-libs,ALL)
target_compile_options(quadrille-cuda-double PRIVATE
    -O3 -fno-trapping-math -fno-math-errno -Wall -Wextra $<$<BOOL:${QUADRILLE_WERROR}>:-Werror>)
qd_warnings(quadrille-cuda-double)
set_target_properties(quadrille-cuda-double PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

add_library(quadrille-timeline-double MODULE ../kernels/timeline.c)
target_link_libraries(quadrille-timeline-double PRIVATE quadrille-cuda-double)
qd_warnings(quadrille-timeline-double)
set_target_properties(quadrille-timeline-double PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# These tests call the double directly, as well as through the plug-in.
foreach(test IN ITEMS cuda_double_misuse kernels_cuda_backend kernels_device)
    target_link_libraries(test_${test} PRIVATE quadrille-cuda-double)
endforeach()
add_dependencies(test_kernels_training quadrille-cuda-double)
if(TARGET quadrille-cuda)
    add_dependencies(test_kernels_gpu quadrille-cuda)
endif()

# Plug-ins from other versions of the interface, for the loader to refuse.
foreach(field IN ITEMS version ops_size)
    add_library(stale-${field} MODULE ../kernels/stale_plugin.c)
    target_include_directories(stale-${field} PRIVATE "${PROJECT_SOURCE_DIR}")
    target_compile_definitions(stale-${field} PRIVATE STALE_FIELD=${field})
    add_dependencies(test_kernels_device stale-${field})
endforeach()
add_dependencies(test_kernels_first_use stale-version)
