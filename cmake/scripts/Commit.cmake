# cmake -DSOURCE=DIR -DOUTPUT=FILE -P Commit.cmake: writes the C file that defines qd_build_commit.
# The file is touched only when the commit changes.
if(EXISTS "${SOURCE}/.git")
    execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
                    WORKING_DIRECTORY "${SOURCE}" OUTPUT_VARIABLE commit
                    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit)
    set(commit unknown)
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "const char qd_build_commit[] = \"${commit}\";\n")
