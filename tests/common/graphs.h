#pragma once

#include <graphopt/session.h>

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "runtime/program.h"

// Graphs from text, seeded tensors, and ways to run and compare them.

namespace graphopt::test {

using Random = std::mt19937;

/// Floats from -1 to 1; integers from -8 to 8, or from 0 where they are unsigned.
Tensor random_tensor(ElementType type, const Shape& shape, Random& random);

/// Constants written as {...} are seeded: equal text gives equal numbers.
ir::Graph parse_graph(std::string_view source);

/// Seeded tensors for the graph's inputs. A free dimension takes its size from `sizes`, or else is 3.
NamedTensors random_inputs(const ir::Graph& graph, const std::map<std::string, int64_t>& sizes = {},
                           uint32_t seed = 1);

/// Each of the default passes is in it with even odds.
PassSet random_passes(Random& random);

/// Options for the oracle: the reference backend with no pass.
SessionOptions plain_options();

/// The graph is verified after each pass. With no backend given, the options name it.
std::unique_ptr<runtime::Program> compile(const ir::Graph& graph, SessionOptions options,
                                          std::unique_ptr<target::Backend> backend = nullptr);

std::vector<Tensor> reference_results(const ir::Graph& graph, const NamedTensors& inputs);

/// The L2 norm of the difference over that of `expected`, which counts as at least 1e-3 for each element.
/// Equal infinities agree; any NaN gives infinity.
double relative_error(const Tensor& actual, const Tensor& expected);

/// Empty if types, shapes and integers are equal, and each float tensor is within the relative `tolerance`.
std::string difference(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                       double tolerance);

inline constexpr double kLayerTolerance = 2e-5;
/// A bfloat16 has 8 significant bits, and inputs, weights and results are each rounded.
inline constexpr double kBFloat16Tolerance = 2e-2;
inline constexpr double kSeededNetworkTolerance = 1e-3;

/// The difference() between a program's results and the reference_results() of its graph.
std::string disagreement(const runtime::Program& program, const ir::Graph& graph, const NamedTensors& inputs,
                         double tolerance = kLayerTolerance);

}  // namespace graphopt::test
