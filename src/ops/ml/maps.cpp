#include "ir/run_value.h"
#include "ops/registry.h"
#include "ops/sequence/sequence.h"

// Between tensors and maps.

namespace graphopt::ops {
namespace {

/// Makes a map of each row of its first input. The second has the keys.
struct ZipMap : Definition<ZipMap, ir::ValueOp> {
  static constexpr std::string_view kName = "ZipMap";
  static constexpr bool kIsStandard = false;

  static Signature describe() { return {.inputs = {kReals, {}}, .traits = kStatesTypes}; }

  void infer(Inference& inference) const override {
    inference.set_type(ir::Type::map(inference.element(1), inference.element(0), ValueKind::MapSequence));
  }

  ir::RunValues run(std::span<const ir::RunValue> inputs, ir::BodyRunner& /*bodies*/) const override {
    const Tensor& values = inputs[0].tensor();
    const Tensor& keys = inputs[1].tensor();
    const Shape& shape = values.shape();
    if (shape.empty() || shape.size() > 2 || keys.shape() != Shape{shape.back()})
      fail(ErrorCode::InvalidInput, "it has {} keys for values of the shape {}", keys.size(), shape);
    return {MapValue{keys, shape.size() == 2 ? values : values.reshaped({1, shape[0]})}};
  }
};

/// Gives a map's keys and its values.
struct UnzipMap : Definition<UnzipMap, ir::ValueOp> {
  static constexpr std::string_view kName = "UnzipMap";
  static constexpr bool kIsStandard = false;

  static Signature describe() {
    return {.inputs = {{.types = ir::TypeClass::Map}}, .max_outputs = 2, .traits = kStatesTypes};
  }

  void infer(Inference& inference) const override {
    const Dims length{Dim::unknown()};
    inference.set_type({inference.type(0).key(), length});
    if (inference.output_count() > 1) inference.set_type({inference.element(0), length}, 1);
  }

  ir::RunValues run(std::span<const ir::RunValue> inputs, ir::BodyRunner& /*bodies*/) const override {
    return {inputs[0].map().keys, inputs[0].map().values};
  }
};

}  // namespace

void add_map_ops(Registry& registry) { registry.add<ZipMap, UnzipMap>(); }

}  // namespace graphopt::ops
