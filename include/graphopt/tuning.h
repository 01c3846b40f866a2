#pragma once

#include <graphopt/export.h>
#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace graphopt {

/// The sizes of a convolution. A matrix product is described as a pointwise one along its rows.
struct ProductShape {
  std::string op;
  int64_t batch = 1;
  int64_t channels = 1;
  int64_t filters = 1;
  int64_t groups = 1;

  // One size for each spatial axis.
  Shape input;
  Shape output;
  Shape kernel;
  Shape strides;
  Shape dilations;
};

/// One way to run a problem, and how it did.
struct TuningCandidate {
  std::string algorithm;
  std::string layout;      ///< Of the region around the step.
  double block_scale = 1;  ///< Of the cache blocks, against those that the cost model sizes.

  double microseconds = 0;            ///< The median time.
  double estimated_microseconds = 0;  ///< The cost model's, which is for a block scale of 1.

  double error = 0;         ///< Relative L2, against float64.
  bool is_dropped = false;  ///< Whether that is beyond the bound.

  // How many steps of the plan take it.
  size_t default_steps = 0;
  size_t tuned_steps = 0;
};

/// Steps with equal ops, attributes and input types are one problem.
struct TuningProblem {
  std::string key;                     ///< As the cache folder knows it.
  std::string op;                      ///< With its epilogue.
  std::vector<std::string> nodes;      ///< For each of its steps, the first of the model's nodes in it.
  std::vector<ProductShape> products;  ///< More than one where several were fused.
  double multiply_adds = 0;            ///< By the ops' definitions.

  bool is_from_cache = false;
  std::vector<TuningCandidate> candidates;
};

/// How a problem is run in one layout.
struct KernelChoice {
  std::string problem;
  std::string algorithm;
  std::string layout;
  double block_scale = 1;
  double microseconds = 0;  ///< The layout passes compare these.
};

/// Choices that go with a model's options. They hold for one processor and number of threads alone.
struct TunedKernels {
  std::string processor;
  int threads = 0;  ///< 0 for a GPU.
  std::vector<KernelChoice> choices;
};

struct GRAPHOPT_API TuningReport {
  /// What the cache folder held when the session began: "off", "none", "read", or "unusable: " and the
  /// reason. If new results could not be written, "not stored: " and the reason.
  std::string file = "off";

  /// Empty without SessionOptions::tune, and the fields below are 0.
  std::vector<TuningProblem> problems;

  // The sums over the problems' steps, with the cost model's choices and with the tuned ones.
  double default_milliseconds = 0;
  double tuned_milliseconds = 0;

  // What the timings hold for.
  std::string processor;
  int threads = 0;

  /// The winners, for SessionOptions::tuned.
  TunedKernels choices() const;
};

struct TuningProgress {
  size_t done = 0;
  size_t total = 0;
  std::string problem;  ///< The key of the one that is timed next; empty once all are done.
};

}  // namespace graphopt
