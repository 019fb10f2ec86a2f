include("${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake")
set(plugin_folder "${PROJECT_BINARY_DIR}/lib/quadrille")
if(QD_CUDA_MISSING)
    file(REMOVE "${plugin_folder}/libquadrille-cuda.so") # from an earlier configuration
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c *.cu)
add_library(quadrille-cuda MODULE ${sources} ../error.c)
target_include_directories(quadrille-cuda PRIVATE "${PROJECT_BINARY_DIR}/include/kernels")
target_link_libraries(quadrille-cuda PRIVATE lib::cudnn CUDA::cublas Threads::Threads)
target_link_options(quadrille-cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
# clang-tidy cannot read nvcc's commands. It sees these sources in the test double's build.
set_target_properties(quadrille-cuda PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${plugin_folder}" EXPORT_COMPILE_COMMANDS OFF
    CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static
    C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)

qd_warnings(quadrille-cuda)
set(flags --extended-lambda -Xcompiler=-Wall,-Wextra)
if(QUADRILLE_WERROR)
    list(APPEND flags --Werror=all-warnings -Xcompiler=-Werror)
endif()
target_compile_options(quadrille-cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")

# The GPU bundle's time by kernel.
if(QUADRILLE_TESTS AND TARGET CUDA::cupti)
    find_path(QD_CUPTI_INCLUDE_DIR cupti.h HINTS "${QD_CUBLAS_INCLUDE_DIR}"
              "${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include")
    if(QD_CUPTI_INCLUDE_DIR)
        add_library(quadrille-timeline MODULE "${PROJECT_SOURCE_DIR}/tests/kernels/timeline.c")
        target_include_directories(quadrille-timeline SYSTEM PRIVATE "${QD_CUPTI_INCLUDE_DIR}")
        target_link_libraries(quadrille-timeline PRIVATE CUDA::cupti)
        qd_warnings(quadrille-timeline)
        set_target_properties(quadrille-timeline PROPERTIES EXPORT_COMPILE_COMMANDS OFF
            LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
    endif()
endif()
