# find_package(convtune) gives the target convtune::convtune, which needs no header of CUDA's.
#
# COMPONENTS nvidia also gives nvidia::cudart, nvidia::cublas and nvidia::cudnn, found with no nvcc, under
# CONVTUNE_NVIDIA_ROOTS or where system packages go. It stops with an error if they are missing.
include(${CMAKE_CURRENT_LIST_DIR}/convtune-targets.cmake)

function(convtune_find_nvidia)
  include(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Nvidia.cmake)
endfunction()

foreach(convtune_component IN LISTS convtune_FIND_COMPONENTS)
  if(convtune_component STREQUAL "nvidia")
    if(NOT TARGET nvidia::cudart)
      convtune_find_nvidia()
    endif()
    set(convtune_nvidia_FOUND TRUE)
  elseif(convtune_FIND_REQUIRED_${convtune_component})
    set(convtune_FOUND FALSE)
    set(convtune_NOT_FOUND_MESSAGE "convtune has no component '${convtune_component}': its only one is nvidia")
  endif()
endforeach()
