#include "runtime/cache/entry.h"

#include <algorithm>
#include <filesystem>

#include "ops/custom.h"
#include "runtime/cache/archive.h"
#include "runtime/cache/blob_file.h"
#include "runtime/options_file/text.h"
#include "support/build_id.h"

namespace graphopt::runtime::cache {

template <>
inline constexpr auto kMembers<importer::ExternalData> =
    std::tuple(&importer::ExternalData::location, &importer::ExternalData::offset,
               &importer::ExternalData::size, &importer::ExternalData::digest);

namespace {

constexpr std::string_view kMagic = "graphopt compiled-model cache, format 1\n";

/// Follows the build's fingerprint.
struct Index {
  std::string key;
  Digest contents;
  std::vector<importer::ExternalData> external;
  std::string_view snapshot;

  static constexpr auto members() {
    return std::tuple(&Index::key, &Index::contents, &Index::external, &Index::snapshot);
  }
};

/// All that decides the optimized graph, or which forms its plans want.
std::string key_of(const SessionOptions& options) {
  return encode(options.backend, options.threads, options.passes.names(), Precision{options.precision},
                options.free_dimensions, options.forced_algorithm, options.forbidden_algorithms,
                options.limits.max_nodes, options.limits.max_nesting, options.limits.max_memory_bytes,
                options.extra_outputs, ops::custom_op_names(),
                options_file::text_of({.frames = options.frames}));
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

}  // namespace

Entry::Entry(const SessionOptions& options, const std::optional<std::string>& model_path, Digest contents)
    : key_(key_of(options)),
      slot_(options.cache_dir, model_path, contents, digest_of(key_)),
      data_folder_(importer::data_folder_of(model_path.value_or(""), options)),
      contents_(contents),
      workers_(options.threads),
      must_run_passes_(options.dump || options.verify_passes) {}

std::optional<PreparedModel> Entry::read() {
  try {
    PreparedModel model = read_or_fail();
    slot_.mark_used();
    outcome_ = "hit";
    return model;
  } catch (const std::exception& reason) {
    outcome_ = text("miss: {}", reason.what());
    return std::nullopt;
  }
}

PreparedModel Entry::read_or_fail() {
  if (must_run_passes_) miss("the passes are to be dumped or verified");
  if (std::error_code unknown; !std::filesystem::exists(slot_.file(), unknown)) miss("there is no entry");
  const auto file = std::make_shared<const BlobFile>(InputFile(slot_.file()), kMagic);
  Decoder decoder(file->index());
  if (decoder.next<std::string>() != build_id()) miss("another build of graphopt made the entry");
  auto index = decoder.next<Index>();
  if (index.key != key_) miss("the entry is for other options");
  if (index.contents != contents_) miss("the model has changed");
  check_unchanged(data_folder_, index.external);
  PreparedModel model = Snapshot::restore(index.snapshot, file, workers_);
  external_ = std::move(index.external);
  stored_ = form_names(model);
  return model;
}

void Entry::note_import(Digest contents, std::vector<importer::ExternalData> external) {
  if (contents != contents_) write_fault_ = "the model changed while it was read";
  if (build_id().empty()) write_fault_ = "this build of graphopt has no build ID";
  external_ = std::move(external);
}

void Entry::update(const PreparedModel& model) {
  const std::scoped_lock lock(mutex_);
  try {
    if (write_fault_.empty()) write_or_fail(model);
  } catch (const std::exception& fault) {
    write_fault_ = fault.what();
  }
}

void Entry::write_or_fail(const PreparedModel& model) {
  FormNames forms = form_names(model);
  if (forms == stored_) return;
  const Snapshot snapshot(model);
  slot_.make_room();
  BlobFile::write(slot_.file(), kMagic,
                  encode(build_id(), Index{key_, contents_, external_, snapshot.index()}), snapshot.blobs(),
                  workers_);
  stored_ = std::move(forms);
}

std::string Entry::state() const {
  const std::scoped_lock lock(mutex_);
  return write_fault_.empty() ? outcome_ : text("{}; not stored: {}", outcome_, write_fault_);
}

std::string Entry::warning() const {
  const std::scoped_lock lock(mutex_);
  return write_fault_.empty() ? "" : "the compiled model is not stored: " + write_fault_;
}

}  // namespace graphopt::runtime::cache
