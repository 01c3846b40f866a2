#pragma once

#include <graphopt/session.h>

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace graphopt::test {

std::string as_onnx(const ir::Graph& graph);

/// ONNX for a few seeded layers that reach oneDNN, our own kernels and the pool. It takes x: [N,16,H,W].
const std::string& small_network();

Session load_small_network(const SessionOptions& options = {});

/// Equal arguments give equal elements.
NamedTensors small_input(int64_t batch = 1, int64_t height = 12, int64_t width = 12);

bool have_equal_bits(const std::vector<Tensor>& some, const std::vector<Tensor>& others);

}  // namespace graphopt::test
