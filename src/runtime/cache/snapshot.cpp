#include "runtime/cache/snapshot.h"

#include "runtime/cache/archive.h"
#include "runtime/cache/flat_graph.h"
#include "support/sizes.h"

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
               &ModelMetadata::ir_version, &ModelMetadata::opsets, &ModelMetadata::properties);

namespace {

/// The blobs are the constants, and then the forms.
struct Contents {
  Inspection summary;
  ModelMetadata metadata;
  std::vector<PassReport> passes;
  std::string usual;
  std::optional<std::string> imported;
  std::vector<std::pair<ElementType, Shape>> constants;
  FormNames forms;

  static constexpr auto members() {
    return std::tuple(&Contents::summary, &Contents::metadata, &Contents::passes, &Contents::usual,
                      &Contents::imported, &Contents::constants, &Contents::forms);
  }
};

ConstantTable constants_of(const PreparedModel& model) {
  ConstantTable table;
  table.add(model.usual.graph);
  if (model.imported) table.add(*model.imported);
  return table;
}

ir::ConstantPtr constant_in(const std::shared_ptr<const BlobFile>& file, size_t blob, ElementType type,
                            const Shape& shape) {
  // Pages come and go as a whole, so small ones are not worth it.
  constexpr size_t kLargestCopy = size_t{16} << 10;
  require_intact(type != ElementType::String &&
                 storage_bytes(type, element_count(shape)) == file->bytes_of(blob).size());
  const auto mapped = [=] {
    const std::shared_ptr<const std::byte> bytes = file->share(blob);
    return Tensor::view(type, static_cast<const void*>(bytes.get()), shape, bytes);
  };
  if (file->bytes_of(blob).size() <= kLargestCopy) return std::make_shared<ir::Constant>(mapped().clone());
  return std::make_shared<ir::Constant>(ir::Type(type, ir::to_dims(shape)), mapped);
}

}  // namespace

FormNames form_names(const PreparedModel& model) {
  const ConstantTable table = constants_of(model);
  FormNames names;
  for (size_t i = 0; i < table.constants().size(); ++i) {
    for (const auto& [key, form] : table.constants()[i]->forms()) names.emplace_back(i, key);
  }
  return names;
}

Snapshot::Snapshot(const PreparedModel& model) {
  const ConstantTable table = constants_of(model);
  Contents contents{model.summary, model.metadata, model.usual.passes, flatten(model.usual.graph, table)};
  if (model.imported) contents.imported = flatten(*model.imported, table);
  for (const ir::ConstantPtr& constant : table.constants()) {
    for (const auto& [key, form] : constant->forms()) {
      contents.forms.emplace_back(constants_.size(), key);
      forms_.push_back(form);
    }
    const Tensor& tensor = constants_.emplace_back(constant->tensor());
    contents.constants.emplace_back(tensor.type(), tensor.shape());
  }
  index_ = encode(contents);
}

std::vector<std::string_view> Snapshot::blobs() const {
  std::vector<std::string_view> blobs;
  blobs.reserve(constants_.size() + forms_.size());
  for (const Tensor& tensor : constants_) blobs.push_back(bytes_of(tensor));
  for (const ir::PackedForm& form : forms_)
    blobs.emplace_back(reinterpret_cast<const char*>(form.bytes.get()), form.size);
  return blobs;
}

PreparedModel Snapshot::restore(std::string_view index, const std::shared_ptr<const BlobFile>& file,
                                Workers workers) {
  auto contents = decode<Contents>(index);
  const size_t first_form = contents.constants.size();
  require_intact(first_form + contents.forms.size() <= file->blob_count());
  file->check_blobs(
      workers, [&](size_t blob) { return blob >= first_form && blob < first_form + contents.forms.size(); });

  std::vector<ir::ConstantPtr> constants;
  constants.reserve(first_form);
  for (const auto& [type, shape] : contents.constants)
    constants.push_back(constant_in(file, constants.size(), type, shape));
  for (size_t blob = first_form; const auto& [constant, key] : contents.forms) {
    stored_item(constants, constant)->adopt(key, {file->share(blob), file->bytes_of(blob).size()});
    ++blob;
  }
  PreparedModel model{std::move(contents.summary),
                      {unflatten(contents.usual, constants), std::move(contents.passes)}};
  if (contents.imported) model.imported = unflatten(*contents.imported, constants);
  model.metadata = std::move(contents.metadata);
  return model;
}

}  // namespace graphopt::runtime::cache
