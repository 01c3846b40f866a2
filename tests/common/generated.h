#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "platform/file.h"

namespace graphopt::test {

/// Checks the lines of a file between the one that says "Generated from" and the one that says "End of the
/// generated". With GRAPHOPT_WRITE_DOCS set, it writes them first.
inline void expect_generated(const std::string& file, const std::string& lines) {
  const std::string path = GRAPHOPT_SOURCE_DIR "/" + file;
  const std::string old = read_file(path);
  const size_t begin = old.find('\n', old.find("Generated from"));
  const size_t end = old.find("End of the generated", begin);
  ASSERT_NE(end, std::string::npos) << file << " has lost its markers";
  const std::string fresh = old.substr(0, begin + 1) + lines + old.substr(old.rfind('\n', end) + 1);
  if (std::getenv("GRAPHOPT_WRITE_DOCS") != nullptr) write_file(path, {fresh});
  EXPECT_EQ(read_file(path), fresh);
}

}  // namespace graphopt::test
