#pragma once

#include <graphopt/options.h>

#include <map>
#include <string>
#include <vector>

#include "cpu/select/selector.h"

namespace graphopt::cpu {

/// Times the candidates for each convolution and product of a graph.
class Tuner {
 public:
  /// `graph` is what the cost model made of the model, through `estimator`.
  Tuner(ir::Graph graph, const KernelChooser& estimator);

  /// Adds what the store lacks, or with `retune` all that it has only read.
  void measure(const SessionOptions& options, TimingStore& store);

  /// Compares the cost model's choices with those that `chooser` made for the same model.
  void report(const ir::Graph& tuned, const KernelChooser& chooser, TuningReport& report) const;

 private:
  struct Problem {
    std::string key;
    std::vector<const Node*> steps;
    std::vector<Timing> timings;
    bool is_from_cache = false;
  };

  TuningProblem describe(const Problem& problem) const;

  ir::Graph graph_;
  const KernelChooser& estimator_;
  std::vector<Problem> problems_;
  std::map<std::string, size_t> numbers_;
};

}  // namespace graphopt::cpu
