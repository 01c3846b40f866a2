#include "target/size_program.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <unordered_map>

#include "base/fail.h"
#include "ir/size_values.h"
#include "tensor/elements.h"

namespace graphopt::target {
namespace {

using ir::Node;
using ir::Value;
using Kind = SizeProgram::Instruction::Kind;

std::string key_of(const ir::Dims& dims) {
  return join(dims, ",", [](const ir::Dim& dim) { return dim.key(); });
}

std::string key_of(const ir::Type& type) {
  return text("{}{}[{}]", type.element(), type.layout(), key_of(type.dims()));
}

class SizeProgramBuilder {
 public:
  explicit SizeProgramBuilder(const ir::Graph& graph) : graph_(graph) {}

  SizeProgram build() && {
    find_formulas();
    find_needed();
    for (const Value* input : graph_.inputs())
      add_slot(*input, input->fact().contents || needed_.contains(input));
    program_.input_slots = program_.slots.size();
    for (const Node& node : graph_.nodes()) add(node);
    return std::move(program_);
  }

 private:
  /// A formula's elements follow from variables that the types before it define.
  void find_formulas() {
    ir::SizeValues defined;
    const auto define = [&](const ir::Dims& dims) {
      for (const ir::Dim& dim : dims) {
        if (!dim.variable().empty()) defined.match(dim, 1);
      }
    };
    const auto define_type = [&](const Value* value) {
      if (!value->type().has_rank()) fail(ErrorCode::Unsupported, "{} has no fixed rank", quote(value->name));
      define(value->dims());
    };
    const auto is_formula = [&](const Value* value) {
      return value->fact().contents && std::ranges::all_of(*value->fact().contents, [&](const ir::Dim& dim) {
               return defined.of(dim).has_value();
             });
    };
    for (const Value* input : graph_.inputs()) {
      define_type(input);
      define(input->fact().contents.value_or(ir::Dims()));
    }
    for (const Node& node : graph_.nodes()) {
      if (std::ranges::all_of(node.outputs(), is_formula)) formulas_.insert(&node);
      std::ranges::for_each(node.outputs(), define_type);
    }
  }

  /// The values whose elements some size depends on.
  void find_needed() {
    for (const Node& node : std::views::reverse(graph_.nodes())) {
      if (formulas_.contains(&node) || node.op().traits().reads_shape_only) continue;
      const bool all_matter = is_needed(node);
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        if (all_matter || node.op().signature().input(i).decides_shape) needed_.insert(node.input(i));
      }
    }
  }

  bool is_needed(const Node& node) const {
    return std::ranges::any_of(node.outputs(), [&](const Value* output) { return needed_.contains(output); });
  }

  void add(const Node& node) {
    if (formulas_.contains(&node)) return add_formula(node);
    const bool is_computed = node.op().traits().reads_shape_only || is_needed(node);
    if (!is_computed && !node.has_free_sizes()) return;
    for (const Value* output : node.outputs()) add_slot(*output, is_computed);
    if (is_computed) program_.computed.insert(&node);
    if (is_computed || rules_.insert(key_of_rule(node)).second)
      emit(is_computed ? Kind::Evaluate : Kind::Infer, node);
  }

  /// Most formulas only feed others, and need not be evaluated.
  void add_formula(const Node& node) {
    program_.computed.insert(&node);
    const size_t slots = program_.slots.size();
    for (const Value* output : node.outputs()) {
      const auto is_reader = [&](const ir::Use& use) { return !formulas_.contains(use.node); };
      if (output->fact().is_known() ||
          !(output->is_output() || std::ranges::any_of(output->uses(), is_reader)))
        continue;
      share_slot(*output, key_of(output->type()) + key_of(*output->fact().contents), true);
    }
    if (program_.slots.size() > slots) emit(Kind::Formula, node);
  }

  void add_slot(const Value& value, bool has_elements) {
    if (!has_elements)
      return value.type().is_static() ? void() : share_slot(value, key_of(value.type()), false);
    if (value.type().layout() != ir::Layout::Plain)
      fail(ErrorCode::Unsupported, "{} decides a size, but is not plain", quote(value.name));
    program_.slot_of[&value] = program_.slots.size();
    program_.slots.push_back({&value, true});
  }

  void share_slot(const Value& value, std::string key, bool has_elements) {
    const auto [shared, is_new] = shared_slots_.try_emplace(std::move(key), program_.slots.size());
    if (is_new) program_.slots.push_back({&value, has_elements});
    program_.slot_of[&value] = shared->second;
  }

  /// Equal for nodes whose shape rules see the same in every run.
  std::string key_of_rule(const Node& node) const {
    std::string key = ir::identity_of(node.op());
    const auto append = [&](const Value* value, bool elements_matter) {
      const auto slot = program_.slot_of.find(value);
      key += value == nullptr                 ? "_"
             : slot != program_.slot_of.end() ? text("#{}", slot->second)
             : value->fact().contents         ? key_of(value->type()) + key_of(*value->fact().contents)
             : elements_matter && value->constant()
                 ? text("@{}", static_cast<const void*>(value->constant().get()))
                 : key_of(value->type());
      key += ';';
    };
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const ir::Operand& operand = node.op().signature().input(i);
      append(node.input(i), operand.decides_shape || operand.types == ir::TypeClass::Index);
    }
    for (const Value* output : node.outputs()) append(output, false);
    return key;
  }

  void emit(Kind kind, const Node& node) {
    program_.instructions.push_back({kind, &node, program_.slots.size()});
  }

  const ir::Graph& graph_;
  SizeProgram program_;
  std::unordered_set<const Node*> formulas_;
  std::unordered_set<const Value*> needed_;
  std::unordered_map<std::string, size_t> shared_slots_;
  std::unordered_set<std::string> rules_;
};

}  // namespace

SizeProgram SizeProgram::of(const ir::Graph& graph) {
  const auto is_the_same = [](const Value* input) {
    return input->type().is_static() && !input->fact().contents;
  };
  const bool is_fixed = std::ranges::all_of(graph.inputs(), is_the_same) &&
                        std::ranges::none_of(graph.nodes(), &Node::has_free_sizes);
  return is_fixed ? SizeProgram() : SizeProgramBuilder(graph).build();
}

}  // namespace graphopt::target
