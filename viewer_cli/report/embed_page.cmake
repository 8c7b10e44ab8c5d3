# cmake -DOUTPUT=FILE.cc -P embed_page.cmake: writes page/ as the constants of html_file.h.
# The modules become one, without a bundler: their imports go, and main.js comes last. So top-level
# names must be unique, and only main.js may use another module's while it loads.
set(page "${CMAKE_CURRENT_LIST_DIR}/page")
file(GLOB_RECURSE modules "${page}/*.js")
list(REMOVE_ITEM modules "${page}/main.js")
set(Script "\n")
foreach(module IN LISTS modules ITEMS "${page}/main.js")
  file(READ "${module}" text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "\n${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(APPEND Script "${text}")
endforeach()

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
