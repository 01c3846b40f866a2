#include "runtime/cache/entry.h"

#include <algorithm>
#include <filesystem>

#include "ops/custom.h"
#include "runtime/cache/archive.h"
#include "runtime/cache/blob_file.h"
#include "runtime/cache/flat_graph.h"
#include "support/build_id.h"

namespace graphopt::runtime::cache {

template <>
inline constexpr auto kMembers<importer::ExternalData> =
    std::tuple(&importer::ExternalData::location, &importer::ExternalData::offset,
               &importer::ExternalData::size, &importer::ExternalData::digest);

template <>
inline constexpr auto kMembers<DeclinedRewrite> =
    std::tuple(&DeclinedRewrite::node, &DeclinedRewrite::reason);

template <>
inline constexpr auto kMembers<RuleReport> = std::tuple(&RuleReport::name, &RuleReport::rewrites);
template <>
inline constexpr auto kMembers<PassReport> =
    std::tuple(&PassReport::name, &PassReport::stage, &PassReport::enabled, &PassReport::rewrites,
               &PassReport::milliseconds, &PassReport::declined, &PassReport::rules);

template <>
inline constexpr auto kMembers<Inspection> =
    std::tuple(&Inspection::producer, &Inspection::opset, &Inspection::weight_bytes, &Inspection::ops_before,
               &Inspection::warnings);

template <>
inline constexpr auto kMembers<ModelMetadata> =
    std::tuple(&ModelMetadata::producer_name, &ModelMetadata::producer_version, &ModelMetadata::domain,
               &ModelMetadata::description, &ModelMetadata::graph_name, &ModelMetadata::model_version,
               &ModelMetadata::ir_version, &ModelMetadata::opsets, &ModelMetadata::properties);

namespace {

/// Follows the build's fingerprint. The blobs are the constants, and then the forms.
struct Index {
  std::string key;
  Digest contents;
  std::vector<importer::ExternalData> external;
  Inspection summary;
  ModelMetadata metadata;
  std::vector<PassReport> passes;
  std::string usual;
  std::optional<std::string> imported;
  std::vector<std::pair<ElementType, Shape>> constants;
  std::vector<std::pair<size_t, std::string>> forms;

  static constexpr auto members() {
    return std::tuple(&Index::key, &Index::contents, &Index::external, &Index::summary, &Index::metadata,
                      &Index::passes, &Index::usual, &Index::imported, &Index::constants, &Index::forms);
  }
};

/// All that decides the optimized graph, or which forms its plans want.
std::string key_of(const SessionOptions& options) {
  return encode(options.backend, options.threads, options.passes.names(), options.precision,
                options.free_dimensions, options.forced_algorithm, options.forbidden_algorithms,
                options.limits.max_nodes, options.limits.max_nesting, options.limits.max_memory_bytes,
                options.extra_outputs, ops::custom_op_names());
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

ir::ConstantPtr constant_in(const std::shared_ptr<const BlobFile>& file, size_t blob, ElementType type,
                            const Shape& shape) {
  constexpr size_t kLargestCopy = size_t{16}
                                  << 10;  // Pages come and go as a whole, so small ones are not worth it.
  const auto mapped = [=] {
    const std::shared_ptr<const std::byte> bytes = file->share(blob);
    return Tensor::view(type, static_cast<const void*>(bytes.get()), shape, bytes);
  };
  if (file->size_of(blob) <= kLargestCopy) return std::make_shared<ir::Constant>(mapped().clone());
  return std::make_shared<ir::Constant>(ir::Type(type, ir::to_dims(shape)), mapped);
}

}  // namespace

Entry::Entry(const SessionOptions& options, const std::optional<std::string>& model_path, Digest contents)
    : key_(key_of(options)),
      slot_(options.cache_dir, model_path, contents, digest_of(key_)),
      data_folder_(options.data_folder.empty()
                       ? std::filesystem::path(model_path.value_or("")).parent_path().native()
                       : options.data_folder),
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
  const auto file = std::make_shared<const BlobFile>(slot_.file());
  Decoder decoder(file->index());
  if (decoder.next<std::string>() != build_id()) miss("another build of graphopt made the entry");
  auto index = decoder.next<Index>();
  if (index.key != key_) miss("the entry is for other options");
  if (index.contents != contents_) miss("the model has changed");
  check_unchanged(data_folder_, index.external);
  file->check_blobs(workers_, [&](size_t blob) { return blob >= index.constants.size(); });

  std::vector<ir::ConstantPtr> constants;
  constants.reserve(index.constants.size());
  for (const auto& [type, shape] : index.constants)
    constants.push_back(constant_in(file, constants.size(), type, shape));
  for (size_t blob = constants.size(); const auto& [constant, key] : index.forms) {
    constants.at(constant)->adopt(key, {file->share(blob), file->size_of(blob)});
    ++blob;
  }
  PreparedModel model{std::move(index.summary), {unflatten(index.usual, constants), std::move(index.passes)}};
  if (index.imported) model.imported = unflatten(*index.imported, constants);
  model.metadata = std::move(index.metadata);
  external_ = std::move(index.external);
  stored_ = std::move(index.forms);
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
  ConstantTable table;
  table.add(model.usual.graph);
  if (model.imported) table.add(*model.imported);
  Index index{key_, contents_, external_, model.summary, model.metadata, model.usual.passes};
  std::vector<ir::PackedForm> forms;
  for (size_t i = 0; i < table.constants().size(); ++i) {
    for (const auto& [key, form] : table.constants()[i]->forms()) {
      index.forms.emplace_back(i, key);
      forms.push_back(form);
    }
  }
  if (index.forms == stored_) return;

  index.usual = flatten(model.usual.graph, table);
  if (model.imported) index.imported = flatten(*model.imported, table);
  std::vector<Tensor> originals;
  std::vector<std::string_view> blobs;
  for (const ir::ConstantPtr& constant : table.constants()) {
    const Tensor& tensor = originals.emplace_back(constant->tensor());
    index.constants.emplace_back(tensor.type(), tensor.shape());
    blobs.push_back(bytes_of(tensor));
  }
  for (const ir::PackedForm& form : forms)
    blobs.emplace_back(reinterpret_cast<const char*>(form.bytes.get()), form.size);
  slot_.make_room();
  BlobFile::write(slot_.file(), encode(build_id(), index), blobs, workers_);
  stored_ = std::move(index.forms);
}

std::string Entry::state() const {
  const std::scoped_lock lock(mutex_);
  return write_fault_.empty() ? outcome_ : text("{}; not stored: {}", outcome_, write_fault_);
}

}  // namespace graphopt::runtime::cache
