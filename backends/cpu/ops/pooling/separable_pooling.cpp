#include <algorithm>
#include <bit>
#include <cmath>

#include "base/rounding.h"
#include "cpu/ops/common/separable.h"
#include "cpu/ops/common/window.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/pooling/pooling.h"

// Pooling as a sum or a maximum along one axis after another. It takes any rank, layout and window, and its
// work grows with the window's sides, as far as they lie on the image.

namespace graphopt::cpu {
namespace {

template <class T>
class WindowFilter final : public AxisFilter {
 public:
  WindowFilter(const ops::WindowAxis& axis, bool takes_maximum) : axis_(axis) {
    const auto size = [](int64_t value) { return static_cast<size_t>(value); };
    const int64_t first = std::min(divide_up(axis.pad_before, axis.stride), axis.output);
    const int64_t end = (axis.input + axis.pad_before - axis.extent() + axis.stride) / axis.stride;
    window_ = {{size(axis.kernel), size(axis.stride), size(axis.dilation), size(axis.pad_before)},
               size(axis.input),
               takes_maximum,
               size(first),
               size(std::clamp(end, first, axis.output))};
  }

  Share reads(Share positions) const override {
    const auto source = [&](int64_t at) {
      return static_cast<size_t>(std::clamp<int64_t>(at, 0, axis_.input - 1));
    };
    return {source(window_.slide.start(positions.begin)),
            source(window_.slide.start(positions.end - 1) + axis_.extent() - 1) + 1};
  }

  size_t most_reads(size_t positions) const override {
    return std::min(window_.slide.reach(positions), window_.input);
  }

  double taps() const override {
    return product_of(std::min(axis_.kernel, divide_up(axis_.input, axis_.dilation)));
  }

  /// The windows at the edges are taken one at a time.
  bool fills_vectors(size_t inner) const override {
    const size_t inside = window_.end_inside - window_.first_inside;
    return filters::slides_in_vectors(window_.slide, inner) && inside * inner >= kLineFloats &&
           (axis_.output - inside) * (window_.slide.kernel + 4) <= inside;
  }

  void apply(const filters::Lines& lines, std::byte* /*scratch*/) const override {
    filters::microkernels<T>().slide(lines, window_);
  }

 private:
  ops::WindowAxis axis_;
  filters::Window window_{};
};

/// The maximum or the sum of each window.
template <class T>
class WindowReduction : public SeparableOp {
 public:
  WindowReduction(const Operands& operands, ops::WindowGeometry geometry)
      : SeparableOp(operands, std::is_same_v<T, double>),
        geometry_(std::move(geometry)),
        first_axis_(physical_axis(2, operands.input(0).rank(), operands.input(0).layout())) {
    for (size_t i = 0; i < geometry_.size(); ++i) {
      const ops::WindowAxis& axis = geometry_[i];
      if (axis.kernel > 1 || axis.stride > 1 || axis.output != axis.input)
        add(first_axis_ + i,
            std::make_shared<WindowFilter<T>>(axis, operands.node().op().is<ops::MaxPool>()));
    }
  }

 protected:
  ops::WindowGeometry geometry_;
  size_t first_axis_;  // The physical axis of the geometry's first.
};

/// It divides once, so that the mean of whole numbers is as exact as it can be.
template <class T>
class WindowMean final : public WindowReduction<T> {
 public:
  WindowMean(const Operands& operands, ops::WindowGeometry geometry)
      : WindowReduction<T>(operands, std::move(geometry)),
        counts_padding_(operands.node().op().as<ops::AveragePool>()->count_include_pad) {
    for (const ops::WindowAxis& axis : this->geometry_) {
      is_uniform_ &= axis.output == 1 || (counted(axis, 0) == static_cast<T>(axis.kernel) &&
                                          counted(axis, axis.output - 1) == static_cast<T>(axis.kernel));
      first_divisor_ *= counted(axis, 0);
    }
  }

  size_t scratch_bytes(size_t band_results) const override {
    return (kLeastPeriod + (is_uniform_ ? 0 : band_results)) * sizeof(T);
  }

