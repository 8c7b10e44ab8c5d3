# A project of its own, in C, which the tests build against the installed package or, with
# -DKERNELIGHT_URL=URL, against a git repository.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

if(KERNELIGHT_URL)
  include(FetchContent)
  FetchContent_Declare(kernelight GIT_REPOSITORY "${KERNELIGHT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(kernelight)
else()
  find_package(kernelight 0.1 REQUIRED)
endif()

add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE kernelight::agent)

if(TARGET kernelight::cli)
  add_custom_command(TARGET consumer POST_BUILD COMMAND kernelight::cli --version)
endif()
