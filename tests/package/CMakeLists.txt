# A project of its own, in C, which the tests build against the installed package.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

find_package(kernelight 0.1 REQUIRED)
add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE kernelight::agent)
