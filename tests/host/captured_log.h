#pragma once

#include <graphopt/log.h>

#include <string>
#include <vector>

namespace graphopt::test {

/// What one thread logs while this lives.
struct CapturedLog {
  CapturedLog() {
    set_log_callback([this](LogLevel level, std::string_view message) {
      (level == LogLevel::Warning ? warnings : infos).emplace_back(message);
    });
  }
  ~CapturedLog() { set_log_callback({}); }
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;

  std::vector<std::string> infos;
  std::vector<std::string> warnings;
};

}  // namespace graphopt::test
