# A user's project. The test copies it out of the checkout, with the README's example beside it.
cmake_minimum_required(VERSION 3.16)
project(example LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(graphopt REQUIRED)
add_executable(example example.cpp)
target_link_libraries(example PRIVATE graphopt::graphopt)
