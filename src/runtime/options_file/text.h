#pragma once

#include <graphopt/options.h>

#include <string>
#include <string_view>

// An options file's contents, for those that keep them elsewhere.

namespace graphopt::runtime::options_file {

std::string text_of(const SessionOptions& options);

/// The same, if it can be read back.
std::string checked_text_of(const SessionOptions& options);

/// A key in the spelling that we write.
std::string canonical(std::string_view key);

/// After an Error, `options` may be half changed.
void read_text(std::string source, SessionOptions& options);

}  // namespace graphopt::runtime::options_file
