function(convtune_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                                           $<$<BOOL:${CONVTUNE_WERROR}>:-Werror>)
endfunction()

# convtune_folder([EXCEPT file...] [USES folder...] [PUBLIC library...] [PRIVATE library...])
#
# Makes the current folder's sources the library convtune_<folder>. Each folder has an include root that holds nothing
# but a link to that folder, so including a header of a folder that USES does not lead to is a compile error.
function(convtune_folder)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "EXCEPT;USES;PUBLIC;PRIVATE")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(root ${PROJECT_BINARY_DIR}/roots/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  list(TRANSFORM arg_USES PREPEND convtune_)
  foreach(used IN LISTS arg_USES)
    if(NOT TARGET ${used})
      message(FATAL_ERROR "${folder}/ may use only the folders before it in CONVTUNE_FOLDERS, not ${used}")
    endif()
  endforeach()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(REMOVE_ITEM sources ${arg_EXCEPT})
  add_library(convtune_${folder} STATIC ${sources})
  target_include_directories(convtune_${folder} PUBLIC ${root})
  target_link_libraries(convtune_${folder} PUBLIC ${arg_USES} ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  convtune_warnings(convtune_${folder})
  # The same objects go into the programs and into libconvtune. Hidden symbols keep them as fast as a program's own.
  if(folder IN_LIST CONVTUNE_LIBRARY_FOLDERS)
    set_target_properties(convtune_${folder} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                        VISIBILITY_INLINES_HIDDEN ON)
  endif()
endfunction()
