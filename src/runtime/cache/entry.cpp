#include "runtime/cache/entry.h"

#include <algorithm>
#include <filesystem>

#include "ops/custom.h"
#include "options/table.h"
#include "platform/build_id.h"
#include "platform/file_digest.h"
#include "platform/log.h"
#include "runtime/cache/archive.h"
#include "runtime/cache/flat_graph.h"
#include "runtime/cache/supplements.h"

namespace graphopt::runtime::cache {

template <>
inline constexpr auto kMembers<importer::ExternalData> =
    std::tuple(&importer::ExternalData::location, &importer::ExternalData::offset,
               &importer::ExternalData::size, &importer::ExternalData::digest);

namespace {

constexpr std::string_view kEntryMagic = "graphopt compiled-model cache, format 1\n";

/// Follows the build's fingerprint.
struct EntryIndex {
  std::string key;
  Digest contents;
  std::vector<importer::ExternalData> external;
  std::string_view snapshot;

  static constexpr auto members() {
    return std::tuple(&EntryIndex::key, &EntryIndex::contents, &EntryIndex::external, &EntryIndex::snapshot);
  }
};

/// A hit skips the importer, which checks the limits and finds the custom ops.
std::string key_of(const SessionOptions& options) {
  return encode(options::compile_key(options), options.limits.max_nodes, options.limits.max_nesting,
                options.limits.max_memory_bytes, ops::custom_op_names());
}

template <class... Args>
[[noreturn]] void miss(Pattern<Args...> reason, const Args&... arguments) {
  fail<Args...>(ErrorCode::FileError, reason, arguments...);
}

void check_unchanged(const std::filesystem::path& folder,
                     const std::vector<importer::ExternalData>& external) {
  for (const auto& [location, offset, size, digest] : external) {
    const InputFile file(folder / location);
    if (offset + size > file.size() || digest_of(file, offset, size) != digest)
      miss("{} has changed", quote(file.path()));
  }
}

std::set<std::string> keys_of(const ir::Constant& constant) {
  std::set<std::string> keys;
  for (const auto& [key, form] : constant.prepacked_weights()) keys.insert(key);
  return keys;
}

std::string message_of(const std::exception_ptr& fault) {
  try {
    std::rethrow_exception(fault);
  } catch (const std::exception& thrown) {
    return thrown.what();
  }
}

}  // namespace

Entry::Entry(const SessionOptions& options, const std::optional<std::string>& model_path, Digest contents)
    : key_(key_of(options)),
      slot_(options.cache_dir, model_path, contents, digest_of(key_)),
      data_folder_(importer::data_folder_of(model_path.value_or(""), options)),
      contents_(contents),
      workers_(options.threads) {}

std::optional<compiler::PreparedModel> Entry::read(const SessionOptions& options) {
  try {
    compiler::PreparedModel model = read_or_fail(options);
    slot_.mark_used();
    outcome_ = "hit";
    return model;
  } catch (const std::exception& reason) {
    file_.reset();
    stored_.clear();
    outcome_ = text("miss: {}", reason.what());
    return std::nullopt;
  }
}

compiler::PreparedModel Entry::read_or_fail(const SessionOptions& options) {
  if (options.dump || options.verify_passes) miss("the passes are to be dumped or verified");
  if (std::error_code unknown; !std::filesystem::exists(slot_.file(), unknown)) miss("there is no entry");
  file_ = std::make_shared<const BlobFile>(std::make_shared<const InputFile>(slot_.file()), kEntryMagic);
  Decoder decoder(file_->index());
  if (decoder.next<std::string>() != build_id()) miss("another build of graphopt made the entry");
  auto index = decoder.next<EntryIndex>();
  if (index.key != key_) miss("the entry is for other options");
  if (index.contents != contents_) miss("the model has changed");
  check_unchanged(data_folder_, index.external);
  identity_ = file_->identity();
  auto [model, constants] =
      Snapshot::restore(index.snapshot, file_, options, read_supplements(slot_, identity_, options));
  external_ = std::move(index.external);
  note_stored(constants);
  return std::move(model);
}

void Entry::note_stored(const std::vector<ir::ConstantPtr>& constants) {
  stored_.clear();
  for (const ir::ConstantPtr& constant : constants)
    stored_.emplace(constant, StoredConstant{stored_.size(), keys_of(*constant)});
}

void Entry::note_import(Digest contents, std::vector<importer::ExternalData> external) {
  attempt([&] {
    if (contents != contents_) miss("the model changed while it was read");
    if (build_id().empty()) miss("this build of graphopt has no build ID");
  });
  external_ = std::move(external);
}

bool Entry::has_just_the_stored_forms() const {
  return std::ranges::all_of(stored_,
                             [](const auto& each) { return keys_of(*each.first) == each.second.keys; });
}

void Entry::save(const compiler::PreparedModel& model, Plans plans) {
  attempt([&] {
    // The only plan would never again want the forms that it has passed over.
    if (!file_ || (plans == Plans::One && !has_just_the_stored_forms())) return write(model, plans);
    const auto constants = std::views::keys(stored_);
    add_forms({constants.begin(), constants.end()});
  });
  file_.reset();
  flush();
}

void Entry::write(const compiler::PreparedModel& model, Plans plans) {
  const Snapshot snapshot(model, plans);
  const BlobFile::Contents contents(
      kEntryMagic, encode(build_id(), EntryIndex{key_, contents_, external_, snapshot.index()}),
      snapshot.blobs(), workers_);
  slot_.make_room();
  write_file(slot_.file(), contents.parts());
  identity_ = contents.identity();
  note_stored(snapshot.constants());
}

void Entry::add_forms_of(const ir::Graph& planned) {
  attempt([&] {
    ConstantTable table;
    table.add(planned);
    add_forms(table.constants());
  });
  warn_once();
}

void Entry::add_forms(const std::vector<ir::ConstantPtr>& constants) {
  const std::scoped_lock lock(mutex_);
  std::vector<NumberedForm> forms;
  for (const ir::ConstantPtr& constant : constants) {
    const auto stored = stored_.find(constant);
    if (stored == stored_.end()) continue;  // It was made for one plan.
    for (const auto& [key, form] : constant->prepacked_weights()) {
      if (stored->second.keys.insert(key).second) forms.push_back({stored->second.number, key, form});
    }
  }
  if (forms.empty()) return;
  std::ranges::stable_sort(forms, {}, &NumberedForm::constant);
  last_write_ = writer_.add([this, forms = std::move(forms)] {
    attempt([&] { write_supplement(slot_, identity_, forms); });
    return std::vector<Tensor>();
  });
}

void Entry::flush() {
  std::unique_lock lock(mutex_);
  const auto last_write = last_write_;
  lock.unlock();
  if (last_write.valid()) last_write.wait();
  warn_once();
}

void Entry::attempt(absl::FunctionRef<void()> body) noexcept {
  try {
    if (!write_fault()) body();
  } catch (const std::exception&) {
    const std::scoped_lock lock(fork_barrier());
    write_fault_ = std::current_exception();
  }
}

std::exception_ptr Entry::write_fault() const {
  const std::scoped_lock lock(fork_barrier());
  return write_fault_;
}

void Entry::warn_once() noexcept {
  if (write_fault() && !has_warned_.test_and_set()) log_message(LogLevel::Warning, [&] { return warning(); });
}

std::string Entry::state() const {
  const std::exception_ptr fault = write_fault();
  return fault ? text("{}; not stored: {}", outcome_, message_of(fault)) : outcome_;
}

std::string Entry::warning() const {
  const std::exception_ptr fault = write_fault();
  return fault ? "the compiled model is not stored: " + message_of(fault) : "";
}

}  // namespace graphopt::runtime::cache
