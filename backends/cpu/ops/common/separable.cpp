#include "cpu/ops/common/separable.h"

#include <algorithm>
#include <cstring>

#include "base/rounding.h"
#include "cpu/microkernels/common/transpose.h"
#include "cpu/select/cost_model.h"
#include "ops/common/axes.h"

namespace graphopt::cpu {
namespace {

/// For an op that changes no axis.
class IdentityFilter final : public AxisFilter {
 public:
  explicit IdentityFilter(size_t element_bytes) : width_(element_bytes) {}

  Share reads(Share positions) const override { return positions; }
  size_t most_reads(size_t positions) const override { return positions; }
  double taps() const override { return 1; }
  bool fills_vectors(size_t /*inner*/) const override { return true; }

  void apply(const filters::Lines& lines, std::byte* /*scratch*/) const override {
    for (size_t row = 0; row < lines.rows; ++row) {
      std::memcpy(lines.y + row * lines.y_step * width_, lines.x + row * lines.x_step * width_,
                  lines.positions * lines.inner * width_);
    }
  }

 private:
  size_t width_;
};

class SeparableDriver {
 public:
  explicit SeparableDriver(std::unique_ptr<SeparableOp> op)
      : op_(std::move(op)), width_(op_->is_wide() ? sizeof(double) : sizeof(float)) {
    plan_passes();
    plan_tiles();
    plan_scratch();
  }

  size_t tiles() const { return divide_up(planes_, tile_planes_) * bands(); }
  double microseconds() const { return microseconds_; }
  size_t scratch_bytes() const { return 2 * (buffer_bytes_ + transposed_bytes_) + own_bytes_; }
  void begin(const KernelCall& call) { op_->begin(call); }

  void compute(const KernelCall& call, size_t tile, std::byte* scratch) const {
    const size_t plane = tile / bands() * tile_planes_;
    const size_t planes = std::min(tile_planes_, planes_ - plane);
    const size_t first = tile % bands() * tile_band_;
    const Share band(first, std::min(first + tile_band_, band_.output));
    const Share reads =
        tile_band_ == band_.output && planes > 1 ? Share(0, band_.input) : band_.filter->reads(band);
    const Runs source{(plane * band_.input + reads.begin) * input_slice_, planes, reads.size() * input_slice_,
                      band_.input * input_slice_};
    const Runs target{(plane * band_.output + band.begin) * output_slice_, planes,
                      band.size() * output_slice_, band_.output * output_slice_};
    std::byte* spare = scratch;
    std::byte* other = scratch + buffer_bytes_;
    std::byte* const rest = other + buffer_bytes_;

    const std::byte* x = other;
    if (op_->converts()) {
      source.each([&](size_t offset, size_t count, size_t packed) {
        op_->load(call, offset, count, reinterpret_cast<double*>(other) + packed);
      });
    } else {
      x = call.inputs[0] + source.offset * width_;
    }
    size_t held = reads.size();
    for (const Pass& pass : passes_) {
      const bool reads_input = !op_->converts() && &pass == &passes_.front();
      const bool writes_output = !op_->converts() && &pass == &passes_.back();
      std::byte* y = writes_output ? call.outputs[0] + target.offset * width_ : spare;
      if (pass.axis == band_.axis) {
        apply(pass,
              {x, reads_input ? source.step : held * pass.inner, reads.begin, y,
               writes_output ? target.step : band.size() * pass.inner, band.begin, band.size(), planes,
               pass.inner},
              rest);
        held = band.size();
      } else {
        apply(pass,
              {x, pass.input * pass.inner, 0, y, pass.output * pass.inner, 0, pass.output,
               planes * held * pass.rows, pass.inner},
              rest);
      }
      x = y;
      std::swap(spare, other);
    }
    target.each([&](size_t offset, size_t count, size_t packed) {
      op_->store(call, {op_->converts() ? other + packed * width_ : call.outputs[0] + offset * width_, offset,
                        count, band_.axis, band, rest});
    });
  }

 private:
  // Runs shorter than this are transposed, in blocks of so many rows and output positions.
  static constexpr size_t kShortestRun = 4;
  static constexpr size_t kBlockRows = 16;
  static constexpr size_t kBlockPositions = 64;

  struct Pass {
    std::shared_ptr<const AxisFilter> filter;
    size_t axis;
    size_t input;
    size_t output;
    size_t rows;  ///< For each position of the band.
    size_t inner;
    bool is_transposed;
  };

  /// A tile in the input or the output, with a run in each plane. Only with a single pass are there gaps.
  struct Runs {
    size_t offset;
    size_t count;
    size_t length;
    size_t step;

    /// Calls visit(offset, length, offset without the gaps).
    void each(absl::FunctionRef<void(size_t, size_t, size_t)> visit) const {
      if (length == step) return visit(offset, count * length, 0);
      for (size_t i = 0; i < count; ++i) visit(offset + i * step, length, i * length);
    }
  };

