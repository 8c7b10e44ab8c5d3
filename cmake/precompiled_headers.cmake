# kernelight_precompile(TARGET [HEADERS...]): the standard library's usual headers, and these.
# Parsing them is over a third of the time to build or lint a file. scripts/lint makes Clang's twins.
function(kernelight_precompile target)
  if(KERNELIGHT_PCH)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <chrono> <cmath> <filesystem> <fstream> <functional> <iostream> <map> <memory>
      <mutex> <optional> <set> <span> <string> <thread> <variant> <vector> ${ARGN})
  endif()
endfunction()

# kernelight_reuse_precompiled(TARGET NAMES...): the targets kernelight_NAME use TARGET's headers.
function(kernelight_reuse_precompiled target)
  if(KERNELIGHT_PCH)
    foreach(name IN LISTS ARGN)
      target_precompile_headers(kernelight_${name} REUSE_FROM ${target})
    endforeach()
  endif()
endfunction()
