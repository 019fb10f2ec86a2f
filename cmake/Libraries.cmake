find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)

# Defines lib::<name>. These libraries ship no CMake package, or one that fails to load with
# only the -dev package installed (CivetWeb) or without OpenCL's headers (oneDNN).
function(qd_find_library name header)
    find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
    find_library(${name}_LIBRARY ${name} REQUIRED)
    add_library(lib::${name} UNKNOWN IMPORTED)
    set_target_properties(lib::${name} PROPERTIES
        IMPORTED_LOCATION "${${name}_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()

qd_find_library(civetweb civetweb.h)
qd_find_library(cjson cjson/cJSON.h)
qd_find_library(dnnl dnnl.h)
qd_find_library(lapacke lapacke.h)
qd_find_library(yaml yaml.h)
if(QUADRILLE_TESTS)
    qd_find_library(cmocka cmocka.h)
endif()
