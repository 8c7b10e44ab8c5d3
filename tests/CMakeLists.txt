if(KERNELIGHT_HAS_CUDA)
  add_subdirectory(gpu)
endif()
