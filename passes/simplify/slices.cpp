#include <algorithm>
#include <map>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"
#include "ops/shape/shapes.h"
#include "passes/common/constants.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

// Passes on Slice, Split and Gather.

namespace graphopt::passes {
namespace {

using ir::Dim;
using ir::Ints;

/// Neighbouring positions on one axis.
struct Part {
  size_t axis;
  Dim first;
  Dim count;
  bool drops_axis = false;
};

std::optional<Part> sliced_part(const Node& slice) {
  const auto& starts = slice.input(1)->fact().contents;
  const auto& ends = slice.input(2)->fact().contents;
  const auto axes = slice.input(3) != nullptr ? known_ints(slice.input(3)) : Ints{0};
  if (!starts || !ends || starts->size() != 1 || !axes ||
      (slice.input(4) != nullptr && !is_all(slice.input(4), 1)))
    return std::nullopt;
  const ir::Dims& dims = slice.input(0)->dims();
  const size_t axis = ops::resolve_axis(axes->front(), dims.size());
  const auto [first, count] = ops::Slice::select(dims[axis], starts->front(), ends->front(), 1);
  return Part{axis, first, count};
}

/// Counted from the start. Nothing unless they are constants and provably in range, as a Slice would clamp an
/// index that a Gather refuses.
std::optional<Ints> gathered_positions(const Node& gather, const Dim& size) {
  auto positions = known_ints(gather.input(1));
  if (!positions || !size.is_static()) return std::nullopt;
  for (int64_t& position : *positions) {
    if (position < -size.value() || position >= size.value()) return std::nullopt;
    position = ops::resolve_index(position, size.value());
  }
  return positions;
}

size_t gathered_axis(const Node& gather) {
  return ops::resolve_axis(gather.op().as<ops::Gather>()->axis, gather.input(0)->type().rank());
}

/// What a Slice, or a Gather of one position, takes of its first input.
std::optional<Part> part_taken_by(const Node& node) {
  if (!node.op().is<ops::Slice, ops::Gather>() || !node.output()->type().has_rank()) return std::nullopt;
  if (node.op().is<ops::Slice>()) return sliced_part(node);
  const size_t rank = node.input(1)->type().rank();
  if (rank > 1 || product(node.input(1)->dims()) != 1) return std::nullopt;
  const size_t axis = gathered_axis(node);
  const auto positions = gathered_positions(node, node.input(0)->dims()[axis]);
  return positions ? std::optional(Part{axis, positions->front(), 1, rank == 0}) : std::nullopt;
}

Proposal gathered_range(Match& match) {
  const Node& gather = match.root();
  const Value* indices = gather.input(1);
  if (!gather.output()->type().has_rank() || indices->type().rank() != 1 || !indices->constant() ||
      !indices->dims()[0].at_least(2))
    return no_match();
  const size_t axis = gathered_axis(gather);
  const auto positions = gathered_positions(gather, gather.input(0)->dims()[axis]);
  if (!positions) return decline("an index may be out of range");
  const int64_t step = (*positions)[1] - (*positions)[0];
  const auto is_uneven = [&](int64_t a, int64_t b) { return b - a != step; };
  if (step < 1 || std::ranges::adjacent_find(*positions, is_uneven) != positions->end())
    return decline("the indices do not rise evenly");
  return match.add(ops::Slice(),
                   {gather.input(0), match.list({positions->front()}), match.list({positions->back() + 1}),
                    match.list({static_cast<int64_t>(axis)}), match.list({step})});
}

/// Null unless the part is one of the inputs.
Value* joined_part(const Node& concat, const Part& part) {
  if (part.axis != concat.op().as<ops::Concat>()->resolved_axis(concat.output()->type().rank()))
    return nullptr;
  ir::Dims dims = concat.output()->dims();
  dims[part.axis] = part.count;
  Dim first;
  for (Value* input : concat.inputs()) {
    // An input that may be empty need not have the result's other sizes.
    const bool fits = part.count.at_least(1) ? input->dims()[part.axis] == part.count : input->dims() == dims;
    if (first == part.first && fits) return input;
    first = first + input->dims()[part.axis];
  }
  return nullptr;
}

Proposal slice_of_concat(Match& match) {
  const Node* concat = Match::producer<ops::Concat>(match.root().input(0));
  const auto part = concat != nullptr ? part_taken_by(match.root()) : std::nullopt;
  if (!part || part->drops_axis) return no_match();
  Value* input = joined_part(*concat, *part);
  return input != nullptr ? input : decline("it does not take one whole input");
}

Proposal split_of_concat(Match& match) {
  const Node& split = match.root();
  const Node* concat = Match::producer<ops::Concat>(split.input(0));
  if (concat == nullptr || !split.output()->type().has_rank()) return no_match();
  Part part{ops::resolve_axis(split.op().as<ops::Split>()->axis, split.output()->type().rank())};
  Values inputs;
  for (const Value* output : split.outputs()) {
    part.first = part.first + part.count;
    part.count = output->dims()[part.axis];
    if (inputs.emplace_back(joined_part(*concat, part)) == nullptr) return decline("it cuts elsewhere");
  }
  return inputs;
}

/// The first of the siblings makes the Split, and each of the others finds its part there.
class SiblingSplitter {
 public:
  Proposal operator()(Match& match) {
    const Node& root = match.root();
    Value* source = root.input(0);
    const auto part = is_shared_data(*source) ? part_taken_by(root) : std::nullopt;
    if (!part || !part->first.is_static() || !part->count.is_static() || part->count == 0) return no_match();
    const auto axis = static_cast<int64_t>(part->axis);
    const auto [entry, is_new] = cuts_.try_emplace({source, part->axis});
    Cut& cut = entry->second;
    if (is_new) {
      const std::vector<std::pair<int64_t, int64_t>> parts = parts_along(*source, part->axis);
      if (parts.size() < 2) return no_match();
      Ints sizes;
      int64_t end = 0;
      for (const auto& [first, count] : parts) {
        if (first != end) return decline("the parts overlap or leave a gap");
        end += sizes.emplace_back(count);
      }
      if (source->dims()[part->axis] != end) return decline("the parts leave the end of the axis");
      const Node& split =
          match.add_node(ir::share(ops::Split(axis)), {source, match.list(sizes)}, sizes.size());
      for (size_t i = 0; i < parts.size(); ++i) cut[parts[i]] = split.output(i);
    }
    const auto found = cut.find({part->first.value(), part->count.value()});
    if (found == cut.end()) return no_match();
    return part->drops_axis ? match.add(ops::Squeeze(), {found->second, match.list({axis})}) : found->second;
  }

