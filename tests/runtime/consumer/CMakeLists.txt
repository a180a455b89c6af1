# A project of someone else's. It takes convtune from the git URL CONVTUNE_URL if that is set, else from an install.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

if(CONVTUNE_URL)
  include(FetchContent)
  FetchContent_Declare(convtune GIT_REPOSITORY ${CONVTUNE_URL} GIT_TAG ${CONVTUNE_TAG})
  FetchContent_MakeAvailable(convtune)
else()
  find_package(convtune 0.1 REQUIRED)
endif()

add_executable(from_c consumer.c)
add_executable(from_cpp consumer.cpp)
set_target_properties(from_c from_cpp PROPERTIES C_STANDARD 99 CXX_STANDARD 17)
foreach(program from_c from_cpp)
  target_link_libraries(${program} PRIVATE convtune::convtune)
  target_compile_options(${program} PRIVATE -Wall -Wextra -Wpedantic -Werror)
endforeach()
