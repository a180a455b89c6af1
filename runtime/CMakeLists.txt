convtune_folder(EXCEPT c_api.cpp USES providers cache)
convtune_embed(convtune_runtime plain_kernel_files plain_task.hpp plain.cuh)
target_include_directories(convtune_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)

# libconvtune. The target `convtune` is the command. The API only grows, so the SONAME stays libconvtune.so.1.
add_library(convtune_library SHARED c_api.cpp)
add_library(convtune::convtune ALIAS convtune_library)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(
  convtune_library
  PROPERTIES OUTPUT_NAME convtune
             EXPORT_NAME convtune
             SOVERSION 1
             VERSION 1.${PROJECT_VERSION}
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
             CXX_VISIBILITY_PRESET hidden
             VISIBILITY_INLINES_HIDDEN ON
             LINK_DEPENDS ${exports})
target_include_directories(convtune_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(convtune_library PRIVATE convtune_runtime)
target_link_options(convtune_library PRIVATE LINKER:--version-script=${exports})
convtune_warnings(convtune_library)
