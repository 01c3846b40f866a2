#include "runtime/cache/snapshot.h"

#include <algorithm>

#include "base/sizes.h"
#include "runtime/cache/archive.h"
#include "runtime/cache/flat_graph.h"

namespace graphopt::runtime::cache {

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
               &ModelMetadata::ir_version, &ModelMetadata::opsets, &ModelMetadata::properties,
               &ModelMetadata::input_names);

template <>
inline constexpr auto kMembers<TensorInfo> =
    std::tuple(&TensorInfo::name, &TensorInfo::type, &TensorInfo::has_rank, &TensorInfo::shape,
               &TensorInfo::dimension_names);

namespace {

/// Up to this size a constant is always stored and read.
constexpr size_t kSmallBytes = size_t{16} << 10;

/// The blobs are the constants, and then the forms. That of a constant is empty if a form gives it back.
struct Contents {
  Inspection summary;
  ModelMetadata metadata;
  std::vector<TensorInfo> overridable;
  std::vector<PassReport> passes;
  bool has_one_plan = false;
  std::string usual;
  std::optional<std::string> imported;
  std::vector<std::pair<ElementType, Shape>> constants;
  std::vector<FormRecord> forms;

  static constexpr auto members() {
    return std::tuple(&Contents::summary, &Contents::metadata, &Contents::overridable, &Contents::passes,
                      &Contents::has_one_plan, &Contents::usual, &Contents::imported, &Contents::constants,
                      &Contents::forms);
  }
};

/// Where a restored constant's plain tensor comes from.
enum class Origin : uint8_t {
  Memory,
  Form,
  File,  ///< The only plan has its forms, and is unlikely to want it. Nothing can after the load.
};

std::vector<Origin> origins_in(const Contents& contents, const std::vector<LoadedForm>& forms) {
  std::vector<Origin> origins(contents.constants.size(), Origin::Memory);
  for (const LoadedForm& form : forms) {
    const auto& [type, shape] = stored_item(contents.constants, form.record.constant);
    const bool has_blocks = !form.record.blocks.empty();
    require_intact(!has_blocks || type == ElementType::Float32);
    Origin& origin = origins[form.record.constant];
    if (storage_bytes(type, element_count(shape)) <= kSmallBytes || origin == Origin::Form) continue;
    if (has_blocks || contents.has_one_plan) origin = has_blocks ? Origin::Form : Origin::File;
  }
  return origins;
}

/// Nothing writes to a constant, but its readers take it for a tensor like any other.
Tensor view_of(const BlobFile::Bytes& bytes, ElementType type, const Shape& shape) {
  return Tensor::view(type, static_cast<void*>(const_cast<std::byte*>(bytes.get())), shape, bytes);
}

ir::Constant::Source source_in(std::weak_ptr<const BlobFile> file, size_t blob, ElementType type,
                               Shape shape) {
  return [file = std::move(file), blob, type, shape = std::move(shape)] {
    const std::shared_ptr<const BlobFile> open = file.lock();
    if (!open) fail(ErrorCode::Internal, "a {}{} constant is read after its file was closed", type, shape);
    return view_of(open->read(blob), type, shape);
  };
}

}  // namespace

Snapshot::Snapshot(const compiler::PreparedModel& model, Plans plans) {
  ConstantTable table;
  table.add(model.usual.graph);
  if (model.imported) table.add(*model.imported);
  Contents contents{model.summary,      model.metadata,      model.overridable,
                    model.usual.passes, plans == Plans::One, flatten(model.usual.graph, table)};
  if (model.imported) contents.imported = flatten(*model.imported, table);

  constants_ = table.constants();
  for (const ir::ConstantPtr& constant : constants_) {
    for (const auto& [key, form] : constant->prepacked_weights())
      forms_.push_back({contents.constants.size(), key, form});
    contents.constants.emplace_back(constant->type().element(), constant->type().shape());
  }
  contents.forms = records_of(forms_);
  std::vector<LoadedForm> records;
  records.reserve(contents.forms.size());
  for (const FormRecord& record : contents.forms) records.push_back({record});
  for (const Origin origin : origins_in(contents, records))
    tensors_.push_back(origin == Origin::Form ? Tensor() : constants_[tensors_.size()]->tensor());
  index_ = encode(contents);
}

std::vector<std::string_view> Snapshot::blobs() const {
  std::vector<std::string_view> blobs;
  blobs.reserve(tensors_.size() + forms_.size());
  for (const Tensor& tensor : tensors_) blobs.push_back(tensor ? bytes_of(tensor) : std::string_view());
  std::ranges::copy(blobs_of(forms_), std::back_inserter(blobs));
  return blobs;
}

RestoredModel Snapshot::restore(std::string_view index, const std::shared_ptr<const BlobFile>& file,
                                const SessionOptions& options, std::vector<LoadedForm> later_forms) {
  auto contents = decode<Contents>(index);
  const size_t first_form = contents.constants.size();
  const size_t end = first_form + contents.forms.size();
  require_intact(end <= file->blob_count());
  for (const TensorInfo& input : contents.overridable)
    require_intact(input.shape.size() == input.dimension_names.size());
  std::vector<LoadedForm> forms;
  forms.reserve(contents.forms.size() + later_forms.size());
  for (FormRecord& record : contents.forms) forms.push_back({std::move(record)});
  std::ranges::move(later_forms, std::back_inserter(forms));

  const std::vector<Origin> origins = origins_in(contents, forms);
  const auto is_wanted = [&](size_t blob) {
    return blob < first_form ? origins[blob] == Origin::Memory : blob < end;
  };
  const std::vector<BlobFile::Bytes> blobs =
      file->load(file->blob_count(), is_wanted, access_for(options), Workers(options.threads));
  for (size_t blob = first_form; blob < end; ++blob) {
    forms[blob - first_form].bytes = blobs[blob];
    forms[blob - first_form].size = file->size_of(blob);
  }

  std::vector<ir::PrepackedWeight> packed;
  std::vector<ir::Constant::Source> unpackers(first_form);
  for (const LoadedForm& form : forms) {
    packed.push_back(form.packed_form(contents.constants[form.record.constant].second));
    if (packed.back().unpack) unpackers[form.record.constant] = packed.back().unpack;
  }
  std::vector<ir::ConstantPtr> constants;
  for (size_t i = 0; i < first_form; ++i) {
    const auto& [type, shape] = contents.constants[i];
    require_intact(
        type != ElementType::String && shape_fault(shape).empty() &&
        (origins[i] == Origin::Form || storage_bytes(type, element_count(shape)) == file->size_of(i)));
    constants.push_back(origins[i] == Origin::Memory
                            ? std::make_shared<ir::Constant>(view_of(blobs[i], type, shape))
                            : std::make_shared<ir::Constant>(ir::Type(type, ir::to_dims(shape)),
                                                             origins[i] == Origin::Form
                                                                 ? unpackers[i]
                                                                 : source_in(file, i, type, shape)));
  }
  for (size_t i = 0; i < forms.size(); ++i)
    constants[forms[i].record.constant]->add_prepacked(forms[i].record.key, std::move(packed[i]));

  compiler::PreparedModel model{std::move(contents.summary),
                                {unflatten(contents.usual, constants), std::move(contents.passes)}};
  if (contents.imported) model.imported = unflatten(*contents.imported, constants);
  model.metadata = std::move(contents.metadata);
  model.overridable = std::move(contents.overridable);
  return {std::move(model), std::move(constants)};
}

}  // namespace graphopt::runtime::cache
