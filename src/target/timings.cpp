#include "target/timings.h"

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "ir/fused.h"
#include "platform/file.h"
#include "platform/log.h"
#include "target/timing_file.h"

namespace graphopt::target {

namespace {

constexpr std::string_view kNotStored = "not stored: ";

bool exists(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::exists(path, unknown);
}

/// A problem's key, less the shapes of the inputs that are not constants.
std::string without_sizes(std::string key) {
  for (size_t open = key.find('[', key.rfind('}') + 1); open != std::string::npos;
       open = key.find('[', open + 1)) {
    const size_t before = key.find_last_of("( ", open);
    if (!std::string_view(key).substr(0, before).ends_with("const"))
      key.erase(open, key.find(']', open) - open);
  }
  return key;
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

TimingStore::TimingStore(const SessionOptions& options, TimingScope scope)
    : folder_(options.cache_dir), scope_(std::move(scope)) {
  if (!folder_.empty()) read_folder();
  if (!scope_.holds_for(options.tuned)) return;
  for (const KernelChoice& choice : options.tuned.choices) problems_.erase(choice.problem);
  for (const auto& [problem, algorithm, layout, block_scale, microseconds] : options.tuned.choices) {
    if (!is_in_range(problems_[problem].emplace_back(Timing{algorithm, layout, block_scale, microseconds})))
      fail(ErrorCode::InvalidArgument, "the tuned choice for {} is out of range", quote(problem));
  }
}

void TimingStore::read_folder() {
  const std::string path = timing_file_in(folder_, scope_);
  state_ = "none";
  if (!exists(path)) return;
  try {
    problems_ = read_timing_file(path, scope_);
    state_ = "read";
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& fault) {
    state_ = text("unusable: {}: {}", quote(path), fault.what());
  }
}

std::vector<Timing> TimingStore::of(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = problems_.find(key);
  return found == problems_.end() ? std::vector<Timing>() : found->second;
}

std::vector<Timing> TimingStore::of(const ir::Node& node) const {
  // The cost model asks often, and most sessions have no timings, so the key is not built.
  if (const std::scoped_lock lock(mutex_); problems_.empty()) return {};
  return of(problem_key(node));
}

bool TimingStore::has_any_size_of(const ir::Node& node) const {
  const std::scoped_lock lock(mutex_);
  if (problems_.empty()) return false;
  const std::string wanted = without_sizes(problem_key(node));
  return std::ranges::any_of(problems_,
                             [&](const auto& problem) { return without_sizes(problem.first) == wanted; });
}

bool TimingStore::is_fresh(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  return fresh_.contains(key);
}

TuningReport TimingStore::report() const {
  const std::scoped_lock lock(mutex_);
  return {.file = state_, .processor = scope_.processor, .threads = scope_.threads};
}

void TimingStore::merge_into_file(const std::string& key, const std::vector<Timing>& timings) const {
  make_folder(folder_);
  const std::string path = timing_file_in(folder_, scope_);
  const FileLock lock(folder_ + "/tuning.lock");
  TimedProblems stored;
  try {
    if (exists(path)) stored = read_timing_file(path, scope_);
  } catch (const std::bad_alloc&) {
    throw;  // It says nothing about the file.
  } catch (const std::exception&) {
    std::error_code ignored;  // If it cannot be set aside, it cannot be replaced either.
    std::filesystem::rename(path, path + ".unusable", ignored);
  }
  stored[key] = timings;
  write_timing_file(path, scope_, stored);
}

void TimingStore::add(const std::string& key, const std::vector<Timing>& timings) {
  std::string fault;
  try {
    if (!folder_.empty()) merge_into_file(key, timings);
  } catch (const Error& error) {
    fault = text("{}{}", kNotStored, error.what());
  }
  std::unique_lock lock(mutex_);
  problems_[key] = timings;
  fresh_.insert(key);
  if (fault.empty() || state_.starts_with(kNotStored)) return;
  state_ = fault;
  lock.unlock();
  log_message(LogLevel::Warning, [&] { return "the timings are " + fault; });
}

}  // namespace graphopt::target
