#pragma once

#include <span>

#include "ops/generator/random.h"
#include "ops/generator/random_stream.h"

// The random ops. Each turns an element's own words of the stream into its result, by functions that fast
// kernels share with the reference: another compilation of them might round differently.

namespace graphopt::ops {

/// Fills the shape of its input, whose elements it does not read.
struct Distribution : RandomOp {
  ElementType dtype = ElementType::Undefined;

  static size_t words_for(ElementType result) { return bit_width(result) > 32 ? 2 : 1; }
  virtual void draw(const Draws& draws, std::span<double> values) const = 0;

  static Signature describe();
  ElementType result_type(size_t output, ElementType data) const override;
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Draws classes by the logarithms of their weights, which the input has for each batch entry.
struct Multinomial : Definition<Multinomial, RandomOp> {
  static constexpr std::string_view kName = "Multinomial";
  static constexpr size_t kWordsEach = RandomStream::kBlockWords;
  int64_t sample_size = 1;
  ElementType dtype = ElementType::Int32;

  /// Turns the logarithms into the running sums of the weights.
  static void sum_weights(std::span<double> row);
  static int64_t pick(std::span<const double> sums, double fraction);

  Fields fields() { return {{"sample_size", sample_size}, {"seed", seed}, {"dtype", dtype}}; }
  static Signature describe();
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return dtype; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Dropout that may be in training mode.
struct RandomDropout : Definition<RandomDropout, RandomOp> {
  static constexpr std::string_view kName = "RandomDropout";
  static constexpr bool kIsStandard = false;
  static constexpr double kDefaultRatio = 0.5;

  /// Refuses one outside [0, 1).
  static double checked_ratio(double ratio);

  /// Takes one word for each value, and notes in `mask` whether it was kept.
  static void drop(const Draws& draws, double ratio, std::span<double> values, uint8_t* mask);

  Fields fields() { return {{"seed", seed}}; }
  static Signature describe();
  ElementType result_type(size_t output, ElementType data) const override;
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
