# cmake -DESBUILD=PROGRAM -DOUTPUT=FILE.cc -P embed_page.cmake: writes page/ as the constants of
# html_file.h.
set(page "${CMAKE_CURRENT_LIST_DIR}/page")
execute_process(
  COMMAND "${ESBUILD}" main.js --bundle --format=esm --charset=utf8 --log-level=warning
  WORKING_DIRECTORY "${page}" OUTPUT_VARIABLE Script COMMAND_ERROR_IS_FATAL ANY)

file(GLOB_RECURSE sheets "${page}/*.css")
set(Style "\n")
foreach(sheet IN LISTS sheets)
  file(READ "${sheet}" text)
  string(APPEND Style "${text}")
endforeach()

set(code "#include \"viewer_cli/report/html_file.h\"\n\nnamespace klt::viewer::report {\n")
foreach(name IN ITEMS Script Style)
  if("${${name}}" MATCHES "</script|</style|<!--|\\)page\"")
    message(FATAL_ERROR "The page's code holds ${CMAKE_MATCH_0}, which would end it early.")
  endif()
  string(SHA256 digest "${${name}}")
  string(APPEND code "const char kPage${name}[] = R\"page(${${name}})page\";\n"
                     "const char kPage${name}Sha256[] = \"${digest}\";\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}}\n")
