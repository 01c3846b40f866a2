#pragma once

#include <map>
#include <memory>
#include <vector>

#include "cpu/select/algorithm.h"
#include "platform/memory.h"

namespace graphopt::cpu {

/// One node on its own, with its real weights and seeded inputs, on which candidates are tried.
class Trial {
 public:
  /// A candidate that is ready to run.
  struct Entry {
    KernelPtr kernel;
    std::unique_ptr<target::KernelState> state;
    std::vector<const std::byte*> inputs;
    ir::Type result;
  };

  Trial(const Node& node, Workers workers);

  Entry enter(const Algorithm& algorithm, const LayoutOffer& offer, double block_scale);

  /// Microseconds for one run, with weights from main memory, as a whole model has them.
  double time(const Entry& entry);

  /// Runs it, and returns the relative L2 error against float64 arithmetic.
  double error(const Entry& entry);

 private:
  const std::byte* input_in(size_t index, Layout layout);

  Workers workers_;
  ir::Graph graph_;
  std::vector<Tensor> arguments_;
  Tensor expected_;
  std::map<std::pair<size_t, Layout>, std::shared_ptr<std::byte>> laid_out_;
  Arena output_;
  Arena scratch_;
};

}  // namespace graphopt::cpu
