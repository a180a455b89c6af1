# Finds the CUDA runtime, NVRTC, cuBLAS and cuDNN, as the targets nvidia::cudart, nvidia::nvrtc, nvidia::cublas and
# nvidia::cudnn. NVRTC compiles all device code at run time, so the build needs headers and libraries but no nvcc,
# which rules out FindCUDAToolkit.
#
# It looks under the folders of CONVTUNE_NVIDIA_ROOTS, or where system packages go if that is empty. scripts/setup runs
# this file as a script, which prints `CUDA 13.0, cuDNN 9.19` or fails, so that it and the build cannot disagree.
cmake_minimum_required(VERSION 3.25)

set(nvidia_roots ${CONVTUNE_NVIDIA_ROOTS})
if(NOT nvidia_roots)
  set(nvidia_roots $ENV{CUDNN_HOME} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda /usr/local /usr)
endif()
cmake_host_system_information(RESULT processor QUERY OS_PLATFORM)
string(REPLACE aarch64 sbsa toolkit_target targets/${processor}-linux)
set(nvidia_include_suffixes include include/cccl include/${processor}-linux-gnu ${toolkit_target}/include
                            ${toolkit_target}/include/cccl)
set(nvidia_lib_suffixes lib64 lib lib/${processor}-linux-gnu ${toolkit_target}/lib)

function(convtune_lacks reason)
  if(CMAKE_SCRIPT_MODE_FILE)
    execute_process(COMMAND ${CMAKE_COMMAND} -E echo "${reason}")
  endif()
  list(JOIN nvidia_roots ", " places)
  message(FATAL_ERROR "${reason} (looked under ${places}). Run scripts/setup, or set CONVTUNE_NVIDIA_ROOTS.")
endfunction()

# Sets `result` to the folder that holds `file`; `kind` is include or lib. Nothing is cached, so new roots take effect.
function(convtune_locate result kind file)
  foreach(root IN LISTS nvidia_roots)
    foreach(suffix IN LISTS nvidia_${kind}_suffixes)
      if(EXISTS ${root}/${suffix}/${file})
        set(${result} ${root}/${suffix} PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endforeach()
  convtune_lacks("${file} is missing")
endfunction()

function(convtune_read_define result header name)
  file(STRINGS ${header} line REGEX "^#define +${name} +[0-9]+")
  if(NOT line MATCHES " ([0-9]+)")
    convtune_lacks("${header} does not define ${name}")
  endif()
  set(${result} ${CMAKE_MATCH_1} PARENT_SCOPE)
endfunction()

convtune_locate(cudart_include include cuda_runtime_api.h)
convtune_read_define(cuda_number ${cudart_include}/cuda_runtime_api.h CUDART_VERSION)
math(EXPR cuda_major "${cuda_number} / 1000")
math(EXPR cuda_minor "${cuda_number} % 1000 / 10")
if(cuda_number LESS 12080)
  convtune_lacks("CUDA ${cuda_major}.${cuda_minor} is too old: convtune needs 12.8 or newer")
endif()

convtune_locate(cudnn_include include cudnn_version.h)
convtune_read_define(cudnn_major ${cudnn_include}/cudnn_version.h CUDNN_MAJOR)
convtune_read_define(cudnn_minor ${cudnn_include}/cudnn_version.h CUDNN_MINOR)
if(NOT cudnn_major EQUAL 9)
  convtune_lacks("cuDNN ${cudnn_major}.${cudnn_minor} will not do: convtune needs cuDNN 9")
endif()

convtune_locate(nvrtc_include include nvrtc.h)
convtune_locate(cublas_include include cublas_v2.h)
# The runtime's headers include these, but wheels and conda ship them in packages of their own.
convtune_locate(crt_include include crt/host_config.h)
convtune_locate(cccl_include include nv/target)
list(APPEND cudart_include ${crt_include} ${cccl_include})

# By soname, since wheels have no libcudnn.so.
set(cudart_soname libcudart.so.${cuda_major})
set(nvrtc_soname libnvrtc.so.${cuda_major})
set(cublas_soname libcublas.so.${cuda_major})
set(cudnn_soname libcudnn.so.${cudnn_major})
set(CONVTUNE_NVIDIA_LIBRARY_FOLDERS "")
foreach(name cudart nvrtc cublas cudnn)
  convtune_locate(${name}_folder lib ${${name}_soname})
  list(APPEND CONVTUNE_NVIDIA_LIBRARY_FOLDERS ${${name}_folder})
endforeach()
list(REMOVE_DUPLICATES CONVTUNE_NVIDIA_LIBRARY_FOLDERS)

set(nvidia_versions "CUDA ${cuda_major}.${cuda_minor}, cuDNN ${cudnn_major}.${cudnn_minor}")
if(CMAKE_SCRIPT_MODE_FILE)
  execute_process(COMMAND ${CMAKE_COMMAND} -E echo "${nvidia_versions}")
  return()
endif()
message(STATUS "Found ${nvidia_versions}: ${CONVTUNE_NVIDIA_LIBRARY_FOLDERS}")

foreach(name cudart nvrtc cublas cudnn)
  add_library(nvidia::${name} SHARED IMPORTED GLOBAL)
  set_target_properties(nvidia::${name} PROPERTIES IMPORTED_LOCATION ${${name}_folder}/${${name}_soname}
                                                   IMPORTED_SONAME ${${name}_soname}
                                                   INTERFACE_INCLUDE_DIRECTORIES "${${name}_include}")
endforeach()
target_link_libraries(nvidia::cublas INTERFACE nvidia::cudart)
target_link_libraries(nvidia::cudnn INTERFACE nvidia::cudart)
# RUNPATH, not RPATH, so that LD_LIBRARY_PATH can choose another cuDNN.
target_link_options(nvidia::cudart INTERFACE LINKER:--enable-new-dtags)
# cuBLAS is loaded on demand. Linking it only puts its folder in the RUNPATH.
target_link_options(nvidia::cublas INTERFACE LINKER:--as-needed)

# NVRTC opens its builtins by name, and a program's RUNPATH does not serve a library's dlopen. Unless the loader knows
# them anyway, the program loads them itself. That ties it to one minor release of CUDA, so it is not done always,
# and never for the Python package, which sets CONVTUNE_ANY_NVRTC_MINOR.
file(GLOB nvrtc_builtins ${nvrtc_folder}/libnvrtc-builtins.so.${cuda_major}.*)
execute_process(COMMAND /sbin/ldconfig -p OUTPUT_VARIABLE known_libraries ERROR_QUIET)
if(nvrtc_builtins AND NOT CONVTUNE_ANY_NVRTC_MINOR)
  list(GET nvrtc_builtins 0 nvrtc_builtins)
  cmake_path(GET nvrtc_builtins FILENAME builtins_soname)
  string(FIND "${known_libraries}" "${builtins_soname} " position)
  if(position EQUAL -1 OR CONVTUNE_NVIDIA_ROOTS)
    target_link_options(nvidia::nvrtc INTERFACE "LINKER:--push-state,--no-as-needed,${nvrtc_builtins},--pop-state")
  endif()
endif()
