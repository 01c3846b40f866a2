#pragma once

#include <array>
#include <optional>

#include "ops/data_movement/index_map.h"
#include "ops/definition.h"

// Ops that reorder, repeat, join or surround elements.

namespace graphopt::ops {

/// The shape that an input holds, as far as it is known; nothing if even its length is not.
std::optional<Dims> sizes_in(const Inference& inference, size_t input);

struct Transpose : Definition<Transpose, DataMovementOp> {
  static constexpr std::string_view kName = "Transpose";
  Ints perm;  // Empty reverses the axes.

  explicit Transpose(Ints axes = {}) : perm(std::move(axes)) {}

  /// The one that swaps the last two axes.
  static Transpose of_matrices(size_t rank);

  Fields fields() { return {{"perm", perm}}; }
  static Signature describe() { return {.inputs = {kData}, .traits = {.moves_data = true}}; }

  /// For each axis of the result, the input's.
  std::vector<size_t> order(size_t rank) const;
  void infer(Inference& inference) const override;
  std::optional<IndexMap> index_map(const Shape& input, Inputs parameters, size_t output,
                                    const Shape& result) const override;
};

/// Inputs: x, pads, the value and the axes. Negative pads crop, before the rest is padded.
struct Pad : Definition<Pad, DataMovementOp> {
  static constexpr std::string_view kName = "Pad";
  enum class Mode : uint8_t { Constant, Reflect, Edge, Wrap };
  static constexpr std::array<std::string_view, 4> kModes{"constant", "reflect", "edge", "wrap"};
  Mode mode = Mode::Constant;

  struct Margin {
    int64_t before = 0;
    int64_t after = 0;
  };

  /// One for each axis.
  static std::vector<Margin> margins(size_t rank, const Ints& pads, const Ints& named_axes);

  Fields fields() { return {{"mode", mode, kModes}}; }
  static Signature describe() {
    return {.inputs = {kData, kSizes, kData.optional(), kSizes.optional()},
            .traits = {.precision_neutral = true, .axes_input = 3}};
  }
  void infer(Inference& inference) const override;
  std::optional<IndexMap> index_map(const Shape& input, Inputs parameters, size_t output,
                                    const Shape& result) const override;
  Tensor fill_value(Inputs parameters) const override { return parameters[2]; }
};

struct Expand : Definition<Expand, DataMovementOp> {
  static constexpr std::string_view kName = "Expand";
  static Signature describe() { return {.inputs = {kData, kSizes}, .traits = {.moves_data = true}}; }
  void infer(Inference& inference) const override;
  std::optional<IndexMap> index_map(const Shape& input, Inputs parameters, size_t output,
                                    const Shape& result) const override;
};

/// An input that is empty along the axis need not have the others' sizes, as in ONNX Runtime. If all are, the
/// first one's hold.
struct Concat : Definition<Concat> {
  static constexpr std::string_view kName = "Concat";
  std::optional<int64_t> axis;

  Fields fields() { return {{"axis", axis}}; }
  static Signature describe() {
    return {.inputs = {kData}, .variadic = true, .traits = {.moves_data = true}};
  }
  size_t resolved_axis(size_t rank) const;
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