  static size_t size_between(const Shape& shape, size_t begin, size_t end) {
    return begin < end ? ops::size_of(std::span(shape).subspan(begin, end - begin)) : 1;
  }
  static size_t size_after(const Shape& shape, size_t axis) {
    return size_between(shape, axis + 1, shape.size());
  }

  size_t bands() const { return divide_up(band_.output, tile_band_); }

  /// The outer axes have the longest runs, so they go first and leave less for the others. Not so if they
  /// leave more for a pass that must transpose it.
  void order(std::vector<SeparableOp::FilteredAxis>& axes) const {
    std::ranges::sort(axes, {}, &SeparableOp::FilteredAxis::index);
    const auto growth = [&](const SeparableOp::FilteredAxis& axis) {
      return op_->output()[axis.index] - op_->input()[axis.index];
    };
    if (growth(axes.front()) > 0 && size_after(op_->input(), axes.back().index) < kShortestRun) {
      std::ranges::reverse(axes);
    } else if (growth(axes.front()) == 0 && axes.size() > 2 && growth(axes[1]) < 0) {
      std::ranges::rotate(axes, axes.begin() + 1);
    }
  }

  void plan_passes() {
    std::vector<SeparableOp::FilteredAxis> axes = op_->axes();
    if (axes.empty()) axes.push_back({op_->input().size() - 1, std::make_shared<IdentityFilter>(width_)});
    if (!op_->is_wide()) order(axes);
    const size_t outermost = std::ranges::min(axes, {}, &SeparableOp::FilteredAxis::index).index;
    Shape shape = op_->input();
    planes_ = size_between(shape, 0, outermost);
    input_slice_ = size_after(shape, outermost);
    output_slice_ = size_after(op_->output(), outermost);
    for (const auto& [axis, filter] : axes) {
      const size_t inner = size_after(shape, axis);
      const Pass& pass = passes_.emplace_back(Pass{filter, axis, static_cast<size_t>(shape[axis]),
                                                   static_cast<size_t>(op_->output()[axis]),
                                                   size_between(shape, outermost + 1, axis), inner,
                                                   inner < kShortestRun && !filter->fills_vectors(inner)});
      if (axis == outermost) band_ = pass;
      microseconds_ += pass_microseconds(pass, size_between(shape, 0, axis));
      shape[axis] = op_->output()[axis];
    }
  }

  double pass_microseconds(const Pass& pass, size_t rows) const {
    constexpr double kTapsPerMicrosecond = 2500;
    constexpr double kComputedTapsPerMicrosecond = 150;
    const size_t lanes = processor().lanes * sizeof(float) / width_;
    const size_t filled = pass.filter->fills_vectors(pass.inner)
                              ? lanes
                              : std::min(lanes, pass.inner * (pass.is_transposed ? rows : 1));
    const double taps = product_of(pass.output, pass.filter->taps());
    const size_t bytes = rows * (pass.input + pass.output) * pass.inner * width_;
    return taps * product_of(rows, pass.inner) / product_of(filled) / kTapsPerMicrosecond +
           streaming_microseconds(pass.is_transposed ? 3 * bytes : bytes) +
           (pass.filter->scratch_bytes() > 0
                ? taps * product_of(divide_up(rows, kBlockRows)) / kComputedTapsPerMicrosecond
                : 0);
  }

  void plan_tiles() {
    constexpr size_t kTileBytes = size_t{128} << 10;
    constexpr size_t kGroupBytes = size_t{24} << 10;  // Small planes stay in the L1 cache.
    const size_t plane_bytes = std::max(band_.input * input_slice_, band_.output * output_slice_) * width_;
    // Rows share a transposition, or the computing of their taps.
    const bool wants_rows = std::ranges::any_of(
        passes_, [](const Pass& pass) { return pass.is_transposed || pass.filter->scratch_bytes() > 0; });
    tile_planes_ = std::min(
        std::max(kGroupBytes / plane_bytes, wants_rows && passes_.size() == 1 ? kBlockRows : 1), planes_);
    tile_band_ = std::max<size_t>(kTileBytes / tile_planes_ / divide_up(plane_bytes, band_.output), 1);
    if (wants_rows) tile_band_ = round_up(tile_band_, kBlockRows);
    // What comes before the band's own pass is done again for the positions that two bands read.
    if (op_->converts() || passes_.front().axis != band_.axis) {
      const auto taps = static_cast<size_t>(band_.filter->taps());
      tile_band_ = std::max(tile_band_, 4 * (taps + 2) * band_.output / band_.input);
    }
    if (tile_band_ > band_.output || plane_bytes * tile_planes_ <= kTileBytes) tile_band_ = band_.output;
  }

