#pragma once

#include <array>
#include <cstdint>

#include "ops/common/composite.h"

namespace graphopt::ops {

/// The sum or the mean of map(x - centre), which is the core of the norms, of a variance and of LogSumExp.
/// Inputs: x and the optional centre.
struct MapReduce : CompositeOp<MapReduce> {
  static constexpr std::string_view kName = "MapReduce";
  enum class Map : uint8_t { Abs, Square, Exp };
  static constexpr std::array<std::string_view, 3> kMaps{"abs", "square", "exp"};
  Map map = Map::Square;
  Ints axes;
  bool keep_dims = true;
  bool mean = false;

  Fields fields() { return {{"map", map, kMaps}, {"axes", axes}, {"keepdims", keep_dims}, {"mean", mean}}; }
  static Signature describe() { return {.inputs = {kReals, kReals.optional()}}; }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
