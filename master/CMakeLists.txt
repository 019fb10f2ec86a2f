qd_program(master)
target_link_libraries(qd_master PUBLIC qd_common
    PRIVATE PNG::PNG JPEG::JPEG ZLIB::ZLIB CURL::libcurl)

# The list behind qd_master_commands.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/commands" commands/*.c)
file(GLOB shared CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/commands" commands/*.h)
list(TRANSFORM shared REPLACE "\\.h$" ".c")
list(REMOVE_ITEM commands ${shared})
list(TRANSFORM commands REPLACE "(.*)\\.c" "DO(\\1)")
list(JOIN commands " " commands)
file(CONFIGURE OUTPUT command_list.h CONTENT "#define QD_EACH_COMMAND(DO) ${commands}\n")
target_include_directories(qd_master PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
