#pragma once

#include "ops/definition.h"

// Spectra. A signal's last axis holds the real part and, if its size is 2, the imaginary one.

namespace graphopt::ops {

/// Inputs: the signal, the transform's length and the axis.
struct Dft : Definition<Dft> {
  static constexpr std::string_view kName = "DFT";
  bool inverse = false;
  bool onesided = false;

  Fields fields() { return {{"inverse", inverse}, {"onesided", onesided}}; }
  static Signature describe() { return {.inputs = {kReals, kSizes.optional(), kSizes.optional()}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  /// The transform's length where none is given.
  Dim usual_length(const Dim& size) const { return inverse && onesided ? (size - 1) * 2 : size; }
};

/// Inputs: signals [batch, length, parts], the step from frame to frame, a window and the frames' length.
struct Stft : Definition<Stft> {
  static constexpr std::string_view kName = "STFT";
  bool onesided = true;

  Fields fields() { return {{"onesided", onesided}}; }
  static Signature describe() { return {.inputs = {kReals, kSizes, kReals.optional(), kSizes.optional()}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
