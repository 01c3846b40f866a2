#include "ops/conv/conv_transpose.h"

#include <algorithm>

#include "gpu/codegen/copy.h"
#include "gpu/codegen/family.h"
#include "gpu/codegen/gemm.h"
#include "gpu/codegen/scalars.h"

// ConvTranspose, and the Interleave that ends one which has been lowered to convolutions.

namespace graphopt::gpu::codegen {
namespace {

/// The windows of the convolution that the node transposes: their `input` is its result.
ops::WindowGeometry transposed_geometry(const ir::Node& node) {
  const Shape image = node.input(0)->type().shape();
  const Shape weights = node.input(1)->type().shape();
  ops::WindowGeometry geometry =
      *node.op().as<ops::ConvTranspose>()->axes(ir::to_dims(image), {weights.begin() + 2, weights.end()});
  for (size_t a = 0; a < geometry.size(); ++a) {
    geometry[a].input = node.output()->type().shape()[a + 2];
    geometry[a].output = image[a + 2];
  }
  return geometry;
}

/// Each result gathers the products that reach it, so no sum is atomic and no zero is multiplied. A GEMM can
/// compute those products' sums over the channels beforehand, which leaves a col2im. The space has the axes
/// [image, group, filter, position..., tap..., source..., channel].
class TransposedConvolution {
 public:
  explicit TransposedConvolution(const ir::Node& node)
      : geometry_(transposed_geometry(node)), epilogue_(Epilogue::after_sums(node)) {
    const int64_t groups = node.op().as<ops::ConvTranspose>()->group;
    epilogue_.split(1, groups);
    space_ = epilogue_.output().shape;
    positions_ = axes_between(kFirstPosition, space_.size());
    for (const ops::WindowAxis& axis : geometry_) taps_.push_back(extend(axis.kernel));
    const Extents image = extents_of(*node.input(0));
    for (size_t a = 0; a < geometry_.size(); ++a) sources_.push_back(extend(image[a + 2]));
    channel_ = extend(image[1] / groups);
    image_ =
        placed(split_axis(input_view(node, 0), 1, groups), chain({{kImage, kGroup, channel_}, sources_}));
    weights_ =
        placed(split_axis(input_view(node, 1), 0, groups), chain({{kGroup, channel_, kFilter}, taps_}));
  }

  std::vector<Candidate> candidates() const {
    std::vector<Candidate> all = gemm_pays() ? candidates_with_gemm() : std::vector<Candidate>();
    all.push_back({"generated:conv_transpose:gather",
                   [self = *this] { return LaunchSequence{{self.direct_launch()}}; }});
    return all;
  }

 private:
  static constexpr size_t kImage = 0;
  static constexpr size_t kGroup = 1;
  static constexpr size_t kFilter = 2;
  static constexpr size_t kFirstPosition = 3;

