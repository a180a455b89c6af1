# A project of someone else's, with an exported choices.hpp beside this file. It links nothing of convtune's, and only
# borrows NVIDIA_SEARCH, which names cmake/Nvidia.cmake, to find cuDNN and the CUDA runtime.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

include(${NVIDIA_SEARCH})

add_executable(run_choices run_choices.cpp)
set_target_properties(run_choices PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_link_libraries(run_choices PRIVATE nvidia::cudnn)
target_compile_options(run_choices PRIVATE -O1 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
