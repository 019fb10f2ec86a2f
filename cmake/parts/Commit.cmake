# The commit that --version names. It is looked up at every build, and has a source file to itself.
set(commit_source "${PROJECT_BINARY_DIR}/generated/commit.c")
add_custom_target(qd_find_commit BYPRODUCTS "${commit_source}" VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${commit_source}"
            -P "${PROJECT_SOURCE_DIR}/cmake/scripts/Commit.cmake"
    COMMENT "Looking up the commit")
add_library(qd_commit STATIC "${commit_source}")
add_dependencies(qd_commit qd_find_commit)
target_link_libraries(qd_common PRIVATE qd_commit)
