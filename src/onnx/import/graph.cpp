#include "onnx/import/graph.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "base/spelling.h"
#include "onnx/import/attributes.h"
#include "onnx/import/initializers.h"
#include "onnx/import/node_order.h"
#include "onnx/import/precheck.h"
#include "onnx/translate/translate.h"
#include "ops/sequence/sequence.h"

namespace graphopt::importer {
namespace {

bool takes_graph(std::string_view op, std::string_view attribute) {
  if (op == "If") return attribute == "then_branch" || attribute == "else_branch";
  if (op == "FlexAttention") return attribute == "score_mod" || attribute == "prob_mod";
  return (op == "Loop" || op == "Scan") && attribute == "body";
}

void about(std::string_view kind, const std::string& name, absl::FunctionRef<void()> body) {
  guarded([&] { return text("{} {}", kind, quote(name)); }, body);
}

/// What FlexAttention's graphs take and give.
ElementType score_type(const SourceNode& node) {
  for (const auto& [name, value] : node.attributes) {
    if (name == "softmax_precision" && std::holds_alternative<int64_t>(value))
      return checked_element_type(std::get<int64_t>(value));
  }
  const bool is_double = !node.inputs.empty() && node.inputs[0] != nullptr &&
                         node.inputs[0]->type().element() == ElementType::Float64;
  return is_double ? ElementType::Float64 : ElementType::Float32;
}

/// The types of a body's own inputs. They have no ranks, since a body need not fit shapes that it never
/// meets.
std::vector<ir::Type> body_input_types(const SourceNode& node) {
  std::vector<ir::Type> types;
  if (node.op == "If") return types;
  if (node.op == "FlexAttention") return {ir::Type::without_rank(score_type(node))};
  if (node.op == "Loop")
    types = {ir::Type::without_rank(ElementType::Int64), ir::Type::without_rank(ElementType::Bool)};
  for (size_t i = node.op == "Scan" && node.opset < 9 ? 1 : types.size(); i < node.inputs.size(); ++i) {
    if (node.inputs[i] == nullptr) fail(ErrorCode::InvalidModel, "input {} is missing", i);
    types.push_back(node.inputs[i]->type().without_rank());
  }
  return types;
}

/// What all scopes of a model share.
struct Import {
  const LocalFunctions& functions;
  const DataFolder& folder;
  const Limits& limits;
  Initializers initializers;
  size_t nodes = 0;
};

/// Where a list of nodes stands.
struct Setting {
  Opsets opsets;
  size_t depth = 0;

  /// Before the names of a local function's nodes.
  std::string prefix;

  /// The node that an op's function body stands for.
  std::optional<ir::Origin> stands_for;
};

/// The names of a graph, of a body or of one call of a function.
class Scope {
 public:
  Scope(Import& import, ir::Graph& graph, Setting setting)
      : import_(import), graph_(graph), setting_(std::move(setting)) {
    check_nesting(setting_.depth, import.limits);
  }

  /// `model` has this scope's graph.
  void import_model(onnx::GraphProto& proto, std::span<const std::string> extra_outputs, const IsFed& is_fed,
                    Model& model) {
    if (proto.output_size() == 0) fail(ErrorCode::InvalidModel, "the graph has no outputs");
    import_initializers(proto);
    std::unordered_set<std::string> overridable;
    for (const auto& input : proto.input()) {
      const std::string& name = input.name();
      if (overridable.contains(name)) continue;
      if (!is_initializer(name)) {
        about("input", name, [&] { define(name, graph_.add_input(name, import_type(input.type()))); });
        continue;
      }
      overridable.insert(name);
      Value*& value = values_.at(name);
      const ir::Type type = overridable_type(input.type(), value->type());
      model.overridable.emplace_back(name, type);
      if (!is_fed || !is_fed(name)) continue;
      model.defaults[name] = value->constant()->tensor();
      value = graph_.add_input(name, type);
    }
    finish(proto, extra_outputs);
  }

 private:
  Setting inner_setting() const {
    Setting inner = setting_;
    ++inner.depth;
    return inner;
  }

  void import_initializers(onnx::GraphProto& proto) {
    const auto import = [&](const std::string& name, auto& tensor) {
      about("initializer", name, [&] {
        define(name, graph_.add_constant(import_.initializers.take(name, tensor, import_.folder)));
      });
    };
    for (auto& tensor : *proto.mutable_initializer()) import(tensor.name(), tensor);
    for (auto& tensor : *proto.mutable_sparse_initializer()) import(tensor.values().name(), tensor);
  }

  bool is_initializer(const std::string& name) const {
    const auto found = values_.find(name);
    return found != values_.end() && found->second->constant();
  }

  void finish(onnx::GraphProto& proto, std::span<const std::string> extra_outputs = {}) {
    import_nodes(*proto.mutable_node());
    for (const auto& output : proto.output()) about("output", output.name(), [&] { import_output(output); });
    for (const std::string& name : extra_outputs) add_extra_output(name);
    drop_unread_sequences();
    graph_.release_dead_constants();
  }

