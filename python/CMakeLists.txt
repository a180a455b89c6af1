# The wheel: the command, libconvtune and the extension module. pyproject.toml starts the build here.
cmake_minimum_required(VERSION 3.25)
project(convtune_wheel LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# The environment's choice, or else NVIDIA's wheels where the build runs, or else the system's.
execute_process(COMMAND ${Python_EXECUTABLE} -P ${CMAKE_CURRENT_SOURCE_DIR}/convtune/_nvidia.py
                OUTPUT_VARIABLE CONVTUNE_NVIDIA_ROOTS OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
if(NOT "$ENV{CONVTUNE_NVIDIA_ROOTS}" STREQUAL "")
  set(CONVTUNE_NVIDIA_ROOTS "$ENV{CONVTUNE_NVIDIA_ROOTS}")
endif()
set(CONVTUNE_NVIDIA_ROOTS "${CONVTUNE_NVIDIA_ROOTS}" CACHE STRING "" FORCE)
# PyTorch decides which minor release of NVRTC is installed, so the package loads its builtins by itself.
set(CONVTUNE_ANY_NVRTC_MINOR ON)
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_subdirectory(.. convtune EXCLUDE_FROM_ALL)
set(CMAKE_UNITY_BUILD OFF)

set(wheels_major 13)
if("$ENV{CONVTUNE_CUDA}" STREQUAL "12")
  set(wheels_major 12)
endif()
get_directory_property(found_major DIRECTORY .. DEFINITION cuda_major)
if(NOT found_major EQUAL wheels_major)
  message(FATAL_ERROR "The build found CUDA ${found_major}, and the package would install CUDA ${wheels_major}'s wheels. "
                      "Set CONVTUNE_CUDA=${found_major}, or CONVTUNE_NVIDIA_ROOTS.")
endif()

nanobind_add_module(_native native/module.cc)
target_compile_features(_native PRIVATE cxx_std_20)
target_link_libraries(_native PRIVATE convtune::convtune nvidia::cudart ${CMAKE_DL_LIBS})
convtune_warnings(_native)
add_dependencies(_native convtune)

# Everything native lies two folders below site-packages, and finds NVIDIA's wheels there as PyTorch does.
set(runpath cu13 cudnn cuda_runtime cuda_nvrtc cublas)
list(TRANSFORM runpath REPLACE .+ $ORIGIN/../../nvidia/\\0/lib)
set_target_properties(convtune convtune_library PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;${runpath}"
                                                           INSTALL_RPATH_USE_LINK_PATH OFF BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS _native LIBRARY DESTINATION convtune)
file(WRITE ${PROJECT_BINARY_DIR}/cuda-major.txt "${found_major}\n")
install(FILES ${PROJECT_BINARY_DIR}/cuda-major.txt DESTINATION convtune)
install(PROGRAMS $<TARGET_FILE:convtune> DESTINATION convtune/bin)
# A wheel has no links, so each library goes in once, by its soname.
install(PROGRAMS $<TARGET_FILE:convtune_library> DESTINATION convtune/lib
        RENAME $<TARGET_SONAME_FILE_NAME:convtune_library>)
foreach(library fmt::fmt tomlplusplus::tomlplusplus)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    install(PROGRAMS $<TARGET_FILE:${library}> DESTINATION convtune/lib RENAME $<TARGET_SONAME_FILE_NAME:${library}>)
  endif()
endforeach()
