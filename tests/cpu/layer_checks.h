#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <string>

#include "common/graphs.h"
#include "tensor/elements.h"

namespace graphopt::test {

/// Puts an unusual number into each float32 input in turn. The results must be the reference's, element by
/// element, and have the same bits on one thread and on three.
inline void expect_wild_inputs_spread_as_in_reference(const std::string& source) {
  SCOPED_TRACE(source);
  const ir::Graph graph = parse_graph(source);
  const auto alone = compile(graph, {.threads = 1});
  const auto shared = compile(graph, {.threads = 3});
  Random random(5);
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    for (const float wild : std::array{NAN, INFINITY, -INFINITY, 0.0F, 1e-40F}) {
      NamedTensors inputs = random_inputs(graph);
      Tensor& tensor = inputs[input].second;
      tensor.data<float>()[random() % tensor.size()] = wild;
      const Tensor result = alone->run(inputs)[0];
      const auto actual = read_elements<double>(result);
      const auto expected = read_elements<double>(reference_results(graph, inputs)[0]);
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_TRUE(std::isnan(expected[i])
                        ? std::isnan(actual[i])
                        : actual[i] == expected[i] || std::abs(actual[i] - expected[i]) < 1e-4)
            << wild << " in input " << input << ": element " << i << " is " << actual[i] << ", not "
            << expected[i];
      }
      EXPECT_TRUE(identical(shared->run(inputs)[0], result));
    }
  }
}

/// For a graph that is large enough to be divided.
inline void expect_same_bits_on_many_threads(const std::string& source) {
  SCOPED_TRACE(source);
  const ir::Graph graph = parse_graph(source);
  const NamedTensors inputs = random_inputs(graph);
  const Tensor alone = compile(graph, {.threads = 1})->run(inputs)[0];
  for (const int threads : {2, 7})
    EXPECT_TRUE(identical(compile(graph, {.threads = threads})->run(inputs)[0], alone));
}

}  // namespace graphopt::test
