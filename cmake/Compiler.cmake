# How all of graphopt's code is compiled.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# The files are short, so compiling them one by one would spend most of the time on their headers.
option(GRAPHOPT_UNITY_BUILD "Compile the sources of a target in batches" ON)
set(CMAKE_UNITY_BUILD ${GRAPHOPT_UNITY_BUILD})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)
# A batch names its sources by absolute paths, which would keep ccache from serving another checkout.
add_compile_options("-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")

add_library(graphopt_warnings INTERFACE)
target_compile_options(graphopt_warnings INTERFACE -Wall -Wextra -Wno-missing-field-initializers
                                                   $<$<BOOL:${GRAPHOPT_WARNINGS_AS_ERRORS}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # In a batch, GCC takes each source for a header, where members of file-local types would be a mistake.
  target_compile_options(graphopt_warnings INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
  # By default it collects its garbage from 128 MB on, which is a tenth of a batch's time.
  add_compile_options(--param=ggc-min-heapsize=786432)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # When optimizing, GCC 12 sees an overlap in every "literal" + std::string (its bug 105329).
  target_compile_options(graphopt_warnings INTERFACE $<$<NOT:$<CONFIG:Debug>>:-Wno-restrict>)
endif()

# For code that takes no measurable part in a load or a run.
add_library(graphopt_cold_code INTERFACE)
target_compile_options(graphopt_cold_code INTERFACE $<$<NOT:$<CONFIG:Debug>>:-O1>)
