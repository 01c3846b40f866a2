#include "onnx/import/node_order.h"

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"

namespace graphopt::importer {
namespace {

struct Visit {
  int node;
  std::vector<std::string> captures;
  int next_input = 0;
};

[[noreturn]] void refuse_cycle(const Nodes& nodes, std::span<const Visit> cycle) {
  constexpr size_t kShown = 8;
  const auto name = [&](const Visit& visit) { return quote(display_name(nodes[visit.node])); };
  fail(ErrorCode::InvalidModel, "the graph has a cycle: node {}{} reads {}",
       join(cycle.first(std::min(cycle.size(), kShown)), " reads ", name),
       cycle.size() > kShown ? " ..." : "", name(cycle.front()));
}

std::unordered_set<std::string_view> defined_names(const onnx::GraphProto& graph) {
  std::unordered_set<std::string_view> names;
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& tensor : graph.initializer()) names.insert(tensor.name());
  for (const auto& tensor : graph.sparse_initializer()) names.insert(tensor.values().name());
  for (const onnx::NodeProto& node : graph.node()) names.insert(node.output().begin(), node.output().end());
  return names;
}

}  // namespace

const std::string& display_name(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

std::vector<std::string> captured_names(const onnx::NodeProto& node) {
  std::vector<std::string> names;
  std::unordered_set<std::string> listed{""};
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const onnx::GraphProto& body = attribute.g();
    const std::unordered_set<std::string_view> own = defined_names(body);
    const auto note = [&](const std::string& name) {
      if (!own.contains(name) && listed.insert(name).second) names.push_back(name);
    };
    for (const onnx::NodeProto& inner : body.node()) {
      std::ranges::for_each(inner.input(), note);
      std::ranges::for_each(captured_names(inner), note);
    }
    for (const auto& output : body.output()) note(output.name());
  }
  return names;
}

// A depth-first search with a stack of its own, as chains can be far deeper than a thread's.
std::vector<int> execution_order(const Nodes& nodes) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<std::string_view, int> producers(nodes.size(), &memory);
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].output()) {
      if (!output.empty()) producers.emplace(output, i);
    }
  }

  enum class State : uint8_t { New, OnPath, Placed };
  std::vector<State> states(nodes.size(), State::New);
  std::vector<int> order;
  std::vector<Visit> path;
  const auto enter = [&](int node) {
    if (states[node] == State::OnPath)
      refuse_cycle(nodes, {std::ranges::find(path, node, &Visit::node), path.end()});
    if (states[node] == State::Placed) return;
    states[node] = State::OnPath;
    path.push_back({node, captured_names(nodes[node])});
  };
  for (int start = 0; start < nodes.size(); ++start) {
    enter(start);
    while (!path.empty()) {
      Visit& visit = path.back();
      const onnx::NodeProto& node = nodes[visit.node];
      const int next = visit.next_input++;
      if (next == node.input_size() + std::ssize(visit.captures)) {
        states[visit.node] = State::Placed;
        order.push_back(visit.node);
        path.pop_back();
      } else if (const auto found = producers.find(
                     next < node.input_size() ? node.input(next) : visit.captures[next - node.input_size()]);
                 found != producers.end()) {
        enter(found->second);
      }
    }
  }
  return order;
}

}  // namespace graphopt::importer
