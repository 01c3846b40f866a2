#pragma once

#include <cstdint>

#include "cpu/select/registry.h"

// RNN, GRU and LSTM as one oneDNN primitive. The weights are constants, and the batch is static.

namespace graphopt::cpu::onednn {

/// The whole node, whose sizes are all static.
KernelPtr lower_recurrent(const Node& node, Workers workers);

/// So many time steps of one of the node's directions. A call has the node's inputs and outputs for that
/// direction alone, and all the first and last states, whether or not the node has them.
KernelPtr lower_recurrent_chunk(const Node& node, int64_t direction, int64_t steps, Workers workers);

}  // namespace graphopt::cpu::onednn
