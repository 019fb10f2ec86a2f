qd_program(master)
target_link_libraries(qd_master PUBLIC qd_common PRIVATE PNG::PNG JPEG::JPEG ZLIB::ZLIB lib::yaml)
