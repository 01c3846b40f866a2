#include "artifact/snapshot.h"

#include "artifact/flat_graph.h"
#include "artifact/serialize.h"

namespace graphopt::artifact {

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
inline constexpr auto kMembers<DeclaredDimension> =
    std::tuple(&DeclaredDimension::size, &DeclaredDimension::name);

template <>
inline constexpr auto kMembers<ModelMetadata> =
    std::tuple(&ModelMetadata::producer_name, &ModelMetadata::producer_version, &ModelMetadata::domain,
               &ModelMetadata::description, &ModelMetadata::graph_name, &ModelMetadata::model_version,
               &ModelMetadata::ir_version, &ModelMetadata::opsets, &ModelMetadata::properties,
               &ModelMetadata::input_names, &ModelMetadata::graph_description, &ModelMetadata::output_shapes);

template <>
inline constexpr auto kMembers<TensorInfo> =
    std::tuple(&TensorInfo::name, &TensorInfo::type, &TensorInfo::has_rank, &TensorInfo::shape,
               &TensorInfo::dimension_names);

namespace {

/// A compiler::PreparedModel with its graphs flattened.
struct FlatModel {
  Inspection summary;
  ModelMetadata metadata;
  std::vector<TensorInfo> overridable;
  std::vector<PassReport> passes;
  std::string usual;
  std::optional<std::string> imported;

  static constexpr auto members() {
    return std::tuple(&FlatModel::summary, &FlatModel::metadata, &FlatModel::overridable, &FlatModel::passes,
                      &FlatModel::usual, &FlatModel::imported);
  }
};

}  // namespace

Snapshot::Snapshot(const compiler::PreparedModel& model, Plans plans) : plans_(plans) {
  ConstantTable table;
  table.add(model.usual.graph);
  if (model.imported) table.add(*model.imported);
  FlatModel flat{model.summary, model.metadata, model.overridable, model.usual.passes,
                 flatten(model.usual.graph, table)};
  if (model.imported) flat.imported = flatten(*model.imported, table);
  model_ = encode(flat);
  constants_ = table.constants();
}

Snapshot::Snapshot(std::string_view index, const std::shared_ptr<const BlobReader>& file,
                   const SessionOptions& options) {
  Decoder decoder(index);
  plans_ = decoder.next<Plans>();
  model_ = decoder.next<std::string>();
  constants_ = read_constants(decoder.next<std::string_view>(), file, options);
}

Snapshot::Encoded Snapshot::encoded(WeightFilter filter) const {
  Encoded encoded;
  encoded.index = encode(plans_, model_, write_constants(constants_, plans_, filter, encoded.blobs));
  return encoded;
}

compiler::PreparedModel Snapshot::model() const {
  auto flat = decode<FlatModel>(model_);
  for (const TensorInfo& input : flat.overridable)
    require_intact(input.shape.size() == input.dimension_names.size());
  compiler::PreparedModel model{std::move(flat.summary),
                                {unflatten(flat.usual, constants_), std::move(flat.passes)}};
  if (flat.imported) model.imported = unflatten(*flat.imported, constants_);
  model.metadata = std::move(flat.metadata);
  model.overridable = std::move(flat.overridable);
  return model;
}

Snapshot::WeightNames Snapshot::prepacked_weights(WeightFilter filter) const {
  WeightNames names;
  for (size_t i = 0; i < constants_.size(); ++i) {
    for (const auto& [key, weight] : constants_[i]->prepacked_weights()) {
      if (accepts(filter, *constants_[i], weight)) names.emplace(i, key);
    }
  }
  return names;
}

}  // namespace graphopt::artifact
