cmake_minimum_required(VERSION 3.25)
project(convtune VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Finds the fastest correct way to run each convolution")

option(CONVTUNE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CONVTUNE_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Folders.cmake)
include(cmake/Embed.cmake)

set(CONVTUNE_LIBRARY_FOLDERS core kernels providers cache runtime)
set(CONVTUNE_FOLDERS ${CONVTUNE_LIBRARY_FOLDERS} bench tuner formats report cli)
foreach(folder IN LISTS CONVTUNE_FOLDERS)
  add_subdirectory(${folder})
endforeach()

include(cmake/Install.cmake)

if(CONVTUNE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
