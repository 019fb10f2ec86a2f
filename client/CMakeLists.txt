qd_program(client)
target_link_libraries(qd_client PUBLIC qd_common PRIVATE lib::civetweb)
