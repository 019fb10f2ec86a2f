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

# Sets QD_CUDNN_HEADER and QD_CUDNN_SHARED to cuDNN 9's, both from under one prefix: CUDNN_ROOT if
# that is set, and otherwise the first of the usual ones that has both.
function(qd_find_cudnn missing)
    if(NOT "$ENV{CUDNN_ROOT}" STREQUAL "")
        get_filename_component(root "$ENV{CUDNN_ROOT}" ABSOLUTE)
        set(CUDNN_ROOT "${root}" CACHE PATH "The folder of cuDNN 9" FORCE)
    endif()
    if(CUDNN_ROOT)
        set(prefixes "${CUDNN_ROOT}")
        set(reason "CUDNN_ROOT is ${CUDNN_ROOT}, which has no include/cudnn.h")
    else()
        file(TO_CMAKE_PATH "$ENV{CMAKE_PREFIX_PATH}" named)
        list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND "/.." OUTPUT_VARIABLE toolkit)
        set(prefixes ${CMAKE_PREFIX_PATH} ${named} ${toolkit} "${CUDAToolkit_BIN_DIR}/.."
                     ${CMAKE_SYSTEM_PREFIX_PATH})
        set(reason "cuDNN was not found")
    endif()
    foreach(prefix IN LISTS prefixes)
        get_filename_component(prefix "${prefix}/" ABSOLUTE)
        set(include NOTFOUND)
        set(library NOTFOUND)
        find_path(include cudnn.h PATHS "${prefix}" NO_DEFAULT_PATH NO_CACHE
                  PATH_SUFFIXES include include/${CMAKE_LIBRARY_ARCHITECTURE})
        find_file(library libcudnn.so.9 PATHS "${prefix}" NO_DEFAULT_PATH NO_CACHE
                  PATH_SUFFIXES lib64 lib lib/${CMAKE_LIBRARY_ARCHITECTURE})
        if(NOT include)
            continue()
        endif()
        get_filename_component(header "${include}/cudnn.h" ABSOLUTE)
        # The preprocessor finds the version in whichever header a release or a package keeps it.
        list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE flags)
        execute_process(COMMAND "${CMAKE_C_COMPILER}" -E -dM ${flags} "${header}"
                        OUTPUT_VARIABLE macros ERROR_VARIABLE errors)
        if(NOT macros MATCHES "#define CUDNN_MAJOR ([0-9]+)")
            set(reason "${header} gives no version of cuDNN\n${errors}")
        elseif(NOT CMAKE_MATCH_1 EQUAL 9)
            set(reason "${header} is cuDNN ${CMAKE_MATCH_1}, and version 9 is needed")
        elseif(NOT library)
            set(reason "${prefix} has the header of cuDNN 9, but no lib/libcudnn.so.9")
        else()
            set(QD_CUDNN_HEADER "${header}" PARENT_SCOPE)
            get_filename_component(library "${library}" ABSOLUTE)
            set(QD_CUDNN_SHARED "${library}" PARENT_SCOPE)
            set(reason "")
            break()
        endif()
    endforeach()
    set(${missing} "${reason}" PARENT_SCOPE)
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
    if(NOT TARGET CUDA::cublas OR NOT QD_CUBLAS_INCLUDE_DIR)
        set(${missing} "cuBLAS was not found" PARENT_SCOPE)
        return()
    endif()
    qd_find_cudnn(reason)
    if(reason)
        set(${missing} "${reason}" PARENT_SCOPE)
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
    set(QD_CUDNN_HEADER "${QD_CUDNN_HEADER}" PARENT_SCOPE)
    set(QD_CUDNN_SHARED "${QD_CUDNN_SHARED}" PARENT_SCOPE)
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

# Code for a major version runs on all of its cards. Others compile the PTX of 90, which only a
# driver as new as the toolkit can do.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    if(QD_CUDA_VERSION VERSION_LESS 13)
        set(CMAKE_CUDA_ARCHITECTURES 70-real 80-real 90)
    else()
        set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
    endif()
    if(QD_CUDA_VERSION VERSION_GREATER_EQUAL 12.8)
        list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
    endif()
endif()
enable_language(CUDA)
set(CMAKE_CUDA_FLAGS_RELEASE "-O2") # assertions stay on
# The toolkit's folder may hold another cudnn.h, and a system folder cannot be put ahead of it. So a
# folder of ours, which has to come first, leads to the right one.
set(forwarding "${CMAKE_CURRENT_BINARY_DIR}/cudnn")
file(CONFIGURE OUTPUT "${forwarding}/cudnn.h" CONTENT "#include \"@QD_CUDNN_HEADER@\"\n" @ONLY)
add_library(lib::cudnn UNKNOWN IMPORTED)
set_target_properties(lib::cudnn PROPERTIES
    IMPORTED_LOCATION "${QD_CUDNN_SHARED}" INTERFACE_INCLUDE_DIRECTORIES "${forwarding}")
message(STATUS "Building the CUDA plug-in with CUDA ${QD_CUDA_VERSION} and ${QD_CUDNN_SHARED}")
