#include "onnx/node_order.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "support/fail.h"

namespace graphopt::importer {
namespace {

struct Visit {
  int node;
  int next_input = 0;
};

[[noreturn]] void refuse_cycle(const onnx::GraphProto& graph, std::span<const Visit> cycle) {
  constexpr size_t kShown = 8;
  const auto name = [&](const Visit& visit) { return quote(display_name(graph.node(visit.node))); };
  fail(ErrorCode::InvalidModel, "the graph has a cycle: node {}{} reads {}",
       join(cycle.first(std::min(cycle.size(), kShown)), " reads ", name),
       cycle.size() > kShown ? " ..." : "", name(cycle.front()));
}

}  // namespace

const std::string& display_name(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

// A depth-first search with a stack of its own, as chains can be far deeper than a thread's.
std::vector<int> execution_order(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, int> producers;
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& output : graph.node(i).output()) {
      if (!output.empty()) producers.emplace(output, i);
    }
  }

  enum class State : uint8_t { New, OnPath, Placed };
  std::vector<State> states(graph.node_size(), State::New);
  std::vector<int> order;
  std::vector<Visit> path;
  const auto enter = [&](int node) {
    if (states[node] == State::OnPath)
      refuse_cycle(graph, {std::ranges::find(path, node, &Visit::node), path.end()});
    if (states[node] == State::Placed) return;
    states[node] = State::OnPath;
    path.push_back({node});
  };
  for (int start = 0; start < graph.node_size(); ++start) {
    enter(start);
    while (!path.empty()) {
      Visit& visit = path.back();
      const onnx::NodeProto& node = graph.node(visit.node);
      if (visit.next_input == node.input_size()) {
        states[visit.node] = State::Placed;
        order.push_back(visit.node);
        path.pop_back();
      } else if (const auto found = producers.find(node.input(visit.next_input++));
                 found != producers.end()) {
        enter(found->second);
      }
    }
  }
  return order;
}

}  // namespace graphopt::importer
