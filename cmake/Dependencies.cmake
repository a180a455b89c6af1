find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)
find_package(benchmark REQUIRED)

# NVRTC compiles all device code at run time, so the build needs headers and libraries but no nvcc.
function(convtune_find_nvidia name header)
  set(hints ENV CUDA_HOME /usr/local/cuda)
  find_path(CONVTUNE_${name}_INCLUDE ${header} HINTS ${hints} PATH_SUFFIXES include REQUIRED)
  find_library(CONVTUNE_${name}_LIBRARY ${name} HINTS ${hints} PATH_SUFFIXES lib64 lib REQUIRED)
  add_library(nvidia::${name} SHARED IMPORTED)
  set_target_properties(nvidia::${name} PROPERTIES IMPORTED_LOCATION ${CONVTUNE_${name}_LIBRARY}
                                                   INTERFACE_INCLUDE_DIRECTORIES ${CONVTUNE_${name}_INCLUDE})
endfunction()

convtune_find_nvidia(cudart cuda_runtime_api.h)
convtune_find_nvidia(nvrtc nvrtc.h)
convtune_find_nvidia(cublas cublas_v2.h)
convtune_find_nvidia(cudnn cudnn.h)
