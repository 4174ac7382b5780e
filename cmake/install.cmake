# What is installed beside the programs, as the component `data`. share/ablate is laid out as the
# checkout is, so that the manual's paths and links hold there.
if(NOT ABLATE_SERVICE)
  return()
endif()

install(DIRECTORY deploy docs examples proto python DESTINATION share/ablate COMPONENT data
  USE_SOURCE_PERMISSIONS
  REGEX "/(CMakeLists.txt|cmake-manual|ablate-runs|__pycache__)$" EXCLUDE
  PATTERN .build EXCLUDE PATTERN *.egg-info EXCLUDE  # What pip leaves in python/.
  # These work only in a checkout.
  REGEX "/deploy/(Dockerfile|compose|conda|grafana/generator)$" EXCLUDE)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION share/ablate COMPONENT data)

if(IS_DIRECTORY ${ABLATE_EXAMPLE_TEXT})
  install(DIRECTORY ${ABLATE_EXAMPLE_TEXT}/ DESTINATION share/ablate/examples/cmake-manual
    COMPONENT data)
  # CMake's licence goes with its manual. conda-forge's CMake has it under the path of its build.
  file(GLOB licences ${CMAKE_ROOT}/../doc/cmake*/LICENSE.rst
    ${CMAKE_ROOT}/../../doc/cmake*/LICENSE.rst
    ${CMAKE_ROOT}/../../home/*/*/*/*/*/*/share/doc/cmake*/LICENSE.rst)
  foreach(licence IN LISTS licences)
    install(FILES ${licence} DESTINATION share/ablate/examples RENAME cmake-manual-license.rst
      COMPONENT data)
  endforeach()
endif()

# The program prints its completion scripts. Each shell looks for them in a folder of its own.
set(shells bash zsh fish)
set(scripts bash-completion/completions/ablate zsh/site-functions/_ablate
  fish/vendor_completions.d/ablate.fish)
foreach(shell script IN ZIP_LISTS shells scripts)
  get_filename_component(folder ${script} DIRECTORY)
  get_filename_component(name ${script} NAME)
  install(CODE "execute_process(COMMAND [[$<TARGET_FILE:ablate>]] completion ${shell}
    OUTPUT_FILE [[${PROJECT_BINARY_DIR}/completion.${shell}]] COMMAND_ERROR_IS_FATAL ANY)"
    COMPONENT data)
  install(FILES ${PROJECT_BINARY_DIR}/completion.${shell} DESTINATION share/${folder}
    RENAME ${name} COMPONENT data)
endforeach()
