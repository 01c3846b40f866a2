#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "ops/common/axes.h"
#include "ops/conv/conv.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/image/read_frame.h"
#include "ops/normalization/normalization.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"

// BatchNormalization, and Mul or Add with a per-channel constant, are all x * scale + shift. Such a map,
// after a convolution or before it, folds into the weights and the bias.

namespace graphopt::passes {
namespace {

using ops::ChannelAffine;

/// A node's data input and the map that it applies, or why it is no such map.
struct AffineNode {
  Value* input;
  ChannelAffine map;
  std::string_view objection;
};

AffineNode read_batch_norm(const Node& node) {
  std::vector<Tensor> inputs(1);
  for (const Value* statistic : node.inputs().subspan(1)) {
    if (!statistic->constant()) return {node.input(0), {}, "its statistics are not constants"};
    inputs.push_back(statistic->constant()->tensor());
  }
  return {node.input(0), node.op().as<ops::BatchNormalization>()->as_affine(ir::Inputs(inputs))};
}

AffineNode read_arithmetic(const Node& node, Value* x, const Value* constant) {
  const ir::Type& type = x->type();
  if (type.rank() < 3 || !type.dims()[1].is_static()) return {x, {}, "the number of channels is not fixed"};
  ir::Dims per_channel(type.rank(), 1);
  per_channel[1] = type.dims()[1];
  if (!ops::broadcasts_into(constant->dims(), per_channel))
    return {x, {}, "the constant is not one value for each channel"};

  auto values =
      read_elements<double>(ops::expanded(constant->constant()->tensor(), *static_values(per_channel)));
  const size_t channels = values.size();
  if (node.op().is<ops::Mul>()) return {x, {std::move(values), std::vector<double>(channels, 0)}};
  return {x, {std::vector<double>(channels, 1), std::move(values)}};
}

/// Nothing if the node is arithmetic between two tensors.
std::optional<AffineNode> read_affine(Match& match, const Node& node) {
  if (node.op().is<ops::BatchNormalization>()) return read_batch_norm(node);
  const auto [x, constant] = match.operands(node);
  if (!constant->constant()) return std::nullopt;
  return read_arithmetic(node, x, constant);
}

bool all_equal(const std::vector<double>& values, double wanted) {
  return std::ranges::all_of(values, [&](double value) { return value == wanted; });
}

bool all_finite(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

std::string_view objection_to(const Node& conv, const AffineNode& affine) {
  if (!affine.objection.empty()) return affine.objection;
  if (!conv.input(1)->constant() || (conv.input(2) != nullptr && !conv.input(2)->constant())) {
    return "the weights or the bias are not constants";
  }
  if (bit_width(conv.output()->type().element()) < 32) return "16-bit weights would be rounded again";
  return "";
}

/// Builds the weights and the bias of the new convolution.
class Filters {
 public:
  explicit Filters(const Node& conv)
      : conv_(conv),
        weights_(conv.input(1)->constant()->tensor()),
        split_(ops::split_at(weights_.shape(), 1)),
        bias_(conv.input(2) != nullptr ? read_elements<double>(conv.input(2)->constant()->tensor())
                                       : std::vector<double>(split_.outer)) {}

  int64_t count() const { return split_.outer; }
  int64_t input_channels() const { return split_.length * group(); }

  /// conv(x) * scale + shift
  Proposal followed_by(Match& match, const ChannelAffine& map) {
    for (int64_t filter = 0; filter < count(); ++filter)
      bias_[filter] = bias_[filter] * map.scale[filter] + map.shift[filter];
    return rebuild(match, conv_.input(0), map, split_.length * split_.inner,
                   [&](int64_t filter) { return filter; });
  }

  /// conv(x * scale + shift)
  Proposal preceded_by(Match& match, Value* x, const ChannelAffine& map) {
    const auto channel_of = [&](int64_t plane) {
      return plane / split_.length / (count() / group()) * split_.length + plane % split_.length;
    };
    const bool shifts = !all_equal(map.shift, 0);
    if (shifts && match.exactness() != ir::Exactness::None) return decline_inexact();
    const auto weights = shifts ? read_elements<double>(weights_) : std::vector<double>();
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      bias_[i / split_.inner / split_.length] += weights[i] * map.shift[channel_of(i / split_.inner)];
    }
    return rebuild(match, x, map, split_.inner, channel_of);
  }

 private:
  int64_t group() const { return conv_.op().as<ops::Conv>()->group; }

  /// Scales each run of `length` weights by the map's factor for `channel_of(run)`.
  Proposal rebuild(Match& match, Value* x, const ChannelAffine& map, int64_t length,
                   absl::FunctionRef<int64_t(int64_t)> channel_of) const {
    if (match.exactness() == ir::Exactness::Full) return decline_inexact();
    Value* weights = conv_.input(1);
    Tensor bias = make_tensor(weights_.type(), {count()}, bias_);
    bool is_finite = all_finite(read_elements<double>(bias));
    if (!all_equal(map.scale, 1)) {
      Tensor scaled = Tensor::uninitialized(weights_.type(), weights_.shape());
      const auto scale_all = [&]<class T>(const T* from, T* to) {
        for (int64_t run = 0; run * length < static_cast<int64_t>(scaled.size()); ++run) {
          const double factor = map.scale[channel_of(run)];
          for (int64_t i = run * length; i < (run + 1) * length; ++i) {
            to[i] = static_cast<T>(from[i] * factor);
            is_finite &= std::isfinite(to[i]);
          }
        }
      };
      if (scaled.type() == ElementType::Float32) {
        scale_all(weights_.data<float>(), scaled.data<float>());
      } else {
        scale_all(weights_.data<double>(), scaled.data<double>());
      }
      weights = match.constant(std::move(scaled));
    }
    if (!is_finite) return decline("the folded weights or bias would not be finite");
    if (all_equal(bias_, 0)) return match.add(conv_.shared_op(), {x, weights});
    return match.add(conv_.shared_op(), {x, weights, match.constant(std::move(bias))});
  }

  const Node& conv_;
  Tensor weights_;
  ops::AxisSplit split_;
  std::vector<double> bias_;
};

bool reads_conv(const Node& node) {
  return std::ranges::any_of(node.inputs(),
                             [](const Value* input) { return Match::producer<ops::Conv>(input) != nullptr; });
}

/// Without a rank, no shape rule has checked the sizes of its constants.
bool is_checked(const Node& node) { return node.output()->type().has_rank(); }

Proposal fold_after_conv(Match& match) {
  if (!reads_conv(match.root()) || !is_checked(match.root())) return no_match();
  const auto affine = read_affine(match, match.root());
  const Node* conv = affine ? match.absorb<ops::Conv>(affine->input) : nullptr;
  if (conv == nullptr) return no_match();
  if (const auto objection = objection_to(*conv, *affine); !objection.empty())
    return decline("{}", objection);
  Filters filters(*conv);
  if (std::ssize(affine->map.scale) != filters.count()) return decline("the numbers of channels differ");
  return filters.followed_by(match, affine->map);
}

template <class Affine>
Proposal fold_before_conv(Match& match) {
  const Node& conv = match.root();
  const Node* node = is_checked(conv) ? match.absorb<Affine>(conv.input(0)) : nullptr;
  const auto affine = node != nullptr ? read_affine(match, *node) : std::nullopt;
  if (!affine) return no_match();
  if (const auto objection = objection_to(conv, *affine); !objection.empty()) return decline("{}", objection);
  if (!all_equal(affine->map.shift, 0) && conv.op().as<ops::Conv>()->window.may_pad()) {
    return decline("the padding would be shifted too");
  }
  // A large shift cancels most of the input. In the bias, it would cancel rounded sums and lose digits.
  if (!affine->map.has_small_shift()) return decline("the offset is too large");
  Filters filters(conv);
  if (std::ssize(affine->map.scale) != filters.input_channels())
    return decline("the numbers of channels differ");
  return filters.preceded_by(match, affine->input, affine->map);
}

/// ReadFrame's scale always folds. Its mean does not if the convolution pads, as padding is not shifted.
Proposal fold_frame_scaling(Match& match) {
  const Node& conv = match.root();
  const Node* node = match.absorb<ops::ReadFrame>(conv.input(0));
  if (node == nullptr) return no_match();
  ops::ReadFrame bare = *node->op().as<ops::ReadFrame>();
  if (bare.channels_last) return no_match();
  const bool keeps_mean = conv.op().as<ops::Conv>()->window.may_pad();
  ChannelAffine map;
  for (int64_t channel = 0; channel < bare.channels; ++channel) {
    map.scale.push_back(std::exchange(bare.scale[channel], 1));
    map.shift.push_back(keeps_mean ? 0 : -std::exchange(bare.mean[channel], 0) * map.scale.back());
  }
  if (all_equal(map.scale, 1) && all_equal(map.shift, 0)) return no_match();
  if (const auto objection = objection_to(conv, {}); !objection.empty()) return decline("{}", objection);
  return Filters(conv).preceded_by(match, match.add(std::move(bare), {node->input(0)}), map);
}

template <class Affine>
void fold_into_conv(PassRun& run) {
  apply_rules(run,
              {rule<Affine>("after", fold_after_conv), rule<ops::Conv>("before", fold_before_conv<Affine>)});
}

}  // namespace

void fuse_conv_batch_norm(PassRun& run) { fold_into_conv<ops::BatchNormalization>(run); }

void fuse_conv_mul(PassRun& run) {
  fold_into_conv<ops::Mul>(run);
  apply_rules(run, {rule<ops::Conv>("frame", fold_frame_scaling)});
}

void fuse_conv_add(PassRun& run) { fold_into_conv<ops::Add>(run); }

}  // namespace graphopt::passes
