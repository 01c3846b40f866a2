#include <graphopt/version.h>

std::string_view graphopt::version() noexcept { return GRAPHOPT_VERSION; }
