cmake_minimum_required(VERSION 3.13)
project(consumer C CXX)

find_package(dagring 0.1 REQUIRED)

add_executable(cmake-c consumer.c)
target_link_libraries(cmake-c dagring::dagring)

add_executable(cmake-static-c++ consumer.cpp)
target_link_libraries(cmake-static-c++ dagring::static)