  void plan_scratch() {
    size_t held = tile_band_ == band_.output ? band_.input : band_.filter->most_reads(tile_band_);
    size_t largest = op_->converts() ? held * input_slice_ : 0;
    own_bytes_ = op_->scratch_bytes(tile_band_ * output_slice_);
    for (const Pass& pass : passes_) {
      const bool is_band = pass.axis == band_.axis;
      if (is_band) held = tile_band_;
      if (op_->converts() || &pass != &passes_.back())
        largest = std::max(largest, held * pass.inner * (is_band ? 1 : pass.rows * pass.output));
      if (pass.is_transposed) {
        const size_t positions = std::max(pass.filter->most_reads(kBlockPositions), kBlockPositions);
        transposed_bytes_ = std::max(transposed_bytes_, positions * pass.inner * kBlockRows * width_);
      }
      own_bytes_ = std::max(own_bytes_, pass.filter->scratch_bytes());
    }
    buffer_bytes_ = round_up(tile_planes_ * largest * width_, kAlignment);
  }

  /// Transposing a block makes its rows part of each position's run.
  void apply(const Pass& pass, const filters::Lines& lines, std::byte* scratch) const {
    std::byte* const x = scratch;
    std::byte* const y = x + transposed_bytes_;
    std::byte* const own = y + transposed_bytes_;
    if (!pass.is_transposed || lines.rows < kShortestRun) return pass.filter->apply(lines, own);
    const auto move = [&](const std::byte* from, size_t from_step, std::byte* to, size_t to_step, size_t rows,
                          size_t columns) {
      const auto size = [](size_t value) { return static_cast<int64_t>(value); };
      transpose({from, size(from_step), to, size(to_step), size(rows), size(columns)}, width_);
    };
    const size_t blocks = divide_up(lines.positions, kBlockPositions);
    for (size_t next = 0; next < lines.rows; next += kBlockRows) {
      // The last block overlaps the one before, rather than be too narrow.
      const size_t top = std::min(next, lines.rows - kShortestRun);
      const size_t rows = std::min(kBlockRows, lines.rows - top);
      for (size_t block = 0; block < blocks; ++block) {
        const Share part(lines.positions, blocks, block);
        const Share reads = pass.filter->reads({lines.first + part.begin, lines.first + part.end});
        move(lines.x + (top * lines.x_step + (reads.begin - lines.origin) * lines.inner) * width_,
             lines.x_step, x, rows, reads.size() * lines.inner, rows);
        pass.filter->apply(
            {x, 0, reads.begin, y, 0, lines.first + part.begin, part.size(), 1, lines.inner * rows}, own);
        move(y, rows, lines.y + (top * lines.y_step + part.begin * lines.inner) * width_, lines.y_step, rows,
             part.size() * lines.inner);
      }
    }
  }

  std::unique_ptr<SeparableOp> op_;
  size_t width_;  // Of an element between the filters, in bytes.
  std::vector<Pass> passes_;
  Pass band_{};
  size_t planes_ = 0;
  size_t input_slice_ = 0;  // The elements at one position of the band.
  size_t output_slice_ = 0;
  size_t tile_planes_ = 0;
  size_t tile_band_ = 0;
  size_t buffer_bytes_ = 0;
  size_t transposed_bytes_ = 0;
  size_t own_bytes_ = 0;
  double microseconds_ = 0;
};

}  // namespace

SeparableOp::SeparableOp(const Operands& operands, bool is_wide)
    : element_(operands.input(0).element()),
      is_wide_(is_wide),
      input_(operands.input(0).physical_shape()),
      output_(operands.output().physical_shape()) {}

void SeparableOp::load(const KernelCall& call, size_t offset, size_t count, double* to) const {
  filters::widen(element_, call.inputs[0] + offset * bit_width(element_) / 8, count, to);
}

void SeparableOp::store(const KernelCall& call, const Results& results) const {
  if (!converts()) return;
  filters::narrow(element_, reinterpret_cast<const double*>(results.data), results.count,
                  call.outputs[0] + results.offset * bit_width(element_) / 8);
}

Phase separable_phase(std::unique_ptr<SeparableOp> op, int threads) {
  const auto driver = std::make_shared<SeparableDriver>(std::move(op));
  const size_t tasks = target::tasks_for(driver->tiles(), driver->microseconds(), threads);
  return {.tasks = tasks,
          .microseconds = driver->microseconds(),
          .thread_scratch_bytes = driver->scratch_bytes(),
          .run =
              [driver, tasks](const KernelCall& call, const Task& task) {
                const Share tiles(driver->tiles(), tasks, task.index);
                for (size_t tile = tiles.begin; tile < tiles.end; ++tile)
                  driver->compute(call, tile, task.scratch);
              },
          .begin =
              [driver](const KernelCall& call) {
                driver->begin(call);
                return true;
              }};
}

}  // namespace graphopt::cpu