 private:
  /// By first position and count.
  using Cut = std::map<std::pair<int64_t, int64_t>, Value*>;

  /// Sizes are better left to inference, which follows each by itself.
  static bool is_shared_data(const Value& value) { return value.uses().size() > 1 && !value.fact().contents; }

  static std::vector<std::pair<int64_t, int64_t>> parts_along(const Value& source, size_t axis) {
    std::vector<std::pair<int64_t, int64_t>> parts;
    for (const auto& [reader, input] : source.uses()) {
      const auto part = input == 0 && !reader->is_dead() ? part_taken_by(*reader) : std::nullopt;
      if (part && part->axis == axis && part->first.is_static() && part->count.is_static() &&
          part->count != 0)
        parts.emplace_back(part->first.value(), part->count.value());
    }
    std::ranges::sort(parts);
    return parts;
  }

  std::map<std::pair<const Value*, size_t>, Cut> cuts_;
};

}  // namespace

void gather_to_slice(PassRun& run) { apply_rules(run, {rule<ops::Gather>("range", gathered_range)}); }

void eliminate_concat_slices(PassRun& run) {
  apply_rules(run, {rule<ops::Slice, ops::Gather>("slice", slice_of_concat),
                    rule<ops::Split>("split", split_of_concat)});
}

void gather_to_split(PassRun& run) {
  apply_rules(run, {rule<ops::Slice, ops::Gather>("siblings", SiblingSplitter())});
}

}  // namespace graphopt::passes
