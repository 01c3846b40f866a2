#include "tools/select/checkpoint.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/fail.h"
#include "platform/file.h"
#include "platform/output_file.h"
#include "tools/common/json.h"

namespace graphopt::tools {
namespace {

constexpr std::string_view kSignature = R"({"graphopt_journal":)";
constexpr size_t kLargestFile = size_t{64} << 20;

/// Our lines have a few. An ordered object copies its members as it grows, and copying recurses.
constexpr int64_t kMostBracketsInALine = 1000;

template <class Value>
std::optional<Value> find_in(const std::map<std::string, Value>& map, const std::string& key) {
  const auto found = map.find(key);
  return found != map.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace

Checkpoint::Checkpoint(std::string path, const std::string& subject) : path_(std::move(path)) {
  std::error_code unknown;
  const std::string old = std::filesystem::exists(path_, unknown) ? InputFile(path_).head(kLargestFile) : "";
  if (!old.empty() && !old.starts_with(kSignature))
    fail(ErrorCode::FileError, "{} is no journal of a selection, and is left as it is", quote(path_));

  std::string kept = dump_json({{"graphopt_journal", subject}});
  was_replaced_ = !old.empty() && !old.starts_with(kept);
  for (size_t start = kept.size(), end = 0; !was_replaced_ && start < old.size(); start = end + 1) {
    end = old.find('\n', start);
    const std::string line = old.substr(start, end - start);
    if (end == std::string::npos || !read_line(line)) break;
    kept += line + '\n';
  }
  write_output(path_, {kept});
  file_.open(path_, std::ios::app);
}

/// A process that is killed may leave half a line.
bool Checkpoint::read_line(const std::string& line) {
  if (std::ranges::count_if(line, [](char c) { return c == '[' || c == '{'; }) > kMostBracketsInALine)
    return false;
  try {
    const Json record = Json::parse(line);
    if (record.contains("plan")) {
      analyses_[record.at("key")] = {record.at("plan"), record.at("active"), record.at("fault")};
      return true;
    }
    const Measurement sample{record.at("compile"), record.at("inference")};
    if (sample.compile <= 0 || sample.inference < 0) return false;
    samples_[record.at("key")] = sample;
    return true;
  } catch (const Json::exception&) {
    return false;
  }
}

std::optional<Analysis> Checkpoint::analysis(const std::string& key) const { return find_in(analyses_, key); }

std::optional<Measurement> Checkpoint::sample(const std::string& key) const { return find_in(samples_, key); }

void Checkpoint::add(const std::string& key, const Analysis& analysis) {
  analyses_[key] = analysis;
  append(dump_json(
      {{"key", key}, {"plan", analysis.plan}, {"active", analysis.active}, {"fault", analysis.fault}}));
}

void Checkpoint::add(const std::string& key, const Measurement& sample) {
  samples_[key] = sample;
  append(dump_json({{"key", key}, {"compile", sample.compile}, {"inference", sample.inference}}));
}

void Checkpoint::append(const std::string& line) {
  if (!path_.empty() && !(file_ << line << std::flush))
    fail(ErrorCode::FileError, "cannot write {}: {}", quote(path_), std::generic_category().message(errno));
}

}  // namespace graphopt::tools
