# The plug-in behind `score.features: FILE.onnx`, where ONNX Runtime is found.
set(QUADRILLE_ONNXRUNTIME "$ENV{QUADRILLE_ONNXRUNTIME}" CACHE PATH
    "The folder with ONNX Runtime's include/ and lib/, unless the system has it")
find_path(onnxruntime_INCLUDE_DIR onnxruntime_c_api.h HINTS "${QUADRILLE_ONNXRUNTIME}/include"
    PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(onnxruntime_LIBRARY onnxruntime HINTS "${QUADRILLE_ONNXRUNTIME}/lib")
if(onnxruntime_INCLUDE_DIR AND onnxruntime_LIBRARY)
    add_executable(quadrille-onnx master/eval/onnx_runtime_plugin.c kernels/error.c)
    target_include_directories(quadrille-onnx PRIVATE "${PROJECT_BINARY_DIR}/include/kernels"
        "${PROJECT_BINARY_DIR}/include/common")
    target_include_directories(quadrille-onnx SYSTEM PRIVATE "${onnxruntime_INCLUDE_DIR}")
    target_link_libraries(quadrille-onnx PRIVATE "${onnxruntime_LIBRARY}")
    # Its own libraries may be newer than the linker's, and are found when the program starts.
    target_link_options(quadrille-onnx PRIVATE LINKER:--allow-shlib-undefined)
    set_target_properties(quadrille-onnx PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/quadrille")
    qd_warnings(quadrille-onnx)
endif()
