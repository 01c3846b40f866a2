#pragma once

#include <fstream>
#include <map>
#include <optional>
#include <string>

#include "tools/select/harness.h"

namespace graphopt::tools {

/// Everything that a selection has found out, under keys, in memory and in a file of JSON lines. The search
/// depends on nothing else, so with the same checkpoint it repeats its decisions without measuring.
class Checkpoint {
 public:
  /// Keeps no file.
  Checkpoint() = default;

  /// Takes over what the file holds if that is about the same `subject`. Refuses a file that is no
  /// checkpoint.
  Checkpoint(std::string path, const std::string& subject);

  /// Whether the file was about something else.
  bool was_replaced() const { return was_replaced_; }

  std::optional<Analysis> analysis(const std::string& key) const;
  std::optional<Measurement> sample(const std::string& key) const;

  void add(const std::string& key, const Analysis& analysis);
  void add(const std::string& key, const Measurement& sample);

 private:
  bool read_line(const std::string& line);
  void append(const std::string& line);

  std::string path_;
  std::ofstream file_;
  bool was_replaced_ = false;
  std::map<std::string, Analysis> analyses_;
  std::map<std::string, Measurement> samples_;
};

}  // namespace graphopt::tools