  void store(const KernelCall& call, const SeparableOp::Results& results) const override {
    auto* divisors = reinterpret_cast<T*>(results.scratch);
    const size_t period = is_uniform_ ? kLeastPeriod : write_divisors(results, divisors);
    if (is_uniform_) std::fill_n(divisors, period, first_divisor_);
    for (size_t done = 0; done < results.count; done += period)
      filters::microkernels<T>().divide(reinterpret_cast<T*>(results.data) + done, divisors,
                                        std::min(period, results.count - done));
    SeparableOp::store(call, results);
  }

 private:
  static constexpr size_t kLeastPeriod = 256;

  /// A window with no taps has a sum of zero, and so any divisor.
  T counted(const ops::WindowAxis& axis, int64_t position) const {
    const int64_t begin = counts_padding_ ? -axis.pad_before : 0;
    const int64_t end = axis.input + (counts_padding_ ? axis.pad_after : 0);
    const int64_t start = position * axis.stride - axis.pad_before;
    if (start >= begin && start + axis.extent() <= end) return static_cast<T>(axis.kernel);
    return static_cast<T>(
        std::max<int64_t>(taps_before(axis, start, end) - taps_before(axis, start, begin), 1));
  }

  /// Repeats one divisor along an axis. Only its ends have short windows, so a long signal takes one fill.
  void write_row(const ops::WindowAxis& axis, Share held, T* divisors) const {
    const T inner = *divisors;
    const auto whole = static_cast<T>(axis.kernel);
    std::fill_n(divisors, held.size(), inner * whole);
    const auto shorten = [&](size_t position) {
      const T factor = counted(axis, held.begin + position);
      divisors[position] = inner * factor;
      return factor != whole;
    };
    size_t first = 0;
    while (first < held.size() && shorten(first)) ++first;
    for (size_t end = held.size(); end > first && shorten(end - 1);) --end;
  }

  /// Those of the band in one plane, or in several small ones. Returns how many.
  size_t write_divisors(const SeparableOp::Results& results, T* divisors) const {
    const Shape& shape = this->output();
    const size_t end_axis = this->first_axis_ + this->geometry_.size();
    size_t size = ops::size_of(std::span(shape).subspan(end_axis));
    std::fill_n(divisors, size, T{1});
    for (size_t axis = end_axis; axis-- > results.band_axis;) {
      const Share held = axis == results.band_axis ? results.band : Share(0, shape[axis]);
      const ops::WindowAxis& window = this->geometry_[axis - this->first_axis_];
      if (size == 1) {
        write_row(window, held, divisors);
      } else {
        for (size_t position = held.size(); position-- > 0;) {
          const T factor = counted(window, held.begin + position);
          std::transform(divisors, divisors + size, divisors + position * size,
                         [=](T inner) { return inner * factor; });
        }
      }
      size *= held.size();
    }
    size_t period = size;
    for (; period < kLeastPeriod; period += size) std::copy_n(divisors, size, divisors + period);
    return period;
  }

  bool counts_padding_;
  bool is_uniform_ = true;
  T first_divisor_ = 1;
};

/// In double, where the powers of floats seldom overflow.
class WindowNorm final : public WindowReduction<double> {
 public:
  WindowNorm(const Operands& operands, ops::WindowGeometry geometry)
      : WindowReduction(operands, std::move(geometry)), p_(operands.node().op().as<ops::LpPool>()->p) {}

  void load(const KernelCall& call, size_t offset, size_t count, double* to) const override {
    SeparableOp::load(call, offset, count, to);
    filters::raise_magnitudes(to, count, p_);
  }

  void store(const KernelCall& call, const Results& results) const override {
    auto* sums = reinterpret_cast<double*>(results.data);
    int64_t p = p_;
    for (; p % 2 == 0; p /= 2) filters::take_square_roots(sums, results.count);
    for (size_t i = 0; p > 1 && i < results.count; ++i)
      sums[i] = std::pow(sums[i], 1 / static_cast<double>(p));
    SeparableOp::store(call, results);
  }

