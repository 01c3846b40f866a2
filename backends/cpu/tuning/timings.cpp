#include "cpu/tuning/timings.h"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "cpu/machine.h"
#include "ir/fused.h"
#include "support/fail.h"
#include "support/file.h"
#include "support/hash.h"

namespace graphopt::cpu {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timing, algorithm, layout, block_scale, microseconds, error)

namespace {

using Json = nlohmann::json;
using Problems = std::map<std::string, std::vector<Timing>>;

constexpr int kFormat = 1;

std::string describe_processor() {
  static constexpr std::string_view kFields[] = {"model name", "cpu family", "model", "CPU implementer",
                                                 "CPU part"};
  std::ifstream info("/proc/cpuinfo");
  std::string description;
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::string field = line.substr(0, line.find_first_of("\t:"));
    if (const size_t colon = line.find(": ");
        colon != std::string::npos && std::ranges::count(kFields, field) > 0)
      description += text("{} {}, ", field, line.substr(colon + 2));
  }
  return text("{}{} lanes, {} KiB", description, machine().lanes, machine().cache_bytes >> 10);
}

/// What all timings in one file have in common.
Json header(int threads) {
  static const std::string processor = describe_processor();
  return {{"format", kFormat}, {"processor", processor}, {"threads", threads}, {"version", GRAPHOPT_VERSION}};
}

std::string path_of(const std::string& folder, int threads) {
  return text("{}/tuning-{}.json", folder, to_string(digest_of(header(threads).dump())).substr(0, 16));
}

Problems read(const std::string& path, int threads) {
  constexpr uint64_t kLargestFile = uint64_t{64} << 20;
  constexpr double kLargestScale = 64;
  const InputFile file(path);
  if (file.size() > kLargestFile) fail(ErrorCode::FileError, "it has more than {} bytes", kLargestFile);
  const Json contents = Json::parse(file.head(kLargestFile));
  const Json expected = header(threads);
  for (const auto& [field, value] : expected.items()) {
    if (contents.at(field) != value) fail(ErrorCode::FileError, "its {} is not {}", field, value.dump());
  }
  auto problems = contents.at("problems").get<Problems>();
  for (const auto& [key, timings] : problems) {
    for (const Timing& timing : timings) {
      if (timing.block_scale <= 0 || timing.block_scale > kLargestScale || timing.microseconds < 0 ||
          timing.error < 0)
        fail(ErrorCode::FileError, "a timing of {} is out of range", quote(key));
    }
  }
  return problems;
}

bool exists(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::exists(path, unknown);
}

}  // namespace

std::string problem_key(const ir::Node& node) {
  const auto spell = [](const ir::Op& op) { return text("{}{}", op.name(), attribute_text(op)); };
  std::string key = spell(main_op(node.op()));
  for (const ir::EpilogueStep& step : epilogue_of(node.op())) key += "+" + spell(*step.op);
  return text("{}({})", key, join(node.inputs(), ", ", [](const ir::Value* input) -> std::string {
                if (input == nullptr) return "_";
                return (input->constant() ? "const " : "") +
                       to_string(input->type().with_layout(ir::Layout::Plain));
              }));
}

TimingStore::TimingStore(const std::string& cache_dir, int threads) : folder_(cache_dir), threads_(threads) {
  if (folder_.empty()) return;
  const std::string path = path_of(folder_, threads_);
  state_ = "none";
  if (!exists(path)) return;
  try {
    problems_ = read(path, threads_);
    state_ = "read";
  } catch (const std::exception& fault) {
    state_ = text("unusable: {}: {}", quote(path), fault.what());
  }
}

std::vector<Timing> TimingStore::of(const ir::Node& node) const {
  const std::scoped_lock lock(mutex_);
  const auto found = problems_.empty() ? problems_.end() : problems_.find(problem_key(node));
  return found == problems_.end() ? std::vector<Timing>() : found->second;
}

bool TimingStore::is_fresh(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  return fresh_.contains(key);
}

void TimingStore::add(const std::string& key, const std::vector<Timing>& timings) {
  if (!folder_.empty()) {
    make_folder(folder_);
    const std::string path = path_of(folder_, threads_);
    const FileLock lock(folder_ + "/tuning.lock");
    Problems stored;
    try {
      if (exists(path)) stored = read(path, threads_);
    } catch (const std::exception&) {
      std::error_code ignored;  // If it cannot be set aside, it cannot be replaced either.
      std::filesystem::rename(path, path + ".unusable", ignored);
    }
    stored[key] = timings;
    Json contents = header(threads_);
    contents["problems"] = stored;
    write_file(path, {contents.dump(1), "\n"});
  }
  const std::scoped_lock lock(mutex_);
  problems_[key] = timings;
  fresh_.insert(key);
}

}  // namespace graphopt::cpu
