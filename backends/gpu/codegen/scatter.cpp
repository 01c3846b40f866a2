#include <algorithm>
#include <functional>
#include <optional>

#include "gpu/codegen/attributes.h"
#include "gpu/codegen/copy.h"
#include "gpu/codegen/family.h"
#include "gpu/codegen/formulas.h"
#include "gpu/codegen/indices.h"
#include "gpu/codegen/running_sum.h"
#include "gpu/codegen/scalars.h"
#include "gpu/codegen/sort.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"

// ScatterElements and ScatterND copy the data, and then apply the updates. A stable sort brings those for one
// target together, and one work-item applies them in the model's order. So nothing races, and no atomic is
// needed.

namespace graphopt::gpu::codegen {
namespace {

std::string reduction_name(const ir::Node& node) {
  return attribute_of<std::string>(node.op(), "reduction", "none");
}

/// Its space has the axes of the updates, and then those of the data that an index picks along.
struct Scatter {
  TensorView updates;
  TensorView data;
  TensorView output;

  Walk rows;  ///< Only updates of one row can have the same target.
  Walk along;
  Walk slice;  ///< The elements of one update.
  Walk targets;
  Extents target_sizes;

  /// The step of `targets` for the update at a position.
  std::function<Index(Writer&, const Position&)> load_target;
  bool has_distinct_targets = false;

