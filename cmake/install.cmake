# What is installed beside the programs and the agent's CMake package: completion, the manual and the
# licences.

set(doc_folder "${CMAKE_INSTALL_DATADIR}/doc/kernelight")
install(FILES LICENSE NOTICE DESTINATION "${doc_folder}")

# The notices come from the packages that were linked, so they match whatever versions those are.
set(linked_packages libprotozero-dev libstdc++6)
set(licence_texts GPL-3)
if(NOT KERNELIGHT_AGENT_ONLY)
  list(APPEND linked_packages
    libabsl-dev libcli11-dev libdw-dev libprotobuf-dev libsqlite3-dev nlohmann-json3-dev
    libiberty-dev rapidjson-dev zlib1g-dev)
  list(APPEND licence_texts Apache-2.0 GPL-2 LGPL-3)
  if(ZSTD_ARCHIVE)
    list(APPEND linked_packages libzstd-dev)
  endif()
endif()
set(missing_notices "")
function(kernelight_install_notice path name)
  if(EXISTS "${path}")
    file(REAL_PATH "${path}" path)
    install(FILES "${path}" DESTINATION "${doc_folder}/third-party" RENAME "${name}")
  else()
    set(missing_notices ${missing_notices} "${name}" PARENT_SCOPE)
  endif()
endfunction()
foreach(package IN LISTS linked_packages)
  kernelight_install_notice("${KERNELIGHT_LIBRARY_ROOT}/usr/share/doc/${package}/copyright"
    "${package}.copyright")
endforeach()
foreach(licence IN LISTS licence_texts)
  kernelight_install_notice("/usr/share/common-licenses/${licence}" "${licence}")
endforeach()
if(missing_notices)
  list(JOIN missing_notices ", " missing_notices)
  install(CODE "message(WARNING \"This system has no ${missing_notices} for ${doc_folder}/third-party. \
Add those notices before you pass this install on.\")")
endif()
execute_process(
  COMMAND dpkg-query "--admindir=${KERNELIGHT_LIBRARY_ROOT}/var/lib/dpkg" --show ${linked_packages}
  OUTPUT_VARIABLE versions ERROR_QUIET)
string(REGEX REPLACE "libstdc\\+\\+6[^\n]*" "libstdc++\t${CMAKE_CXX_COMPILER_VERSION}"
  versions "${versions}")
file(WRITE "${PROJECT_BINARY_DIR}/versions.txt" "${versions}")
install(FILES "${PROJECT_BINARY_DIR}/versions.txt" DESTINATION "${doc_folder}/third-party")

if(KERNELIGHT_AGENT_ONLY)
  return()
endif()

install(FILES README.md CHANGELOG.md DESTINATION "${doc_folder}")
install(DIRECTORY docs DESTINATION "${doc_folder}")

set(shells bash zsh fish)
set(completion_paths
  bash-completion/completions/kernelight
  zsh/site-functions/_kernelight
  fish/vendor_completions.d/kernelight.fish)
set(completion_scripts "")
foreach(shell path IN ZIP_LISTS shells completion_paths)
  set(script "${PROJECT_BINARY_DIR}/share/${path}")
  get_filename_component(folder "${path}" DIRECTORY)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/${folder}")
  add_custom_command(OUTPUT "${script}" COMMAND kernelight completion ${shell} > "${script}"
    DEPENDS kernelight VERBATIM)
  install(FILES "${script}" DESTINATION "${CMAKE_INSTALL_DATADIR}/${folder}")
  list(APPEND completion_scripts "${script}")
endforeach()
add_custom_target(kernelight_completion ALL DEPENDS ${completion_scripts})
