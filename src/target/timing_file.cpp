#include "target/timing_file.h"

#include "base/fail.h"
#include "base/hash.h"
#include "base/json_reader.h"
#include "platform/file.h"

namespace graphopt::target {
namespace {

using Scalar = JsonReader::Scalar;
using Fields = JsonReader::Fields;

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

Timing timing_of(const Fields& fields) {
  const auto word = [&](const char* name) { return JsonReader::field_of(fields, name).get<std::string>(); };
  const auto number = [&](const char* name) { return JsonReader::field_of(fields, name).get<double>(); };
  return {word("algorithm"), word("layout"), number("block_scale"), number("microseconds"), number("error")};
}

std::string spelled(const Fields& fields) {
  return join(fields, ",",
              [](const auto& field) { return text(R"("{}":{})", field.first, field.second.dump()); });
}

/// It passes over fields that it does not know.
class Reader final : public JsonReader {
 public:
  Fields header;
  TimedProblems problems;

 private:
  /// The file, its problems, one problem's timings, and one timing.
  static constexpr std::string_view kBrackets = "{{[{";

  bool is_in_problems() const { return !keys().empty() && keys().front() == "problems"; }
  bool is_in_timing() const { return is_in_problems() && keys().size() == kBrackets.size(); }

  void check_layout(char found) const {
    if (is_in_problems() && keys().size() < kBrackets.size() && kBrackets[keys().size()] != found)
      fail(ErrorCode::FileError, "its problems are not lists of timings");
  }

  void take(Scalar value) override {
    check_layout(' ');
    if (keys().size() == 1)
      header[keys().back()] = std::move(value);
    else if (is_in_timing())
      timing_[keys().back()] = std::move(value);
  }

  void before_opening(char bracket) override { check_layout(bracket); }

  void before_closing() override {
    if (is_in_timing() &&
        !is_in_range(problems[keys()[1]].emplace_back(timing_of(std::exchange(timing_, {})))))
      fail(ErrorCode::FileError, "a timing of {} is out of range", quote(keys()[1]));
  }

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
  reader.read(file.head(kLargestFile));
  for (const auto& [name, value] : header_of(scope)) {
    if (JsonReader::field_of(reader.header, name) != value)
      fail(ErrorCode::FileError, "its {} is not {}", name, value.dump());
  }
  return std::move(reader.problems);
}

void write_timing_file(const std::string& path, const TimingScope& scope, const TimedProblems& problems) {
  const auto line_of = [](const Timing& timing) { return "\n  {" + spelled(fields_of(timing)) + "}"; };
  const std::string body = join(problems, ",", [&](const auto& problem) {
    return text("\n {}:[{}]", Scalar(problem.first).dump(), join(problem.second, ",", line_of));
  });
  write_file(path, {"{", spelled(header_of(scope)), R"(,"problems":{)", body, "\n}}\n"});
}

}  // namespace graphopt::target
