#include "passes/simplify/regrouping.h"

#include <algorithm>

#include "ops/data_movement/movement.h"
#include "ops/shape/shapes.h"
#include "tensor/elements.h"

namespace graphopt::passes {
namespace {

using ir::Dim;
using ir::Dims;
using ir::Ints;

/// Neighbouring axes of the source, for each axis of the merged tensor.
using Groups = std::vector<Ints>;

const Dims& target_of(const Node& reshape) { return *reshape.input(1)->fact().contents; }

bool copies(const Node& reshape, const Dim& target) {
  return target == 0 && !reshape.op().as<ops::Reshape>()->allow_zero;
}

/// The sizes before a -1 are matched from the front, and those after it from the back.
std::optional<Groups> groups_of(const Node& merge) {
  const Dims& source = merge.input(0)->dims();
  const Dims& target = target_of(merge);
  const size_t open = std::ranges::find(target, Dim(-1)) - target.begin();
  Groups groups(target.size());
  int64_t front = 0;
  int64_t back = std::ssize(source);
  const auto fill = [&](size_t i) {
    const Dim& wanted = copies(merge, target[i]) ? source[i] : target[i];
    for (Dim size = 1; front < back;) {
      const int64_t axis = i < open ? front++ : --back;
      groups[i].insert(i < open ? groups[i].end() : groups[i].begin(), axis);
      size = size * source[axis];
      if (size == wanted) return true;
    }
    return false;
  };
  for (size_t i = 0; i < target.size(); ++i) {
    if (i != open && !fill(i < open ? i : target.size() + open - i)) return std::nullopt;
  }
  while (open < target.size() && front < back) groups[open].push_back(front++);
  return front == back ? std::optional(groups) : std::nullopt;
}

struct Regrouping {
  const Node& merge;
  const Node& transpose;
  const Node& part;
  Groups groups;
  Ints order;

  /// Whether, for a source of this shape, it fails or gives the shape that the one Transpose does.
  bool agrees_on(const Ints& source) const {
    const auto apply = [](const Node& node, const ir::Fact& input, const std::optional<Ints>& sizes) {
      if (!sizes) return ir::infer(node.op(), std::array{&input}, 1)[0];
      Ints target = *sizes;
      for (size_t i = 0; i < target.size(); ++i) {
        if (target_of(node)[i].is_static()) target[i] = target_of(node)[i].value();
      }
      const ir::Fact list = ir::Fact::of(make_list(target));
      return ir::infer(node.op(), std::array{&input, &list}, 1)[0];
    };
    Ints merged(groups.size(), 1);
    for (size_t i = 0; i < groups.size(); ++i) {
      for (const int64_t axis : groups[i]) merged[i] *= source[axis];
    }
    Ints wanted = order;
    for (int64_t& size : wanted) size = source[size];
    try {
      const ir::Fact input{{ElementType::Float32, ir::to_dims(source)}};
      return apply(part, apply(transpose, apply(merge, input, merged), {}), wanted).type.shape() == wanted;
    } catch (const Error&) {
      return true;
    }
  }

  /// A computed size that turns out as 0 copies a dimension instead, so each free size is tried as 0.
  bool agrees_when_empty() const {
    constexpr auto kPrimes = std::to_array<int64_t>({31, 37, 41, 43});
    const Dims& dims = merge.input(0)->dims();
    const size_t free = std::ranges::count(dims, false, &Dim::is_static);
    if (free > kPrimes.size()) return false;
    for (size_t zeros = 0; zeros < size_t{1} << free; ++zeros) {
      Ints source;
      for (size_t next = 0; const Dim& dim : dims) {
        source.push_back(dim.is_static() ? dim.value() : (zeros >> next) % 2 == 1 ? 0 : kPrimes[next]);
        if (!dim.is_static()) ++next;
      }
      if (!agrees_on(source)) return false;
    }
    return true;
  }
};

}  // namespace

Proposal transpose_of_groups(Match& match) {
  const Node& part = match.root();
  const Node* transpose = match.absorb<ops::Transpose>(part.input(0));
  const Node* merge = transpose != nullptr ? match.absorb<ops::Reshape>(transpose->input(0)) : nullptr;
  if (merge == nullptr || !merge->input(1)->fact().contents || !part.input(1)->fact().contents)
    return no_match();
  const Dims& source = merge->input(0)->dims();
  const auto groups = !source.empty() && product(source) != 0 ? groups_of(*merge) : std::nullopt;
  if (!groups || target_of(part).size() != source.size()) return no_match();

  Regrouping regrouping{*merge, *transpose, part, *groups};
  for (const size_t axis : transpose->op().as<ops::Transpose>()->order(groups->size()))
    std::ranges::copy((*groups)[axis], std::back_inserter(regrouping.order));
  for (size_t i = 0; i < source.size(); ++i) {
    const Dim& target = target_of(part)[i];
    if (target != -1 &&
        (copies(part, target) ? part.input(0)->dims()[i] : target) != source[regrouping.order[i]])
      return decline("the second Reshape may not restore the axes");
  }
  if (!regrouping.agrees_when_empty()) return decline("an empty input would get another shape");
  return match.add(ops::Transpose(regrouping.order), {merge->input(0)});
}

}  // namespace graphopt::passes
