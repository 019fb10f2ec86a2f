file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(qd_test_support STATIC ${support})
target_include_directories(qd_test_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(qd_test_support PUBLIC
    qd_master qd_client lib::cmocka lib::civetweb PNG::PNG JPEG::JPEG ZLIB::ZLIB)
target_compile_definitions(qd_test_support PUBLIC
    QD_SOURCE_DIR="${PROJECT_SOURCE_DIR}" QD_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_compile_options(qd_test_support PUBLIC -Wall -Wextra -Wno-unused-parameter
    -Wno-missing-field-initializers)

# Each FOLDER/test_NAME.c is one cmocka program, which ctest knows as FOLDER/NAME.
file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.c)
foreach(source IN LISTS tests)
    string(REGEX REPLACE "test_([^/]*)\\.c$" "\\1" name "${source}")
    string(REPLACE "/" "_" target "test_${name}")
    add_executable(${target} ${source})
    target_link_libraries(${target} PRIVATE qd_test_support)
    add_dependencies(${target} master client quadrille-cuda-double)
    add_test(NAME ${name} COMMAND ${target})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
endforeach()

add_subdirectory(cuda_double)
