#pragma once

#include <fstream>
#include <map>
#include <optional>
#include <string>

#include "tools/select/laboratory.h"

namespace graphopt::tools {

/// Everything that a selection has found out, under keys, in memory and in a file of JSON lines. The search
/// depends on nothing else, so with the same journal it takes the same way again, at once.
class Journal {
 public:
  /// One without a file.
  Journal() = default;

  /// Takes over what the file holds if that is about the same `subject`. Refuses a file that is no journal.
  Journal(std::string path, const std::string& subject);

  /// Whether the file was about something else.
  bool was_replaced() const { return was_replaced_; }

  std::optional<Examination> examination(const std::string& key) const;
  std::optional<Measurement> sample(const std::string& key) const;

  void add(const std::string& key, const Examination& examination);
  void add(const std::string& key, const Measurement& sample);

 private:
  bool read_line(const std::string& line);
  void append(const std::string& line);

  std::string path_;
  std::ofstream file_;
  bool was_replaced_ = false;
  std::map<std::string, Examination> examinations_;
  std::map<std::string, Measurement> samples_;
};

}  // namespace graphopt::tools