  /// A declared shape is only a hint, and inference needs none.
  void import_output(const onnx::ValueInfoProto& output) {
    Value* value = require(output.name());
    const int32_t declared = output.type().tensor_type().elem_type();
    if (declared != 0 && checked_element_type(declared) != value->type().element()) {
      fail(ErrorCode::InvalidModel, "it is declared as {}, but the graph computes {}",
           checked_element_type(declared), value->type().element());
    }
    graph_.add_output(output.name(), value);
    output_names_.insert(output.name());
  }

  void add_extra_output(const std::string& name) {
    if (const auto found = values_.find(name); found != values_.end()) {
      if (!output_names_.insert(name).second) return;
      return graph_.add_output(name, found->second);
    }
    std::vector<std::string> names;
    for (const auto& [known, value] : values_) names.push_back(known);
    std::ranges::sort(names);
    fail(ErrorCode::InvalidArgument,
         "the extra output {} is no tensor of the model, outside its bodies and functions; did you mean {}?",
         quote(name), quote(nearest(name, names)));
  }

  /// Their readers have taken their tensors directly.
  void drop_unread_sequences() {
    for (ir::Node *node = graph_.last(), *previous = nullptr; node != nullptr; node = previous) {
      previous = graph_.before(*node);
      if (node->op().is<ops::SequenceConstruct>() && node->is_dead()) graph_.erase(*node);
    }
  }

  void import_nodes(Nodes& nodes) {
    values_.reserve(values_.size() + nodes.size());
    for (const int index : execution_order(nodes)) import_node(nodes[index]);
  }

  void import_node(onnx::NodeProto& proto) {
    check_nodes(++import_.nodes, import_.limits);
    const ir::Origin origin =
        setting_.stands_for.value_or(ir::Origin{setting_.prefix + display_name(proto), proto.op_type()});
    const auto subject = [&] { return text("node {} ({})", quote(origin.name), origin.op); };
    const std::string domain = canonical_domain(proto.domain());
    const Values inputs = guarded(subject, [&] { return read_inputs(proto); });
    Values results;
    if (can_translate(domain, proto.op_type())) {
      results = translate(domain, guarded(subject, [&] { return read_node(proto, origin, inputs); }), graph_);
    } else {
      Setting inner = inner_setting();
      const onnx::FunctionProto* local = import_.functions.find(proto);
      if (local != nullptr) {
        inner.prefix = origin.name + "/";
      } else {
        inner.stands_for = origin;
      }
      results = call(local != nullptr
                         ? *local
                         : guarded(subject, [&] { return schema_function(proto, setting_.opsets, inputs); }),
                     proto, inputs, std::move(inner));
    }
    guarded(subject, [&] { bind_outputs(proto, results); });
  }

  Values read_inputs(const onnx::NodeProto& proto) const {
    Values inputs;
    for (const std::string& name : proto.input()) inputs.push_back(name.empty() ? nullptr : lookup(name));
    while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
    return inputs;
  }

  SourceNode read_node(onnx::NodeProto& proto, const ir::Origin& origin, const Values& inputs) {
    const auto opset = setting_.opsets.find("");
    if (opset == setting_.opsets.end() && canonical_domain(proto.domain()).empty())
      fail(ErrorCode::InvalidModel, "the model names no opset of the default domain, so it may be truncated");
    SourceNode node{
        origin, proto.op_type(), opset != setting_.opsets.end() ? opset->second : kNewestOpset, {}, inputs};

    // An unnamed output at the end is absent, except that the number of Split's parts matters.
    int count = proto.output_size();
    while (count > 1 && proto.output(count - 1).empty() && proto.op_type() != "Split") --count;
    if (count == 0) fail(ErrorCode::InvalidModel, "it has no outputs");
    node.output_count = count;

    std::vector<onnx::AttributeProto*> graphs;
    for (auto& attribute : *proto.mutable_attribute()) {
      if (attribute.has_g()) {
        if (!takes_graph(node.op, attribute.name()))
          fail(ErrorCode::InvalidModel, "it takes no graph {}", quote(attribute.name()));
        graphs.insert(attribute.name() == "then_branch" ? graphs.begin() : graphs.end(), &attribute);
      } else {
        about("attribute", attribute.name(),
              [&] { take_attribute(attribute, import_.folder, node.attributes); });
      }
    }
    if (!graphs.empty()) read_bodies(captured_names(proto), graphs, node);
    return node;
  }

