#pragma once

#include <graphopt/export.h>
#include <graphopt/options.h>
#include <graphopt/session.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace graphopt {

struct VerifyOptions {
  /// What is checked. Its cache folder gives tuned choices, but no compiled model.
  SessionOptions session;
  /// The backend that gives the expected values, with no pass. "cpu" is far quicker, but shares its kernels.
  std::string baseline = "reference";
  /// The relative L2 error that a floating-point tensor may have; any 16 neighbouring elements may have ten
  /// times as much. The default is 1e-3; with float16 or TF32, 1e-2; with bfloat16, 5e-2.
  std::optional<double> tolerance;
  /// Told what is about to be run.
  std::function<void(const std::string&)> progress;
  /// Floating-point inputs, by name, that are also tried as a mask, with runs of zeros, with an outlier and
  /// with a NaN.
  std::vector<std::string> probed_inputs;
};

struct TensorCheck {
  std::string name;
  double error = 0;        ///< Relative; infinite for another shape, or other integers.
  std::string difference;  ///< Empty if it agrees.
};

enum class Culprit {
  None,
  Pass,        ///< The result is wrong on the baseline's backend too.
  Kernel,      ///< It is wrong only on the backend under test.
  Randomness,  ///< The model does not give the same result twice.
};

struct Verification {
  std::vector<TensorCheck> outputs;
  Culprit culprit = Culprit::None;

  /// Passes with which the difference shows, and of which none can be left out. The last is the one that
  /// brings it about. Empty for a kernel that is wrong with no pass.
  std::vector<std::string> passes;

  // The first tensor that differs, of those that these passes leave, and where it comes from.
  TensorCheck first;
  std::string node;
  std::string op;
  std::string kernel;

  /// The probe that shows the difference: "mask", "zeros", "outlier" or "nan". Empty for the inputs as given.
  std::string probe;
};

/// Runs a model with and without optimization, and where the outputs differ, bisects to the cause.
GRAPHOPT_API Verification verify_model(const std::string& path, const NamedTensors& inputs,
                                       const VerifyOptions& options = {});

}  // namespace graphopt
