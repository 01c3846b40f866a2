#pragma once

#include "cpu/select/selector.h"

namespace graphopt::cpu {

/// Gives the tuner every algorithm that the selector allows, in every layout and with three sizes of blocks.
class Tuning final : public target::Tunable {
 public:
  explicit Tuning(const Selector& selector) : selector_(selector) {}

  std::optional<Problem> problem_of(const Node& node) const override;
  std::unique_ptr<target::Trial> make_trial(const Node& node) override;

 private:
  const Selector& selector_;
};

}  // namespace graphopt::cpu