  /// A captured constant goes inside each body. Any other capture becomes an input of all of them.
  void read_bodies(const std::vector<std::string>& captured, std::span<onnx::AttributeProto* const> graphs,
                   SourceNode& node) {
    for (const std::string& name : captured) {
      if (Value* value = lookup(name); value != nullptr && !value->constant()) node.captures.push_back(value);
    }
    for (onnx::AttributeProto* attribute : graphs) {
      ir::Graph body;
      about("in", attribute->name(), [&] {
        Scope(import_, body, inner_setting()).import_body(*attribute->mutable_g(), node, captured, *this);
      });
      node.bodies.push_back(std::make_shared<const ir::Graph>(std::move(body)));
      node.body_names.push_back(attribute->name());
    }
  }

  void import_body(onnx::GraphProto& proto, const SourceNode& node, const std::vector<std::string>& captured,
                   const Scope& outer) {
    const std::vector<ir::Type> types = body_input_types(node);
    import_initializers(proto);
    for (const auto& input : proto.input()) {
      if (is_initializer(input.name())) continue;
      if (graph_.inputs().size() == types.size())
        fail(ErrorCode::InvalidModel, "it takes more than the node's {} inputs", types.size());
      Value* value = graph_.add_input(input.name(), types[graph_.inputs().size()]);
      // A Loop's counter and condition are scalars, or lists of one where the body declares an axis.
      if (node.op == "Loop" && graph_.inputs().size() <= 2 &&
          input.type().tensor_type().shape().dim_size() > 0) {
        Translation reshaping({.origin = node.origin}, graph_);
        value = reshaping.reshape(value, reshaping.constant(Ints{1}));
      }
      define(input.name(), value);
    }
    for (const std::string& name : captured) {
      const Value* value = outer.lookup(name);
      captures_[name] = value == nullptr    ? nullptr
                        : value->constant() ? graph_.add_constant(value->constant(), name)
                                            : graph_.add_input(name, value->type().without_rank());
    }
    finish(proto);
  }

  Values call(onnx::FunctionProto function, const onnx::NodeProto& caller, const Values& inputs,
              Setting setting) {
    if (std::ssize(inputs) > function.input_size())
      fail(ErrorCode::InvalidModel, "the function {} takes {} inputs, not {}", quote(caller.op_type()),
           function.input_size(), inputs.size());
    bind_attributes(function, caller);
    setting.opsets = read_opsets(function.opset_import(), std::move(setting.opsets));
    Scope inner(import_, graph_, std::move(setting));
    for (int i = 0; i < function.input_size(); ++i)
      inner.values_[function.input(i)] = i < std::ssize(inputs) ? inputs[i] : nullptr;
    // The graphs that the call hands over still read this scope.
    const std::vector<std::string> captured = captured_names(caller);
    for (const std::string& name : captured) inner.captures_[name] = lookup(name);
    inner.import_nodes(*function.mutable_node());
    for (const std::string& name : captured) {
      if (inner.lookup(name) != lookup(name))
        fail(ErrorCode::Unsupported,
             "a graph given to {} reads {}, a name that the function uses too; rename it",
             quote(caller.op_type()), quote(name));
    }
    Values results;
    for (const std::string& name : function.output()) results.push_back(inner.values_[name]);
    return results;
  }

  void bind_outputs(const onnx::NodeProto& proto, const Values& results) {
    for (int i = 0; i < proto.output_size(); ++i) {
      if (proto.output(i).empty()) continue;
      if (i >= std::ssize(results) || results[i] == nullptr)
        fail(ErrorCode::InvalidModel, "it cannot have {} outputs", i + 1);
      define(proto.output(i), results[i]);
    }
  }

  void define(const std::string& name, Value* value) {
    if (!values_.emplace(name, value).second)
      fail(ErrorCode::InvalidModel, "the value {} is defined twice", quote(name));
    if (value->name.empty() && !setting_.stands_for) value->name = setting_.prefix + name;
  }

  /// Null for an input that the caller of a function left out.
  Value* lookup(const std::string& name) const {
    for (const auto* names : {&values_, &captures_}) {
      if (const auto found = names->find(name); found != names->end()) return found->second;
    }
    fail(ErrorCode::InvalidModel, "nothing in the graph defines the value {}", quote(name));
  }

  Value* require(const std::string& name) const {
    Value* value = lookup(name);
    if (value == nullptr) fail(ErrorCode::InvalidModel, "the value {} is absent", quote(name));
    return value;
  }

  Import& import_;
  ir::Graph& graph_;
  Setting setting_;
  std::unordered_set<std::string> output_names_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string, Value*> values_{&memory_};
  std::pmr::unordered_map<std::string, Value*> captures_{&memory_};
};

}  // namespace

Model import_graph(onnx::ModelProto& model, const DataFolder& folder, const SessionOptions& options,
                   const IsFed& is_fed) {
  const LocalFunctions functions(model);
  precheck(model, functions, options.limits);
  Import import{functions, folder, options.limits, Initializers(options.initializers)};
  Model imported;
  Scope(import, imported.graph, {read_opsets(model.opset_import())})
      .import_model(*model.mutable_graph(), options.extra_outputs, is_fed, imported);
  import.initializers.require_all_replaced();
  return imported;
}

}  // namespace graphopt::importer
