include(GNUInstallDirs)

# What scripts/setup downloaded goes with the programs and libconvtune, so that they outlive the checkout. Libraries from anywhere
# else are used where they are.
set(private_libraries ${CMAKE_INSTALL_LIBDIR}/convtune)
file(REAL_PATH ${PROJECT_SOURCE_DIR} real_source)
set(downloads ${real_source}/.deps)
set(needed_folders "")
foreach(folder IN LISTS CONVTUNE_NVIDIA_LIBRARY_FOLDERS)
  file(REAL_PATH ${folder} real_folder)
  cmake_path(IS_PREFIX downloads ${real_folder} downloaded)
  if(NOT downloaded)
    list(APPEND needed_folders ${folder})
    continue()
  endif()
  list(APPEND needed_folders OWN/convtune)
  file(GLOB names RELATIVE ${folder} ${folder}/lib*.so.*)
  # Sonames only: the longer names are the same files again.
  list(FILTER names INCLUDE REGEX
       "^lib((cudart|nvrtc|cublas|cublasLt|cudnn[a-z_]*)\\.so|nvrtc-builtins\\.so\\.[0-9]+)\\.[0-9]+$")
  foreach(name IN LISTS names)
    file(REAL_PATH ${folder}/${name} library)
    install(FILES ${library} DESTINATION ${private_libraries} RENAME ${name})
  endforeach()
endforeach()
list(REMOVE_DUPLICATES needed_folders)

# convtune_install(TARGET DESTINATION [EXPORT name] [RUNPATH folder...]). In a RUNPATH, OWN is the installed lib/.
function(convtune_install target destination)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "RUNPATH")
  cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE origin)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${origin} OUTPUT_VARIABLE libraries)
  set(runpath ${arg_RUNPATH} ${needed_folders})
  list(TRANSFORM runpath REPLACE "^OWN" "$ORIGIN/${libraries}")
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${runpath}" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} ${arg_UNPARSED_ARGUMENTS} DESTINATION ${destination})
endfunction()

if(CONVTUNE_PROGRAMS)
  convtune_install(convtune ${CMAKE_INSTALL_BINDIR})
  convtune_install(convtune-gbench ${CMAKE_INSTALL_BINDIR})
  convtune_install(convtune_mindspore ${private_libraries}/mindspore RUNPATH OWN)
  install(FILES integrations/mindspore/convtune_mindspore.py DESTINATION ${private_libraries}/mindspore)
  install(DIRECTORY configs examples DESTINATION ${CMAKE_INSTALL_DATADIR}/convtune PATTERN __pycache__ EXCLUDE)
endif()
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

convtune_install(convtune_library ${CMAKE_INSTALL_LIBDIR} EXPORT convtune-targets)
target_include_directories(convtune_library INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(DIRECTORY include/convtune TYPE INCLUDE)

# The API only grows, so any later release will do.
include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/convtune)
write_basic_package_version_file(convtune-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT convtune-targets NAMESPACE convtune:: DESTINATION ${package})
install(FILES cmake/convtune-config.cmake cmake/Nvidia.cmake ${PROJECT_BINARY_DIR}/convtune-config-version.cmake
        DESTINATION ${package})

# From the file's own place, so that `cmake --install --prefix` and an unpacked archive work.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE headers_from_libraries)
configure_file(cmake/convtune.pc.in convtune.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/convtune.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
