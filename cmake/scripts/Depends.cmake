# Run by cpack. The package depends on the programs' libraries but not on the plug-ins', which CPack
# would add too: it must install on a machine without CUDA.
set(work "${CPACK_QUADRILLE_BUILD_DIR}/generated/shlibdeps")
file(WRITE "${work}/debian/control" "")
execute_process(COMMAND dpkg-shlibdeps -O "${CPACK_QUADRILLE_BUILD_DIR}/bin/master"
                        "${CPACK_QUADRILLE_BUILD_DIR}/bin/client"
                WORKING_DIRECTORY "${work}" RESULT_VARIABLE failed
                OUTPUT_VARIABLE depends OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_VARIABLE problem)
if(failed)
    message(FATAL_ERROR "dpkg-shlibdeps, from the package dpkg-dev, failed: ${failed}\n${problem}")
endif()
string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${depends}")
