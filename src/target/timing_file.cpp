#include "target/timing_file.h"

#include <nlohmann/json.hpp>

#include "support/fail.h"
#include "support/file.h"
#include "support/hash.h"

// No Json here is an array or an object: freeing one allocates, and ends the process if that fails.

namespace graphopt::target {
namespace {

using Json = nlohmann::json;
using Fields = std::map<std::string, Json>;

constexpr int kFormat = 1;

/// What all timings in one file have in common.
Fields header_of(const TimingScope& scope) {
  return {{"format", kFormat},
          {"processor", scope.processor},
          {"threads", scope.threads},
          {"version", GRAPHOPT_VERSION}};
}

Fields fields_of(const Timing& timing) {
  return {{"algorithm", timing.algorithm},
          {"layout", timing.layout},
          {"block_scale", timing.block_scale},
          {"microseconds", timing.microseconds},
          {"error", timing.error}};
}

const Json& field_of(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  if (found == fields.end()) fail(ErrorCode::FileError, "it lacks a value for {}", quote(name));
  return found->second;
}

Timing timing_of(const Fields& fields) {
  const auto word = [&](const char* name) { return field_of(fields, name).get<std::string>(); };
  const auto number = [&](const char* name) { return field_of(fields, name).get<double>(); };
  return {word("algorithm"), word("layout"), number("block_scale"), number("microseconds"), number("error")};
}

std::string spelled(const Fields& fields) {
  return join(fields, ",",
              [](const auto& field) { return text(R"("{}":{})", field.first, field.second.dump()); });
}

/// Follows the parser's events. It passes over fields that it does not know.
class Reader final : public Json::json_sax_t {
 public:
  Fields header;
  TimedProblems problems;

  bool null() override { return take(nullptr); }
  bool boolean(bool value) override { return take(value); }
  bool number_integer(int64_t value) override { return take(value); }
  bool number_unsigned(uint64_t value) override { return take(value); }
  bool number_float(double value, const std::string& /*spelling*/) override { return take(value); }
  bool string(std::string& value) override { return take(value); }
  bool binary(binary_t& /*value*/) override { return take(nullptr); }
  bool start_object(size_t /*size*/) override { return open('{'); }
  bool start_array(size_t /*size*/) override { return open('['); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    keys_.back() = name;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    fail(ErrorCode::FileError, "{}", error.what());
  }

 private:
  /// The file, its problems, one problem's timings, and one timing.
  static constexpr std::string_view kBrackets = "{{[{";

  bool is_in_problems() const { return !keys_.empty() && keys_.front() == "problems"; }
  bool is_in_timing() const { return is_in_problems() && keys_.size() == kBrackets.size(); }

  void check_layout(char found) const {
    if (is_in_problems() && keys_.size() < kBrackets.size() && kBrackets[keys_.size()] != found)
      fail(ErrorCode::FileError, "its problems are not lists of timings");
  }

  bool take(Json value) {
    check_layout(' ');
    if (keys_.size() == 1)
      header[keys_.back()] = std::move(value);
    else if (is_in_timing())
      timing_[keys_.back()] = std::move(value);
    return true;
  }

  bool open(char bracket) {
    constexpr size_t kDeepest = 32;
    if (keys_.size() == kDeepest) fail(ErrorCode::FileError, "it is nested more than {} deep", kDeepest);
    check_layout(bracket);
    keys_.emplace_back();
    return true;
  }

  bool close() {
    if (is_in_timing() &&
        !is_in_range(problems[keys_[1]].emplace_back(timing_of(std::exchange(timing_, {})))))
      fail(ErrorCode::FileError, "a timing of {} is out of range", quote(keys_[1]));
    keys_.pop_back();
    return true;
  }

  std::vector<std::string> keys_;  // The latest in each open bracket.
  Fields timing_;
};

}  // namespace

bool is_in_range(const Timing& timing) {
  return timing.block_scale > 0 && timing.block_scale <= kLargestBlockScale && timing.microseconds >= 0 &&
         timing.error >= 0;
}

std::string timing_file_in(const std::string& folder, const TimingScope& scope) {
  const Digest digest = digest_of("{" + spelled(header_of(scope)) + "}");
  return text("{}/tuning-{}.json", folder, to_string(digest).substr(0, 16));
}

TimedProblems read_timing_file(const std::string& path, const TimingScope& scope) {
  constexpr uint64_t kLargestFile = uint64_t{64} << 20;
  const InputFile file(path);
  if (file.size() > kLargestFile) fail(ErrorCode::FileError, "it has more than {} bytes", kLargestFile);
  Reader reader;
  Json::sax_parse(file.head(kLargestFile), &reader);
  for (const auto& [name, value] : header_of(scope)) {
    if (field_of(reader.header, name) != value)
      fail(ErrorCode::FileError, "its {} is not {}", name, value.dump());
  }
  return std::move(reader.problems);
}

void write_timing_file(const std::string& path, const TimingScope& scope, const TimedProblems& problems) {
  const auto line_of = [](const Timing& timing) { return "\n  {" + spelled(fields_of(timing)) + "}"; };
  const std::string body = join(problems, ",", [&](const auto& problem) {
    return text("\n {}:[{}]", Json(problem.first).dump(), join(problem.second, ",", line_of));
  });
  write_file(path, {"{", spelled(header_of(scope)), R"(,"problems":{)", body, "\n}}\n"});
}

}  // namespace graphopt::target
