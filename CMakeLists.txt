cmake_minimum_required(VERSION 3.22)
project(Quadrille VERSION 0.2.0 LANGUAGES C)

option(QUADRILLE_CUDA "Build the CUDA plug-in if nvcc is found" ON)
option(QUADRILLE_TESTS "Build the tests and benchmarks" ON)
option(QUADRILLE_WERROR "Treat warnings in the product's source as errors" OFF)
set(QUADRILLE_SANITIZE "" CACHE STRING "Sanitizers, for example address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1") # assertions stay on
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE QD_VERSION="${PROJECT_VERSION}")
if(QUADRILLE_SANITIZE)
    set(CMAKE_C_FLAGS_RELEASE "-O1 -g1") # more would take longer to compile than it saves
    add_compile_options(
        "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${QUADRILLE_SANITIZE};-fno-sanitize-recover=all>")
    add_link_options("-fsanitize=${QUADRILLE_SANITIZE}")
endif()

include(cmake/Folders.cmake)
include(cmake/Libraries.cmake)

add_subdirectory(kernels)
add_subdirectory(common)
add_subdirectory(client)
add_subdirectory(master)
if(QUADRILLE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

# What one subject adds to the targets above: its libraries, plug-ins and further tests.
file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part IN LISTS parts)
    include("${part}")
endforeach()
