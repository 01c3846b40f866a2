#include "target/timing_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/hash.h"
#include "options/table.h"
#include "platform/file.h"

namespace graphopt::target {
namespace {

using Json = nlohmann::json;

constexpr int kFormat = 1;

/// What all timings in one file have in common, as the members of an object. Every load with a cache folder
/// needs it, so it builds no JSON tree: freeing one allocates, and a load must survive running out of memory.
std::string header_of(const TimingScope& scope) {
  return text(R"("format":{},"processor":{},"threads":{},"version":"{}")", kFormat,
              Json(scope.processor).dump(), scope.threads, GRAPHOPT_VERSION);
}

Json json_of(const Timing& timing) {
  return {{"algorithm", timing.algorithm},
          {"layout", timing.layout},
          {"block_scale", timing.block_scale},
          {"microseconds", timing.microseconds},
          {"error", timing.error}};
}

const Json& member_of(const Json& object, const std::string& name) {
  if (!object.contains(name)) fail(ErrorCode::FileError, "it lacks a value for {}", quote(name));
  return object.at(name);
}

Timing timing_of(const Json& json) {
  return {member_of(json, "algorithm"), member_of(json, "layout"), member_of(json, "block_scale"),
          member_of(json, "microseconds"), member_of(json, "error")};
}

/// It passes over members that it does not know.
TimedProblems problems_in(const Json& document, const TimingScope& scope) {
  const Json header = Json::parse("{" + header_of(scope) + "}");
  for (const auto& [name, value] : header.items()) {
    if (member_of(document, name) != value)
      fail(ErrorCode::FileError, "its {} is not {}", name, value.dump());
  }
  const Json& stored = member_of(document, "problems");
  const auto is_list = [](const Json& list) {
    return list.is_array() && std::ranges::all_of(list, &Json::is_object);
  };
  if (!stored.is_object() || !std::ranges::all_of(stored, is_list))
    fail(ErrorCode::FileError, "its problems are not lists of timings");
  TimedProblems problems;
  for (const auto& [key, timings] : stored.items()) {
    for (const Json& timing : timings) {
      if (!is_in_range(problems[key].emplace_back(timing_of(timing))))
        fail(ErrorCode::FileError, "a timing of {} is out of range", quote(key));
    }
  }
  return problems;
}

}  // namespace

bool is_in_range(const Timing& timing) {
  return timing.block_scale > 0 && timing.block_scale <= options::kLargestBlockScale &&
         timing.microseconds >= 0 && timing.error >= 0;
}

std::string timing_file_in(const std::string& folder, const TimingScope& scope) {
  const Digest digest = digest_of("{" + header_of(scope) + "}");
  return text("{}/tuning-{}.json", folder, to_string(digest).substr(0, 16));
}

TimedProblems read_timing_file(const std::string& path, const TimingScope& scope) {
  constexpr uint64_t kLargestFile = uint64_t{64} << 20;
  constexpr int64_t kMostBrackets = 1 << 20;
  const InputFile file(path);
  if (file.size() > kLargestFile) fail(ErrorCode::FileError, "it has more than {} bytes", kLargestFile);
  const std::string source = file.head(kLargestFile);
  // The parser does not recurse, but each bracket costs it a hundred bytes.
  if (std::ranges::count_if(source, [](char c) { return c == '[' || c == '{'; }) > kMostBrackets)
    fail(ErrorCode::FileError, "it has more than {} nested or listed values", kMostBrackets);
  try {
    return problems_in(Json::parse(source), scope);
  } catch (const Json::exception& error) {
    fail(ErrorCode::FileError, "{}", error.what());
  }
}

void write_timing_file(const std::string& path, const TimingScope& scope, const TimedProblems& problems) {
  const auto line_of = [](const Timing& timing) { return "\n  " + json_of(timing).dump(); };
  const std::string body = join(problems, ",", [&](const auto& problem) {
    return text("\n {}:[{}]", Json(problem.first).dump(), join(problem.second, ",", line_of));
  });
  write_file(path, {"{", header_of(scope), R"(,"problems":{)", body, "\n}}\n"});
}

}  // namespace graphopt::target
