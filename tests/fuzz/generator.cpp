#include "fuzz/generator.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "cpu/backend.h"
#include "fuzz/motifs.h"
#include "ir/clone.h"
#include "ir/dynamic_op.h"
#include "ops/registry.h"
#include "passes/quantize/quantize.h"
#include "tensor/elements.h"

namespace graphopt::fuzz {
namespace {

void add_motifs(Draft& d) {
  static const std::vector<Motif> usual = [] {
    std::vector<Motif> all;
    for (const auto family : {simplification_motifs, layer_motifs, transformer_motifs, quantized_motifs})
      std::ranges::copy(family(), std::back_inserter(all));
    return all;
  }();
  const bool is_large = d.chance(100);
  const bool is_exact = !is_large && d.chance(12);
  if (is_exact) d.keep_faithful();
  const std::vector<Motif> motifs = is_large ? large_motifs() : is_exact ? exact_motifs() : usual;
  for (int64_t count = is_large || is_exact ? 1 : d.between(1, 4); count > 0; --count) {
    try {
      motifs[d.between(0, std::ssize(motifs) - 1)](d);
    } catch (const Rejected&) {
      continue;
    }
  }
}

PassSet choose_passes(Draft& d) {
  const int off_one_in = d.one_of({2, 5, 20, 1000});
  PassSet passes = PassSet::none();
  for (const PassInfo& pass : available_passes()) {
    if (!d.chance(off_one_in) && (pass.on_by_default || d.is_coarse())) passes.enable(pass.name);
  }
  return passes;
}

std::optional<WildElement> choose_wild(const Case& made, test::Dice& dice) {
  if (passes::has_quantized_ops(made.graph)) return std::nullopt;  // A NaN cannot be quantized.
  // Whether a weight that lies over the padding counts is open.
  const auto is_filter = [](const ir::Use& use) {
    return use.input == 1 && use.node->op().name().starts_with("Conv");
  };
  std::vector<std::string> names;
  for (size_t i = 0; i < made.inputs.size(); ++i) {
    const auto& [name, tensor] = made.inputs[i];
    if (is_floating(tensor.type()) && tensor.size() > 0 &&
        std::ranges::none_of(made.graph.inputs()[i]->uses(), is_filter))
      names.push_back(name);
  }
  if (names.empty()) return std::nullopt;
  return WildElement{names[dice.between(0, std::ssize(names) - 1)],
                     dice.one_of<double>({1e9, -3e4, INFINITY, -INFINITY}),
                     static_cast<uint32_t>(dice.random()())};
}

/// Declares most sizes free, so that the graph gets the plan of a class.
void free_sizes(Case& made, test::Dice& dice) {
  std::map<int64_t, ir::Dim> declared;
  std::vector<ir::Type> types;
  for (const Value* input : made.graph.inputs()) {
    ir::Dims dims = input->dims();
    for (ir::Dim& dim : dims) {
      if (!dim.is_static() || !is_floating(input->type().element())) continue;
      dim = declared.try_emplace(dim.value(), dice.chance(3) ? dim : ir::Dim::symbol(text("f{}", dim)))
                .first->second;
    }
    types.push_back(input->type().has_rank() ? ir::Type(input->type().element(), dims) : input->type());
  }
  made.graph = ir::clone(made.graph, types);
}

enum class Wrapper : uint8_t { None, If, CertainIf, Loop, Scan };

/// The graph as the body of a node that runs it on the same inputs.
void wrap(Case& whole, Wrapper wrapper) {
  const ir::Type scalar(ElementType::Int64, ir::Dims{});
  const ir::Type flag(ElementType::Bool, ir::Dims{});
  ir::Graph body;
  ir::Graph outer;
  Values operands;
  const auto give = [&](const Tensor& tensor) {
    whole.inputs.emplace_back("control", tensor);
    operands.push_back(outer.add_input("control", ir::Type::of(tensor)));
  };
  const int64_t captures = std::ssize(whole.graph.inputs());
  ir::OpPtr op = ops::named("If");
  if (wrapper == Wrapper::Loop) {
    op = ops::named("Loop", {{"captures", captures}});
    body.add_input("iteration", scalar);
    body.add_output("goes_on", body.add_input("goes_on", flag));
    give(make_scalar(ElementType::Int64, 2));
    operands.push_back(nullptr);
  } else if (wrapper == Wrapper::Scan) {
    op = ops::named("Scan", {{"num_scan_inputs", 1}, {"captures", captures}});
    body.add_input("item", scalar);
    give(make_list({0, 1}));
  } else if (wrapper == Wrapper::If) {
    give(make_scalar(ElementType::Bool, 0));
  } else {
    operands.push_back(outer.add_constant(make_scalar(ElementType::Bool, 1)));
  }

  ir::Copier copier(body);
  for (const Value* input : whole.graph.inputs()) {
    copier.map(input, body.add_input(input->name, input->type().without_rank()));
    operands.push_back(outer.add_input(input->name, input->type()));
  }
  for (const ir::Node& node : whole.graph.nodes()) copier.copy(node);
  for (const auto& [name, value] : whole.graph.outputs()) body.add_output(name, copier.copy_of(value));
  const ir::Bodies bodies(op->name() == "If" ? 2 : 1, std::make_shared<const ir::Graph>(std::move(body)));
  const ir::Node& node =
      outer.add_node({ir::with_bodies(op, bodies), operands, whole.graph.outputs().size()});
  for (Value* result : node.outputs())
    outer.add_output(result->name = text("y{}", outer.outputs().size()), result);
  whole.graph = std::move(outer);
}

}  // namespace

Case generate(uint64_t seed, const std::string& backend) {
  Draft d(seed);
  test::Dice dice(~seed);
  Case made{.options = {.backend = backend,
                        .threads = d.one_of({1, 1, 2, 3}),
                        .passes = choose_passes(d),
                        .verify_passes = true},
            .tolerance = d.tolerance()};
  const Wrapper wrapper = d.chance(10)
                              ? d.one_of({Wrapper::If, Wrapper::CertainIf, Wrapper::Loop, Wrapper::Scan})
                              : Wrapper::None;
  // The cost model would seldom take a transform for so small a layer.
  const char* algorithm = d.one_of({"", "", "", "", "winograd_2x2", "winograd_4x4", "fft", "direct"});
  if (backend == "cpu") made.options.forced_algorithm = algorithm;
  const bool pins_sizes = d.chance(8);
  if (d.chance(200)) {
    made.options.precision = Precision::BFloat16;
    made.tolerance = 5e-2;
    if (backend != "cpu" || !cpu::has_bfloat16()) made.options.backend = "reference";
    made.options.forced_algorithm.clear();
    mixed_precision_network(d);
  } else {
    add_motifs(d);
  }
  std::tie(made.graph, made.inputs) = std::move(d).finish();
  if (made.options.precision == Precision::Float32) made.wild = choose_wild(made, dice);
  if (dice.chance(3)) free_sizes(made, dice);
  for (size_t i = 0; pins_sizes && i < made.inputs.size(); ++i) {
    for (size_t axis = 0; const ir::Dim& dim : made.graph.inputs()[i]->dims()) {
      const int64_t size = made.inputs[i].second.shape()[axis++];
      if (dim.name().starts_with('n')) made.options.free_dimensions[dim.name()] = size;
    }
  }
  if (wrapper != Wrapper::None) wrap(made, wrapper);
  return made;
}

}  // namespace graphopt::fuzz
