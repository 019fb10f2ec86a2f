# The contents of the wheel. pyproject.toml leads here.
cmake_minimum_required(VERSION 3.22)
project(QuadrilleWheel NONE)
get_filename_component(root "${PROJECT_SOURCE_DIR}/../.." ABSOLUTE)

set(QUADRILLE_BUILT "" CACHE PATH "A finished build to pack, in place of making one")
if(NOT QUADRILLE_BUILT)
    set(QUADRILLE_BUILT "${PROJECT_BINARY_DIR}/programs")
    separate_arguments(flags UNIX_COMMAND "$ENV{QUADRILLE_CMAKE_FLAGS}")
    include(ExternalProject)
    ExternalProject_Add(programs SOURCE_DIR "${root}" BINARY_DIR "${QUADRILLE_BUILT}"
                        CMAKE_ARGS -DQUADRILLE_TESTS=OFF ${flags} INSTALL_COMMAND "")
endif()

# The programs look for plug-ins in ../lib/quadrille.
foreach(program master client)
    install(PROGRAMS "${QUADRILLE_BUILT}/bin/${program}" DESTINATION quadrille/bin
            RENAME quadrille-${program})
endforeach()
install(DIRECTORY "${QUADRILLE_BUILT}/lib/quadrille" DESTINATION quadrille/lib OPTIONAL
        USE_SOURCE_PERMISSIONS)
install(DIRECTORY "${root}/python/package/" DESTINATION quadrille FILES_MATCHING PATTERN *.py
        PATTERN __pycache__ EXCLUDE)
# That module is one file, because users may also copy it to where the programs do not run.
install(FILES "${root}/python/quadrille.py" DESTINATION quadrille RENAME pytorch.py)