 private:
  int64_t p_;
};

/// The maximum of keys, each of which holds an element's rank and its index.
class IndexedWindowMaximum final : public WindowReduction<double> {
 public:
  IndexedWindowMaximum(const Operands& operands, ops::WindowGeometry geometry)
      : WindowReduction(operands, std::move(geometry)),
        is_column_major_(operands.node().op().as<ops::MaxPool>()->column_major_indices),
        area_(ops::split_at(input(), 1).inner) {}

  void load(const KernelCall& call, size_t offset, size_t count, double* to) const override {
    filters::make_keys(call.input<float>(0), offset, count, to);
  }

  void store(const KernelCall& call, const Results& results) const override {
    const auto* x = call.input<float>(0);
    const auto* keys = reinterpret_cast<const double*>(results.data);
    float* maxima = call.output<float>() + results.offset;
    const std::span indices(call.output<int64_t>(1) + results.offset, results.count);
    for (size_t i = 0; i < indices.size(); ++i) {
      const auto key = std::bit_cast<int64_t>(keys[i]);
      const auto index = static_cast<int64_t>(~key & filters::kKeyIndexMask);
      maxima[i] = key < 0 ? -INFINITY : x[index];
      indices[i] = key < 0 ? -1 : index;
    }
    if (!is_column_major_) return;
    for (int64_t& index : indices) {
      if (index >= 0) index += ops::to_column_major(index % area_, geometry_) - index % area_;
    }
  }

 private:
  bool is_column_major_;
  int64_t area_;
};

bool has_keys_for(const ir::Type& input) {
  return !input.is_static() || input.byte_size() / sizeof(float) <= filters::kKeyIndexMask;
}

template <class T>
std::unique_ptr<SeparableOp> separable_pooling(const Operands& operands, ops::WindowGeometry geometry) {
  const Node& node = operands.node();
  if (node.outputs().size() > 1) return std::make_unique<IndexedWindowMaximum>(operands, std::move(geometry));
  if (node.op().is<ops::LpPool>()) return std::make_unique<WindowNorm>(operands, std::move(geometry));
  if (node.op().is<ops::AveragePool>()) return std::make_unique<WindowMean<T>>(operands, std::move(geometry));
  return std::make_unique<WindowReduction<T>>(operands, std::move(geometry));
}

class SeparablePoolingKernel final : public target::Kernel {
 public:
  SeparablePoolingKernel(const Node& /*node*/, Workers workers) : threads_(workers.threads()) {
    info_.name = "vector:separable_pooling";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ir::Type& input = operands.input(0);
    if (input.is_empty() || (operands.node().outputs().size() > 1 && !has_keys_for(input)))
      return std::nullopt;
    const ops::Window& window = pooling_attributes(operands.node());
    const auto make =
        input.element() == ElementType::Float32 ? separable_pooling<float> : separable_pooling<double>;
    return separable_phase(make(operands, window.geometry(input.shape(), window.kernel_shape)), threads_);
  }

 private:
  int threads_;
};

bool has_separable_type(const Node& node) {
  const ir::Type& input = node.input(0)->type();
  if (input.element() == ElementType::Float32) return node.outputs().size() == 1 || has_keys_for(input);
  if (node.outputs().size() > 1 || node.op().is<ops::LpPool>()) return false;
  // Bytes of a lower rank have a kernel of their own.
  const bool is_byte = input.element() == ElementType::Int8 || input.element() == ElementType::UInt8;
  return input.element() == ElementType::Float64 || (is_byte && input.rank() > 4);
}

std::optional<LayoutOffer> offer_separable_pooling(const Node& node, Layout region,
                                                   const KernelContext& /*context*/) {
  const ir::Type& input = node.input(0)->type();
  if (!node.op().is<ops::MaxPool, ops::AveragePool, ops::LpPool>() || !has_separable_type(node) ||
      !fills_layout(input, region) || (node.outputs().size() > 1 && region != Layout::Plain))
    return std::nullopt;
  // The last axis of a plain tensor needs shuffles, which cost less than reorders around the node.
  return offer_through(
      node, region, region == Layout::Plain ? traffic_cost(input) + traffic_cost(node.output()->type()) : 0);
}

}  // namespace

const KernelDef kSeparablePooling{
    .offer = offer_separable_pooling, .make = construct<SeparablePoolingKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
