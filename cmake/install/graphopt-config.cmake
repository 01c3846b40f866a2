# The public API uses the standard library alone, so there is no other package to find.
include("${CMAKE_CURRENT_LIST_DIR}/graphopt-targets.cmake")
