# A user's project, which knows Fusible only as an installed package.
cmake_minimum_required(VERSION 3.22)
project(User LANGUAGES CXX)

find_package(Fusible 0.1 REQUIRED)
add_executable(user main.cpp)
target_link_libraries(user PRIVATE Fusible::fusible)
