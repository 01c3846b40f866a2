#pragma once

#include <graphopt/options.h>

#include <string>

// The contents of an options file. docs/options.md has the format.

namespace graphopt::options {

/// Throws if it could not be read back.
std::string to_toml(const SessionOptions& options);

/// Takes over what `source` says. After an Error, `options` may be half changed.
void read_toml(const std::string& source, SessionOptions& options);

}  // namespace graphopt::options
