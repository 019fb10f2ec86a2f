# Finds the CUDA toolkit, cuBLAS and cuDNN. Sets QD_CUDA_MISSING to why the plug-in cannot be
# built, or else leaves it empty, enables the CUDA language and defines lib::cudnn.

# Whether the PCI bus has an NVIDIA display or 3D controller, which needs no driver to tell.
function(qd_has_nvidia_card result)
    set(${result} FALSE PARENT_SCOPE)
    file(GLOB devices /sys/bus/pci/devices/*)
    foreach(device IN LISTS devices)
        if(EXISTS "${device}/vendor" AND EXISTS "${device}/class")
            file(STRINGS "${device}/vendor" vendor)
            file(STRINGS "${device}/class" class)
            if(vendor STREQUAL "0x10de" AND class MATCHES "^0x03")
                set(${result} TRUE PARENT_SCOPE)
            endif()
        endif()
    endforeach()
    # Containers and WSL may show the driver but not the bus.
    if(EXISTS /dev/nvidiactl OR EXISTS /usr/lib/wsl/lib/libcuda.so.1)
        set(${result} TRUE PARENT_SCOPE)
    endif()
endfunction()

function(qd_find_cuda missing)
    set(${missing} "" PARENT_SCOPE)
    find_program(QD_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH
                 PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
    if(NOT QD_NVCC)
        set(${missing} "nvcc was not found" PARENT_SCOPE)
        return()
    endif()
    set(CUDAToolkit_NVCC_EXECUTABLE "${QD_NVCC}")
    get_filename_component(CUDAToolkit_BIN_DIR "${QD_NVCC}" DIRECTORY)
    find_package(CUDAToolkit QUIET)
    if(NOT CUDAToolkit_FOUND OR CUDAToolkit_VERSION VERSION_LESS 12)
        set(${missing} "${QD_NVCC} is not part of a CUDA toolkit of version 12 or later"
            PARENT_SCOPE)
        return()
    endif()

    find_path(QD_CUBLAS_INCLUDE_DIR cublas_v2.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
    find_path(QD_CUDNN_INCLUDE_DIR cudnn.h HINTS ENV CUDNN_ROOT ${CUDAToolkit_INCLUDE_DIRS}
              PATH_SUFFIXES include)
    find_library(QD_CUDNN_LIBRARY NAMES cudnn libcudnn.so.9
                 HINTS ENV CUDNN_ROOT ${CUDAToolkit_LIBRARY_DIR} PATH_SUFFIXES lib lib64)
    if(NOT TARGET CUDA::cublas OR NOT QD_CUBLAS_INCLUDE_DIR)
        set(${missing} "cuBLAS was not found" PARENT_SCOPE)
        return()
    elseif(NOT QD_CUDNN_INCLUDE_DIR OR NOT QD_CUDNN_LIBRARY)
        set(${missing} "cuDNN was not found" PARENT_SCOPE)
        return()
    endif()

    # Enabling the language is fatal if nvcc does not work, most often for want of a g++ it knows.
    if(NOT CMAKE_CUDA_COMPILER)
        set(probe "${CMAKE_CURRENT_BINARY_DIR}/nvcc-probe.cu")
        file(WRITE "${probe}" "__global__ void probe() {}\n")
        set(host "$ENV{CUDAHOSTCXX}")
        list(TRANSFORM host PREPEND "-ccbin=")
        execute_process(COMMAND "${QD_NVCC}" ${host} -ptx "${probe}" -o "${probe}.ptx"
                        RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
        if(failed)
            set(${missing} "${QD_NVCC} cannot compile:\n${output}" PARENT_SCOPE)
            return()
        endif()
        set(CMAKE_CUDA_COMPILER "${QD_NVCC}" CACHE FILEPATH "The CUDA compiler")
    endif()
    set(QD_CUDA_VERSION "${CUDAToolkit_VERSION}" PARENT_SCOPE)
endfunction()

if(QUADRILLE_CUDA)
    qd_find_cuda(QD_CUDA_MISSING)
else()
    set(QD_CUDA_MISSING "QUADRILLE_CUDA is off")
endif()

if(QD_CUDA_MISSING)
    message(NOTICE "This build is CPU-only: ${QD_CUDA_MISSING}.")
    qd_has_nvidia_card(has_card)
    if(has_card AND QUADRILLE_CUDA)
        message(NOTICE "This machine has an NVIDIA card. To use it (docs/gpu.md has more):\n"
            "  1. Install NVIDIA's driver, so that nvidia-smi lists the card.\n"
            "  2. Install g++, the CUDA Toolkit 12 or 13 and cuDNN 9 with its headers.\n"
            "  3. Put nvcc on the PATH or in /usr/local/cuda/bin, and build again.")
    endif()
    return()
endif()

# Code for a major version runs on all of its cards; newer cards compile the last one's PTX.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    if(QD_CUDA_VERSION VERSION_LESS 13)
        set(CMAKE_CUDA_ARCHITECTURES 70-real 80-real 90)
    else()
        set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
    endif()
endif()
enable_language(CUDA)
set(CMAKE_CUDA_FLAGS_RELEASE "-O2") # assertions stay on
add_library(lib::cudnn UNKNOWN IMPORTED)
set_target_properties(lib::cudnn PROPERTIES
    IMPORTED_LOCATION "${QD_CUDNN_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${QD_CUDNN_INCLUDE_DIR}")
message(STATUS "Building the CUDA plug-in with CUDA ${QD_CUDA_VERSION}")
