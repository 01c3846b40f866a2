#include <algorithm>
#include <cmath>

#include "ops/common/axes.h"
#include "ops/conv/conv.h"
#include "ops/data_movement/movement.h"
#include "ops/pooling/pooling.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"
#include "tensor/elements.h"

namespace graphopt::passes {
namespace {

using Margins = std::vector<ops::Pad::Margin>;

std::optional<Margins> margins_of(const Node& pad) {
  const ir::Type& type = pad.input(0)->type();
  const auto is_known = [](const Value* input) { return input == nullptr || input->fact().is_known(); };
  if (!type.has_rank() || !std::ranges::all_of(pad.inputs().subspan(1), is_known)) return std::nullopt;
  const auto ints = [&](size_t input) {
    return read_elements<int64_t>(pad.input(input)->fact().known_tensor());
  };
  return ops::Pad::margins(type.rank(), ints(1),
                           pad.input(3) != nullptr ? ints(3) : ops::first_integers(std::ssize(type.dims())));
}

double value_of(const Node& pad) {
  return pad.input(2) != nullptr ? read_elements<double>(pad.input(2)->fact().known_tensor())[0] : 0;
}

template <class Op>
Proposal fuse_into(Match& match) {
  constexpr int64_t kWidestMargin = 1 << 12;
  const Node& root = match.root();
  const Node* pad = root.outputs().size() == 1 ? match.absorb<ops::Pad>(root.input(0)) : nullptr;
  // Without a rank, no shape rule has checked the window.
  if (pad == nullptr || !root.output()->type().has_rank()) return no_match();
  if (pad->op().as<ops::Pad>()->mode != ops::Pad::Mode::Constant)
    return decline("it pads with the input's own elements");
  const auto margins = margins_of(*pad);
  if (!margins) return decline("the pads are not constants");
  if (value_of(*pad) != (std::is_same_v<Op, ops::MaxPool> ? -INFINITY : 0))
    return decline("its value is not what {} pads with", Op::kName);

  Op op = *root.op().template as<Op>();
  ops::Window& window = op.window;
  using enum ops::Window::AutoPad;
  if (window.auto_pad == SameUpper || window.auto_pad == SameLower)
    return decline("the automatic padding would change");
  if (window.ceil_mode) return decline("ceil_mode drops a window that starts in the padding");
  if constexpr (std::is_same_v<Op, ops::AveragePool>) {
    if (!op.count_include_pad && window.may_pad())
      return decline("only one of the two paddings counts towards the divisor");
    op.count_include_pad = true;
  }

  const size_t spatial = margins->size() - 2;
  if (std::exchange(window.auto_pad, NotSet) == Valid || window.pads.empty())
    window.pads.assign(2 * spatial, 0);
  for (size_t axis = 0; axis < margins->size(); ++axis) {
    const auto [before, after] = (*margins)[axis];
    if (std::min(before, after) < 0) return decline("it crops");
    if (std::max(before, after) > (axis < 2 ? 0 : kWidestMargin))
      return decline("it pads the batch, the channels, or very far");
    if (axis < 2) continue;
    const int64_t widest =
        std::max(window.pads[axis - 2] += before, window.pads[axis - 2 + spatial] += after);
    if (!std::is_same_v<Op, ops::Conv> && (widest >= window.kernel_shape[axis - 2] ||
                                           (!window.dilations.empty() && window.dilations[axis - 2] > 1)))
      return decline("a window might lie wholly in the padding");
  }
  std::vector<Value*> inputs(root.inputs().begin(), root.inputs().end());
  inputs[0] = pad->input(0);
  return match.add(std::move(op), std::move(inputs));
}

}  // namespace

void fuse_pad(PassRun& run) {
  apply_rules(run, {rule<ops::Conv>("convolution", fuse_into<ops::Conv>),
                    rule<ops::AveragePool>("average", fuse_into<ops::AveragePool>),
                    rule<ops::MaxPool>("maximum", fuse_into<ops::MaxPool>)});
}

}  // namespace graphopt::passes
