cmake_minimum_required(VERSION 3.25)
project(lenet LANGUAGES CXX)

find_package(convtune 0.1 REQUIRED COMPONENTS nvidia)

add_executable(lenet main.cpp cpu_layers.cpp gpu_layers.cpp)
target_compile_features(lenet PRIVATE cxx_std_17)
target_link_libraries(lenet PRIVATE convtune::convtune nvidia::cublas nvidia::cudnn)
