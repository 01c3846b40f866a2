#pragma once

#include <string>

namespace graphopt {

/// The linker's fingerprint of the binary that holds this code, in hexadecimal. Unlike the version, it
/// differs between any two builds that differ. Empty if it has been stripped.
std::string build_id();

}  // namespace graphopt
