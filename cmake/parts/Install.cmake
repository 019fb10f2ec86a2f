# `cmake --install`, and the .deb that `cpack` makes of the same files.
set(manuals "${PROJECT_BINARY_DIR}/generated/manuals")
add_executable(qd_write_manuals packaging/manuals.c)
target_link_libraries(qd_write_manuals PRIVATE qd_master qd_client)
set_target_properties(qd_write_manuals PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/generated")
qd_warnings(qd_write_manuals)
set(pages "${manuals}/quadrille-master.1" "${manuals}/quadrille-client.1")
add_custom_command(OUTPUT ${pages} "${manuals}/completion.bash" DEPENDS qd_write_manuals
    COMMAND qd_write_manuals "${manuals}" VERBATIM)
add_custom_target(manuals ALL DEPENDS ${pages})

# The folders are fixed, because the programs look for plug-ins in ../lib/quadrille. Files are
# copied as they were built, so a plug-in keeps its path to libraries outside the system's folders.
foreach(program master client)
    install(PROGRAMS "$<TARGET_FILE:${program}>" DESTINATION bin RENAME quadrille-${program})
    install(FILES "${manuals}/completion.bash" DESTINATION share/bash-completion/completions
            RENAME quadrille-${program})
endforeach()
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/quadrille" DESTINATION lib OPTIONAL
        USE_SOURCE_PERMISSIONS)
install(FILES ${pages} DESTINATION share/man/man1)
install(DIRECTORY configs DESTINATION share/quadrille)
install(DIRECTORY python DESTINATION share/quadrille PATTERN __pycache__ EXCLUDE
        PATTERN package EXCLUDE)
install(PROGRAMS scripts/export-extractor.py DESTINATION share/quadrille OPTIONAL)
install(DIRECTORY docs DESTINATION share/doc/quadrille)
install(FILES README.md DESTINATION share/doc/quadrille OPTIONAL)
install(FILES LICENSE DESTINATION share/doc/quadrille RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME quadrille)
set(CPACK_PACKAGE_CONTACT "The Quadrille contributors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "trains grids of coevolving GANs")
set(CPACK_PACKAGE_DESCRIPTION
    "A master coordinates clients that train the cells of a grid, on CPUs or GPUs,
and turns their generators into scored mixtures, samples and reports.")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS dataset-fashion-mnist)
set(CPACK_QUADRILLE_BUILD_DIR "${PROJECT_BINARY_DIR}")
set(CPACK_PROJECT_CONFIG_FILE "${PROJECT_SOURCE_DIR}/cmake/scripts/Depends.cmake")
include(CPack)
