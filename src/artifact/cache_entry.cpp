#include "artifact/cache_entry.h"

#include <algorithm>
#include <filesystem>

#include "ops/custom.h"
#include "options/table.h"
#include "platform/build_id.h"
#include "platform/cache_folder.h"
#include "platform/log.h"

namespace graphopt::artifact {
namespace {

/// The model's name, and a digest of its path. So a changed model takes the place of its old entries.
std::string prefix_for(const std::string& model_path) {
  constexpr size_t kMaxNameLength = 48;
  const std::filesystem::path path = std::filesystem::path(anchored(model_path)).lexically_normal();
  std::string name = path.stem().string().substr(0, kMaxNameLength);
  const auto is_special = [](char c) { return (c < '0' || c > '9') && ((c | ' ') < 'a' || (c | ' ') > 'z'); };
  std::ranges::replace_if(name, is_special, '_');
  return text("{}-{:016x}-", name, digest_of(path.native()).low);
}

[[noreturn]] void miss(std::string_view reason) { fail(ErrorCode::FileError, "{}", reason); }

std::string message_of(const std::exception_ptr& fault) {
  try {
    std::rethrow_exception(fault);
  } catch (const std::exception& thrown) {
    return thrown.what();
  }
}

std::string warning_of(const std::exception_ptr& fault) {
  return fault ? "the compiled model is not stored: " + message_of(fault) : "";
}

}  // namespace

CacheEntry::CacheEntry(const ModelFile& model, const SessionOptions& options, std::string machine)
    : manifest_{options, {}, std::move(machine)} {
  manifest_.options.initializers.clear();  // They may be views of the caller's memory.
  manifest_.options.tune = false;
  if (model.file() == nullptr) sources_.model = model.digest(Workers(options.threads));
  // A hit skips the importer, so an entry serves only the limits and the custom ops that it was imported
  // with.
  const Limits& limits = options.limits;
  key_ = encode(options::compile_key(options), manifest_.machine, limits.max_nodes, limits.max_nesting,
                limits.max_memory_bytes, ops::custom_op_names(), sources_.model);
  prefix_ = model.file() != nullptr ? prefix_for(model.file()->path())
                                    : text("memory-{:016x}-", sources_.model.low);
  path_ = std::filesystem::path(options.cache_dir) / text("{}{:016x}.graphopt", prefix_, digest_of(key_).low);
}

std::optional<compiler::PreparedModel> CacheEntry::read(const ModelFile& model) {
  try {
    compiler::PreparedModel prepared = read_or_fail(model);
    mark_used(path_);
    outcome_ = "hit";
    return prepared;
  } catch (const std::exception& reason) {
    file_.reset();
    snapshot_.reset();
    outcome_ = text("miss: {}", reason.what());
    return std::nullopt;
  }
}

compiler::PreparedModel CacheEntry::read_or_fail(const ModelFile& model) {
  const SessionOptions& options = manifest_.options;
  if (options.dump || options.verify_passes) miss("the passes are to be dumped or verified");
  if (std::error_code unknown; !std::filesystem::exists(path_, unknown)) miss("there is no entry");
  const CompiledFile& file = file_.emplace(std::make_shared<const InputFile>(path_));
  if (!file.is_from_this_build()) miss("another build of graphopt made the entry");
  auto [key, sources] = decode<std::pair<std::string, SourceDigests>>(file.label());
  if (key != key_) miss("the entry is for other options");

  const std::string earlier = attribute_of(path_);
  receipt_ = check_sources(model, sources, options, earlier);
  if (!receipt_.empty() && receipt_ != earlier) set_attribute(path_, receipt_);
  sources_ = std::move(sources);

  snapshot_ = file.snapshot(options);
  stored_ = snapshot_->prepacked_weights(WeightFilter::All);
  identity_ = file.blobs().identity();
  return snapshot_->model();
}

compiler::PreparedModel CacheEntry::import(const ModelFile& model,
                                           absl::FunctionRef<compiler::PreparedModel(External&)> prepare) {
  if (model.file() != nullptr) sources_.model = model.digest(Workers(manifest_.options.threads));
  sources_.external.clear();
  compiler::PreparedModel prepared = prepare(sources_.external);
  attempt([&] {
    if (build_id().empty()) miss("this build of graphopt has no build ID");
    receipt_ = check_sources(model, sources_, manifest_.options);  // They may have changed meanwhile.
  });
  return prepared;
}

void CacheEntry::save(const compiler::PreparedModel& model, Plans plans) {
  attempt([&] {
    if (!snapshot_) snapshot_.emplace(model, plans);
    if (!file_ || is_outdated()) write(Workers(manifest_.options.threads));
  });
  file_.reset();
  if (plans == Plans::One) snapshot_.reset();
}

// During the load it leaves the writing to save(). It hashes on this thread alone, because the destructor
// runs outside the session's pool.
void CacheEntry::flush() {
  attempt([&] {
    if (snapshot_ && !file_ && is_outdated() && !is_replaced()) write(Workers());
  });
}

// Mapping is quicker than computing, and only what is in the file can be shared.
WeightFilter CacheEntry::filter() const {
  return manifest_.options.map_weights ? WeightFilter::All : WeightFilter::Compact;
}

/// Whether the file lacks a prepacked weight that it should hold, or holds one that the only plan has
/// dropped.
bool CacheEntry::is_outdated() const {
  return !std::ranges::includes(stored_, snapshot_->prepacked_weights(filter())) ||
         !std::ranges::includes(snapshot_->prepacked_weights(WeightFilter::All), stored_);
}

/// Whether the file was removed, or a newer one has taken its name.
bool CacheEntry::is_replaced() const {
  try {
    return BlobReader(std::make_shared<const InputFile>(path_)).identity() != identity_;
  } catch (const Error&) {
    return true;
  }
}

void CacheEntry::write(Workers workers) {
  // Taken first, so that a weight which another thread prepacks meanwhile is not thought to be stored.
  stored_ = snapshot_->prepacked_weights(filter());
  Snapshot::Encoded encoded = snapshot_->encoded(filter());
  make_room_for(path_, {prefix_, kMaxEntries});
  write_file(path_, CompiledFile::lay_out(manifest_, encoded, nullptr, encode(key_, sources_), workers));
  identity_ = encoded.blobs.identity();
  if (!receipt_.empty()) set_attribute(path_, receipt_);
}

void CacheEntry::attempt(absl::FunctionRef<void()> body) noexcept {
  std::unique_lock lock(mutex_);
  try {
    if (!write_fault_) body();
  } catch (const std::exception&) {
    write_fault_ = std::current_exception();
    lock.unlock();  // The log's listener may call the session.
    log_message(LogLevel::Warning, [] { return warning_of(std::current_exception()); });
  }
}

std::string CacheEntry::state() const {
  const std::scoped_lock lock(mutex_);
  return write_fault_ ? text("{}; not stored: {}", outcome_, message_of(write_fault_)) : outcome_;
}

std::string CacheEntry::warning() const {
  const std::scoped_lock lock(mutex_);
  return warning_of(write_fault_);
}

}  // namespace graphopt::artifact
