# The report's page, which is embedded in the master, and the libraries of the run index.
function(qd_embed_page_part name)
    set(output "${PROJECT_BINARY_DIR}/generated/${name}.c")
    set(script "${PROJECT_SOURCE_DIR}/cmake/scripts/Embed.cmake")
    list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/master/report/page/" OUTPUT_VARIABLE inputs)
    add_custom_command(OUTPUT "${output}" DEPENDS ${inputs} "${script}" VERBATIM
        COMMAND "${CMAKE_COMMAND}" -DNAME=${name} "-DINPUTS=${inputs}" "-DOUTPUT=${output}"
                -P "${script}")
    target_sources(qd_page PRIVATE "${output}")
endfunction()

add_library(qd_page STATIC)
qd_embed_page_part(qd_page_html report.html)
qd_embed_page_part(qd_page_css report.css pictures.css)
qd_embed_page_part(qd_page_js base.js charts.js samples.js features.js summary.js
                   table_scores.js grid.js pictures.js regions.js main.js)

find_package(SQLite3 REQUIRED)
if(NOT TARGET lib::csv)
    qd_find_library(csv csv.h)
endif()
target_link_libraries(qd_master PRIVATE qd_page SQLite::SQLite3 lib::csv)

if(QUADRILLE_TESTS)
    add_executable(draw tests/master/export/draw.c)
    target_link_libraries(draw PRIVATE qd_master)
    set_target_properties(draw PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endif()
