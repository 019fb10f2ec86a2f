# Warnings for the product's C source.
function(qd_warnings target)
    set(flags -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
              -Wno-format-nonliteral -Wno-format-truncation -Wno-missing-field-initializers)
    if(QUADRILLE_WERROR)
        list(APPEND flags -Werror)
    endif()
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:${flags}>")
endfunction()

# Makes the library qd_<folder> from the given sources. Its include path holds a link to that
# folder alone, so a file sees only the folders that its target links: a wrong include fails.
function(qd_folder folder)
    set(root "${PROJECT_BINARY_DIR}/include/${folder}")
    file(MAKE_DIRECTORY "${root}")
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${root}/${folder}" SYMBOLIC)
    add_library(qd_${folder} STATIC ${ARGN})
    target_include_directories(qd_${folder} PUBLIC "${root}")
    qd_warnings(qd_${folder})
endfunction()

# Makes the library qd_<folder> from every source but main.c and the plug-ins, and the program
# bin/<folder>.
function(qd_program folder)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/main.c")
    list(FILTER sources EXCLUDE REGEX "_plugin\\.c$")
    qd_folder(${folder} ${sources})
    add_executable(${folder} main.c)
    target_link_libraries(${folder} PRIVATE qd_${folder})
    set_target_properties(${folder} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
    qd_warnings(${folder})
endfunction()
