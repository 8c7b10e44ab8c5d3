# CUDA programs as users build them: optimised, with line tables, for Turing and later.

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75 80-real 90-real 100-real 120-real)
endif()
enable_language(CUDA)

# C++20 for nvcc by flag: CMake knows it only from 3.25.2 on.
function(kernelight_cuda_objects target)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PUBLIC kernelight_options ${CMAKE_DL_LIBS})
  target_link_options(${target} PUBLIC ${KERNELIGHT_STATIC_RUNTIME})
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;-O3;-lineinfo;-Xcompiler=-Wall,-Wextra>"
    "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${KERNELIGHT_WERROR}>>:-Werror=all-warnings>")
endfunction()
