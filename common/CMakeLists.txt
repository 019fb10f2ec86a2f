file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
qd_folder(common ${sources})
target_link_libraries(qd_common
    PUBLIC qd_kernels lib::cjson OpenSSL::Crypto
    PRIVATE CURL::libcurl lib::lapacke lib::yaml)
