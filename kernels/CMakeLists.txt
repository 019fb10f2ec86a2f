file(GLOB sources CONFIGURE_DEPENDS *.c cpu/*.c conformance/*.c device/*.c)
list(FILTER sources EXCLUDE REGEX "/cpu/(elementwise|matrices|stencil_loops|winograd_transforms)\\.c$")
qd_folder(kernels ${sources})
target_link_libraries(qd_kernels
    PUBLIC m Threads::Threads
    PRIVATE lib::dnnl OpenMP::OpenMP_C ${CMAKE_DL_LIBS})

# The inner loops are compiled once for each instruction set, and picked at start-up.
function(qd_element_kernels name)
    add_library(qd_elements_${name} OBJECT cpu/elementwise.c cpu/matrices.c
        cpu/stencil_loops.c cpu/winograd_transforms.c)
    target_include_directories(qd_elements_${name} PRIVATE "${PROJECT_BINARY_DIR}/include/kernels")
    target_compile_definitions(qd_elements_${name} PRIVATE
        QD_ELEMENTWISE=qd_elementwise_${name} QD_MATRICES=qd_matrices_${name}
        QD_STENCIL=qd_stencil_${name} QD_WINOGRAD=qd_winograd_${name})
    target_compile_options(qd_elements_${name} PRIVATE
        $<$<NOT:$<CONFIG:Debug>>:-O3> -fno-math-errno -fno-trapping-math -ffp-contract=fast ${ARGN})
    if(QUADRILLE_SANITIZE MATCHES address)
        # GCC would leave the stack poisoned where helpers are inlined into an unchecked function.
        target_compile_options(qd_elements_${name} PRIVATE -fno-sanitize-address-use-after-scope)
    endif()
    qd_warnings(qd_elements_${name})
    target_sources(qd_kernels PRIVATE $<TARGET_OBJECTS:qd_elements_${name}>)
endfunction()

qd_element_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    qd_element_kernels(avx2 -mavx2 -mfma)
    qd_element_kernels(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma
                       -mprefer-vector-width=512)
endif()

add_subdirectory(cuda)
