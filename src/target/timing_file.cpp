#include "target/timing_file.h"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"
#include "options/table.h"
#include "platform/file.h"

namespace graphopt::target {
namespace {

using Json = nlohmann::json;

constexpr int kFormat = 1;

// Freeing a JSON tree allocates, and a load must survive running out of memory. So only scalars are made
// here.
using Members = std::map<std::string, Json>;

/// What all timings in one file have in common.
Members header_of(const TimingScope& scope) {
  Members header;
  header["format"] = kFormat;
  header["processor"] = scope.processor;
  header["threads"] = scope.threads;
  header["version"] = GRAPHOPT_VERSION;
  return header;
}

std::string header_text(const TimingScope& scope) {
  return join(header_of(scope), ",",
              [](const auto& member) { return text(R"("{}":{})", member.first, member.second.dump()); });
}

std::string line_of(const Timing& timing) {
  return text(R"({}{{"algorithm":{},"layout":{},"block_scale":{},"microseconds":{},"error":{}}})", "\n  ",
              Json(timing.algorithm).dump(), Json(timing.layout).dump(), Json(timing.block_scale).dump(),
              Json(timing.microseconds).dump(), Json(timing.error).dump());
}

const Json& member_of(const Members& object, const std::string& name) {
  if (!object.contains(name)) fail(ErrorCode::FileError, "it lacks a value for {}", quote(name));
  return object.at(name);
}

/// Reads {header..., "problems": {KEY: [{timing...}]}}, and passes over members that it does not know.
class TimingReader final : public nlohmann::json_sax<Json> {
 public:
  Members header;
  TimedProblems problems;

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Json::value_t::object); }
  bool start_array(size_t /*size*/) override { return open(Json::value_t::array); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool key(std::string& name) override {
    if (depth_ < keys_.size()) keys_[depth_] = name;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    fail(ErrorCode::FileError, "{}", error.what());
  }

 private:
  // How many objects and lists are open around a member of each.
  static constexpr size_t kInFile = 1, kInProblems = 2, kInList = 3, kInTiming = 4;

  bool is_among_problems() const { return depth_ >= kInFile && keys_[kInFile] == "problems"; }

  bool add(const Json& value) {
    const auto expected = depth_ == kInProblems ? Json::value_t::array : Json::value_t::object;
    if (is_among_problems() && depth_ < kInTiming && value.type() != expected)
      fail(ErrorCode::FileError, "its problems are not lists of timings");
    if (depth_ == kInFile) header[keys_[kInFile]] = value;
    if (is_among_problems() && depth_ == kInTiming) timing_[keys_[kInTiming]] = value;
    return true;
  }

  bool open(Json::value_t kind) {
    add(kind);
    ++depth_;
    return true;
  }

  bool close() {
    if (--depth_ != kInList || !is_among_problems()) return true;
    const Members timing = std::exchange(timing_, {});
    const std::string& key = keys_[kInProblems];
    problems[key].push_back({member_of(timing, "algorithm"), member_of(timing, "layout"),
                             member_of(timing, "block_scale"), member_of(timing, "microseconds"),
                             member_of(timing, "error")});
    if (!is_in_range(problems[key].back()))
      fail(ErrorCode::FileError, "a timing of {} is out of range", quote(key));
    return true;
  }

  size_t depth_ = 0;
  std::array<std::string, kInTiming + 1> keys_;
  Members timing_;
};

}  // namespace

bool is_in_range(const Timing& timing) {
  return timing.block_scale > 0 && timing.block_scale <= options::kLargestBlockScale &&
         timing.microseconds >= 0 && timing.error >= 0;
}

std::string timing_file_in(const std::string& folder, const TimingScope& scope) {
  const Digest digest = digest_of("{" + header_text(scope) + "}");
  return text("{}/tuning-{}.json", folder, to_string(digest).substr(0, 16));
}

TimedProblems read_timing_file(const std::string& path, const TimingScope& scope) {
  constexpr uint64_t kLargestFile = uint64_t{64} << 20;
  const InputFile file(path);
  if (file.size() > kLargestFile) fail(ErrorCode::FileError, "it has more than {} bytes", kLargestFile);
  try {
    TimingReader reader;
    Json::sax_parse(file.head(kLargestFile), &reader);
    for (const auto& [name, value] : header_of(scope)) {
      if (member_of(reader.header, name) != value)
        fail(ErrorCode::FileError, "its {} is not {}", name, value.dump());
    }
    member_of(reader.header, "problems");
    return std::move(reader.problems);
  } catch (const Json::exception& error) {
    fail(ErrorCode::FileError, "{}", error.what());
  }
}

void write_timing_file(const std::string& path, const TimingScope& scope, const TimedProblems& problems) {
  const std::string body = join(problems, ",", [&](const auto& problem) {
    return text("\n {}:[{}]", Json(problem.first).dump(), join(problem.second, ",", line_of));
  });
  write_file(path, {"{", header_text(scope), R"(,"problems":{)", body, "\n}}\n"});
}

}  // namespace graphopt::target