  static Axes chain(std::initializer_list<Axes> parts) {
    Axes all;
    for (const Axes& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
  }

  size_t extend(const Extent& size) {
    space_.push_back(size);
    return space_.size() - 1;
  }

  /// A view whose axes are these of the space.
  TensorView placed(const TensorView& view, const Axes& axes) const {
    TensorView result{view.operand, view.element, Extents(space_.size(), 1), Extents(space_.size()),
                      view.origin};
    for (size_t i = 0; i < axes.size(); ++i) {
      result.shape[axes[i]] = view.shape[i];
      result.strides[axes[i]] = view.strides[i];
    }
    return result;
  }

  bool gemm_pays() const {
    constexpr int64_t kShortestGemmSide = 8;
    constexpr int64_t kMostColumnElements = int64_t{1} << 27;
    const int64_t rows = Walk(space_, chain({{kImage}, sources_})).count().ceiling();
    const int64_t columns = Walk(space_, chain({{kFilter}, taps_})).count().ceiling();
    return std::min({rows, columns, space_[channel_].ceiling()}) >= kShortestGemmSide &&
           rows * columns <= kMostColumnElements / space_[kGroup].value();
  }

  std::vector<Candidate> candidates_with_gemm() const {
    // The sums lie as the output does, so that the col2im reads neighbours.
    const bool filters_last = epilogue_.output().strides[kFilter] == 1;
    const Axes columns = filters_last ? chain({taps_, {kFilter}}) : chain({{kFilter}, taps_});
    const Axes order = filters_last ? chain({{kImage}, sources_, {kGroup}, columns})
                                    : chain({{kImage, kGroup}, columns, sources_});
    Extents shape;
    for (const size_t axis : order) shape.push_back(space_[axis]);
    const Scratch memory{0, count_of(shape).value() * sizeof(float)};
    const TensorView sums = placed({memory, ElementType::Float32, shape, row_major_strides(shape)}, order);

    std::vector<Candidate> all = gemm_candidates(
        {"conv_transpose", image_, weights_, Epilogue::storing(sums), Walk(space_, {kGroup}),
         Walk(space_, chain({{kImage}, sources_})), Walk(space_, columns), Walk(space_, {channel_})});
    for (Candidate& candidate : all) {
      candidate.make = [self = *this, sums, memory, gemm = candidate.make] {
        std::optional<LaunchSequence> sequence = gemm();
        if (!sequence || sequence->scratch_bytes > 0) return std::optional<LaunchSequence>();
        sequence->add_scratch(memory.bytes);
        sequence->launches.push_back(self.col2im_launch(sums));
        return sequence;
      };
    }
    return all;
  }

  /// Visits each tap that carries a pixel of the image to this position, from the spatial axis `a` on.
  void for_each_tap(Writer& writer, const Position& at, size_t a,
                    absl::FunctionRef<void(const Position&)> body) const {
    if (a == geometry_.size()) return body(at);
    const ops::WindowAxis& axis = geometry_[a];
    const Index place = writer.let("place", at.coordinate(positions_[a]) + axis.pad_before);
    const int64_t step = axis.dilation == 1 ? axis.stride : 1;
    writer.loop(place % step, axis.kernel, step, [&](const Index& tap) {
      const Index start = writer.let("start", place + tap * -axis.dilation);
      const std::string is_on_stride = step == axis.stride ? "" : text("{} == 0", start % axis.stride);
      writer.when(all_of({below(start, (space_[sources_[a]] - 1) * axis.stride + 1), is_on_stride}), [&] {
        for_each_tap(
            writer,
            at.with(tap, Walk(space_, {taps_[a]})).with(start / axis.stride, Walk(space_, {sources_[a]})),
            a + 1, body);
      });
    });
  }

  /// `add` adds what one tap brings to the sums.
  Launch gather_launch(std::string label, const std::vector<Source>& sources,
                       absl::FunctionRef<void(Writer&, const Position&, const Values&)> add) const {
    const Walk walk(epilogue_.output());
    const bool lanes_share_taps = std::ranges::all_of(
        positions_, [&](size_t axis) { return walk.resting_steps(unit_strides(axis)) % kFloat4Lanes == 0; });
    Writer writer(std::move(label));
    const Position at = writer.spread(walk, lanes_share_taps ? epilogue_.lanes(sources) : 1);
    const Values sums = writer.floats("sum", at.lanes(), "0");
    for_each_tap(writer, at, 0, [&](const Position& tap) { add(writer, tap, sums); });
    epilogue_.write(writer, at, sums);
    return writer.finish();
  }

  Launch col2im_launch(const TensorView& columns) const {
    return gather_launch("col2im", {columns}, [&](Writer& writer, const Position& tap, const Values& sums) {
      const Values values = writer.load(columns, tap);
      for (size_t lane = 0; lane < sums.size(); ++lane) writer.line("{} += {};", sums[lane], values[lane]);
    });
  }

  Launch direct_launch() const {
    return gather_launch("conv_transpose", {image_, weights_},
                         [&](Writer& writer, const Position& tap, const Values& sums) {
                           writer.for_each(tap, Walk(space_, {channel_}), [&](const Position& term) {
                             const Values x = writer.load(image_, term);
                             const Values w = writer.load(weights_, term);
                             for (size_t lane = 0; lane < sums.size(); ++lane)
                               writer.line("{} += {} * {};", sums[lane], x[lane], w[lane]);
                           });
                         });
  }

  ops::WindowGeometry geometry_;
  Epilogue epilogue_;
  Extents space_;
  Axes positions_;
  Axes taps_;
  Axes sources_;
  size_t channel_;
  TensorView image_;
  TensorView weights_;
};

std::string conv_transpose_refusal(const ir::Node& node) {
  const auto is_too_long = [](const ops::WindowAxis& axis) {
    return axis.pad_before + axis.input + std::max<int64_t>(axis.pad_after, 0) > kMaxIndex;
  };
  if (std::ranges::any_of(transposed_geometry(node), is_too_long))
    return "its 32-bit indices do not span its windows";
  return type_refusal(node, is_real);
}

LaunchSequence make_interleave(const ir::Node& node) {
  const auto& op = *node.op().as<ops::Interleave>();
  const TensorView to = split_axis(output_view(node), 1, op.group);  // [image, group, channel, position...]
  TensorView from = split_axis(input_view(node, 0), 1, op.group);
  const size_t rank = to.shape.size();
  Extent phase_stride = from.strides[2] * from.shape[2];
  from.shape[2] = to.shape[2];
  // Each spatial axis gives way to two more, for the pixel and for the phase.
  for (size_t a = 0; a < op.factors.size(); ++a) {
    phase_stride = phase_stride / op.factors[a];
    detach_axis(from, a + 3);
    add_axis(from, op.factors[a], phase_stride);
  }
  const Copy copy{from, to};

  Writer writer("interleave");
  Position at = writer.spread(Walk(to), copy.lanes());
  for (size_t a = 0; a < op.factors.size(); ++a)
    at = at.with(writer.let("place", at.coordinate(a + 3) + op.crops[a]),
                 Walk(from.shape, {rank + 2 * a, rank + 2 * a + 1}));
  copy.write(writer, at);
  return {{writer.finish()}};
}

}  // namespace

const Family kConvTranspose{is_one_of<ops::ConvTranspose>, conv_transpose_refusal,
                            [](const ir::Node& node) { return TransposedConvolution(node).candidates(); }};

const Family kInterleave{is_one_of<ops::Interleave>, no_refusal, [](const ir::Node& node) {
                           return sole_candidate("interleave", node, make_interleave);
                         }};

}  // namespace graphopt::gpu::codegen
