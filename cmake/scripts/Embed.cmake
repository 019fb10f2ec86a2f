# cmake -DNAME=SYMBOL -DINPUTS=FILES -DOUTPUT=FILE -P Embed.cmake: writes a C file that defines
# SYMBOL as the text of the files, one after another.
foreach(input IN LISTS INPUTS)
    file(READ "${input}" digits HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${digits}")
    string(APPEND all "${characters}\n")
endforeach()
file(WRITE "${OUTPUT}" "const char ${NAME}[] = {\n${all}0};\n")