  Index target(Writer& writer, const Index& row, const Index& update) const {
    return load_target(writer, Position().with(row, rows).with(update, along));
  }
};

Scatter element_scatter(const ir::Node& node) {
  Scatter scatter{input_view(node, 2), input_view(node, 0), output_view(node)};
  const Extents& shape = scatter.updates.shape;
  const size_t axis = ops::resolve_axis(attribute_of<int64_t>(node.op(), "axis", 0), shape.size());
  const Extent size = scatter.data.shape[axis];
  Axes others = memory_order(scatter.updates);
  std::erase(others, axis);
  detach_axis(scatter.data, axis);
  const size_t picked = detach_axis(scatter.output, axis);
  scatter.rows = Walk(shape, others);
  scatter.along = Walk(shape, {axis});
  scatter.targets = Walk(scatter.output.shape, {picked});
  scatter.target_sizes = {size};
  scatter.load_target = [indices = input_view(node, 1), size](Writer& writer, const Position& at) {
    return load_index(writer, indices, at, size);
  };
  return scatter;
}

/// PyTorch exports an assignment to a slice with such indices.
bool are_known_and_distinct(const ir::Value& indices, const Shape& sizes) {
  const Tensor known = indices.fact().known_tensor();
  if (!known || sizes.empty()) return false;
  const std::vector<int64_t> members = read_elements<int64_t>(known);
  std::vector<int64_t> targets(members.size() / sizes.size());
  for (size_t i = 0; i < members.size(); ++i) {
    const int64_t size = sizes[i % sizes.size()];
    if (members[i] < -size || members[i] >= size) return false;
    int64_t& target = targets[i / sizes.size()];
    target = target * size + (members[i] + size) % size;
  }
  std::ranges::sort(targets);
  return std::ranges::adjacent_find(targets) == targets.end();
}

Scatter slice_scatter(const ir::Node& node) {
  const TensorView updates = input_view(node, 2);
  const TensorView data = input_view(node, 0);
  const IndexTuples tuples(input_view(node, 1), data.shape);
  const size_t first_of_slice = node.input(1)->type().rank() - 1;
  Scatter scatter{updates, tuples.slices_of(data, updates.shape),
                  tuples.slices_of(output_view(node), updates.shape)};
  scatter.along = Walk(updates.shape, axes_between(0, first_of_slice));
  scatter.slice = Walk(updates.shape, axes_between(first_of_slice, updates.shape.size()));
  scatter.targets = tuples.walk(scatter.output);
  scatter.target_sizes = tuples.sizes();
  scatter.load_target = [tuples](Writer& writer, const Position& at) { return tuples.load(writer, at); };
  scatter.has_distinct_targets = are_known_and_distinct(*node.input(1), values_of(tuples.sizes()));
  return scatter;
}

SortEntries sort_by_target(const Scatter& scatter, LaunchSequence& sequence) {
  const Extent length = scatter.along.count();
  SortEntries sorted(sequence, ElementType::UInt32, scatter.rows.count() * length);
  const auto key = [&](Writer& writer, const Index& row, const Index& update) {
    return to_string(scatter.target(writer, row, update));
  };
  const auto emit = [&](Writer& writer, const Index& row, const Index& rank, const SortEntry& entry) {
    sorted.store(writer, row * length + rank, entry);
  };
  Sort{scatter.rows.count(), length, length, ElementType::UInt32, key, emit}.add_launches(sequence);
  return sorted;
}

/// Runs its argument for each update that a target takes, in order.
using ForEachUpdate = absl::FunctionRef<void(absl::FunctionRef<void(const Position&)>)>;

void apply_updates(Writer& writer, const ir::Node& node, const Scatter& scatter, const Position& target,
                   ForEachUpdate for_each_update) {
  const std::string reduction = reduction_name(node);
  if (reduction == "none")
    return for_each_update(
        [&](const Position& at) { Copy{scatter.updates, scatter.output}.write(writer, at); });

  const ElementType element = node.output()->type().element();
  const std::string old = writer.load_one(scatter.data, target);
  if (reduction == "add") {
    const RunningSum sum(writer, element, old);
    for_each_update([&](const Position& at) { sum.add(writer.load(scatter.updates, at)); });
    return writer.store(scatter.output, target, {sum.total()});
  }
  const std::string formula = plain_formula(reduction == "mul"   ? "Mul"
                                            : reduction == "max" ? "Max"
                                                                 : "Min",
                                            element);
  const std::string type = value_type(element);
  const std::string result = writer.variable(type, "result", old);
  for_each_update([&](const Position& at) {
    writer.line("{} = ({})({});", result, type,
                substitute(formula, Values{result, writer.load_one(scatter.updates, at)}));
  });
  writer.store(scatter.output, target, {result});
}

/// There is a work-item for each element of each update. With no sorted entries, each applies its own.
Launch update_launch(const ir::Node& node, const Scatter& scatter, const std::optional<SortEntries>& sorted) {
  const Extent length = scatter.along.count();
  Writer writer("scatter");
  const Position own = writer.spread(Walk({scatter.rows.count(), length, scatter.slice.count()}, {0, 1, 2}));
  const Index row = writer.let("row", own.coordinate(0));
  const Index rank = writer.let("rank", own.coordinate(1));
  const Index key =
      sorted ? Index(sorted->key(writer, row * length + rank)) : scatter.target(writer, row, rank);
  const Position target =
      Position().with(row, scatter.rows).with(own.coordinate(2), scatter.slice).with(key, scatter.targets);
  if (!sorted) {
    apply_updates(writer, node, scatter, target,
                  [&](auto apply) { apply(target.with(rank, scatter.along)); });
    return writer.finish();
  }

  const auto has_other_target = [&](const Index& other) {
    const std::string exists = below(other, length);
    return text("!({}) || {} != {}", exists, sorted->key(writer, row * length + other, exists), key);
  };
  // The last update replaces all before it. Otherwise the first one's work-item takes them all.
  writer.when(has_other_target(reduction_name(node) == "none" ? rank + 1 : rank - 1), [&] {
    apply_updates(writer, node, scatter, target, [&](auto apply) {
      writer.loop(rank, length, 1, [&](const Index& next) {
        writer.line("if ({}) break;", has_other_target(next));
        apply(target.with(sorted->position(writer, row * length + next), scatter.along));
      });
    });
  });
  return writer.finish();
}

LaunchSequence make_scatter(const ir::Node& node) {
  const Scatter scatter = node.op().name() == "ScatterND" ? slice_scatter(node) : element_scatter(node);
  LaunchSequence sequence{.launches = {copy_launch("copy", {input_view(node, 0), output_view(node)})},
                          .fault = index_fault(scatter.target_sizes)};
  std::optional<SortEntries> sorted;
  if (scatter.along.count().ceiling() > 1 && !scatter.has_distinct_targets)
    sorted = sort_by_target(scatter, sequence);
  sequence.launches.push_back(update_launch(node, scatter, sorted));
  return sequence;
}

std::string scatter_refusal(const ir::Node& node) {
  const int64_t updates = ops::size_of(node.input(2)->type().shape());
  if (updates == 0) return "it has no kernel for an empty input";
  const std::string reason = reduction_name(node) == "none" ? "" : type_refusal(node, is_arithmetic);
  return reason.empty() ? sort_refusal(updates) : reason;
}

/// Each work-item finds out whether its element of the cache is among those that are written.
LaunchSequence make_tensor_scatter(const ir::Node& node) {
  const TensorView output = output_view(node);
  TensorView updates = input_view(node, 1);
  const size_t axis = ops::resolve_axis(attribute_of<int64_t>(node.op(), "axis", -2), output.shape.size());
  const bool is_circular = attribute_of<std::string>(node.op(), "mode", "linear") == "circular";
  const Extent capacity = output.shape[axis];
  const Extent length = updates.shape[axis];
  const size_t picked = detach_axis(updates, axis);

  Writer writer("tensor_scatter");
  const Position at = writer.spread(Walk(output));
  const std::string first = writer.variable(
      "i64", "first", node.input(2) != nullptr ? writer.load_one(input_view(node, 2), at) : "0");
  writer.when(is_circular ? first + " < 0" : text("{0} < 0 || {0} > {1}", first, capacity - length), [&] {
    writer.raise_fault();
    writer.line("{} = 0;", first);
  });
  const Index start(text("(u32)({} % {})", first, capacity));
  const Index entry = writer.let("entry", (at.coordinate(axis) + start * -1 + capacity) % capacity);
  writer.when(below(entry, length), [&] {
    // An update that is longer than the cache comes round again.
    const Index last = entry + (entry * -1 + (length - 1)) / capacity * capacity;
    Copy{updates, output}.write(writer, at.with(last, Walk(updates.shape, {picked})));
  });
  writer.block("else", [&] { Copy{input_view(node, 0), output}.write(writer, at); });
  return {.launches = {writer.finish()},
          .fault = text("{} entries at its index are out of range for the size {}", length.value(),
                        capacity.value())};
}

}  // namespace

const Family kScatter{
    [](const ir::Op& op) { return op.name() == "ScatterElements" || op.name() == "ScatterND"; },
    scatter_refusal, [](const ir::Node& node) { return sole_candidate("scatter", node, make_scatter); }};

const Family kTensorScatter{
    [](const ir::Op& op) { return op.name() == "TensorScatter"; },
    [](const ir::Node& node) -> std::string {
      return node.input(1)->type().byte_size() == 0 ? "it has no kernel for an empty input" : "";
    },
    [](const ir::Node& node) { return sole_candidate("tensor_scatter", node, make_tensor_scatter); }};

}  // namespace graphopt::gpu::codegen
