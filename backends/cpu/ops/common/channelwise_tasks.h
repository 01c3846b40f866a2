#pragma once

#include "cpu/microkernels/f32/depthwise_pooling.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"

namespace graphopt::cpu {

/// Splits a depthwise convolution or a pooling into tasks. A task is a band of rows of some vectors of
/// channels.
class ChannelwiseTasks {
 public:
  ChannelwiseTasks(const Sliding& sliding, Workers workers);

  size_t tasks() const { return sliding_.output.count * bands_ * parts_; }
  Work work() const;

  /// `whole` points to the start of each tensor; its rows and lanes are not read.
  void run(const channelwise::Task& whole) const;

 private:
  Sliding sliding_;
  Workers workers_;
  size_t lanes_;
  size_t vectors_;
  size_t bands_;
  size_t parts_;  // Of the vectors.
};

}  // namespace graphopt::cpu
