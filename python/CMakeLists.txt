# The package as the wheel has it, but of links: PYTHONPATH=build/python imports it.
set(package "${PROJECT_BINARY_DIR}/python/kernelight")
file(REMOVE_RECURSE "${package}")
file(MAKE_DIRECTORY "${package}/_native")
file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/kernelight" kernelight/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/kernelight/${module}" "${package}/${module}" SYMBOLIC)
endforeach()
foreach(folder IN ITEMS bin lib)
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/${folder}" "${package}/_native/${folder}" SYMBOLIC)
endforeach()

# For the GPU tests, which find it in the same place of an unpacked tarball.
install(DIRECTORY kernelight DESTINATION python COMPONENT gpu-tests EXCLUDE_FROM_ALL
  PATTERN __pycache__ EXCLUDE)
install(CODE [[file(CREATE_LINK ../.. "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/python/kernelight/_native" SYMBOLIC)]]
  COMPONENT gpu-tests EXCLUDE_FROM_ALL)
