#include <algorithm>
#include <cstring>

#include "cpu/algorithm.h"
#include "cpu/convolution/packed_panels.h"
#include "cpu/tasks.h"
#include "cpu/vector/gemm.h"

// A convolution as a matrix product: each result pixel is a row, and its patch gives the columns. The patches
// are never written out. The product reads them in place, or from a padded copy of one band of rows.

namespace graphopt::cpu {
namespace {

bool needs_padding(const Sliding& sliding) {
  const auto& [input, output, down, across] = sliding;
  return down.pad > 0 || across.pad > 0 || down.reach(output.height) > input.height ||
         across.reach(output.width) > input.width;
}

/// How the work is cut up. A task is one band of one image times one panel.
struct Bands {
  Bands(const Convolution& convolution, Schedule schedule)
      : sliding(convolution), panels(cut_into_panels(convolution)), is_staged(needs_padding(convolution)) {
    auto& [input, output, down, across] = sliding;
    if (sliding.taps() == 1 && down.stride == 1 && across.stride == 1 && !is_staged) {
      // Pixels have no neighbours to mind, so a band may end anywhere.
      input.height = output.height = input.pixels();
      input.width = output.width = 1;
    }
    const double cache_floats = schedule.block_scale * times(machine().cache_bytes) / sizeof(float);
    slice_floats = std::max<size_t>(static_cast<size_t>(cache_floats / 3), 1);
    for (const Panel& panel : panels) weight_floats += floats_of(panel);

    // Each band reads all weights. So where those are the larger side, threads share out the panels instead.
    constexpr double kFewestPixels = 48;
    const double fitting = cache_floats / 3 / times(down.stride, input.width, input.stored_channels());
    const double rows = std::max({fitting, schedule.block_scale * kFewestPixels / times(output.width), 1.0});
    count = divide_up(output.height, static_cast<size_t>(rows));
    const size_t threads = schedule.workers.threads();
    if (output.count == 1 && (weight_floats < input.image_floats() || panels.size() < 2 * threads))
      count = std::min(round_up(count, threads), output.height);
  }

  size_t depth_of(const Panel& panel) const { return panel.channels.count * sliding.taps(); }
  size_t floats_of(const Panel& panel) const { return depth_of(panel) * panel.vectors * machine().lanes; }
  size_t height() const { return divide_up(sliding.output.height, count); }
  size_t tasks() const { return sliding.output.count * count * panels.size(); }

  /// What the product reads.
  Images source() const {
    const Images& input = sliding.input;
    return is_staged ? Images{1, input.channels, sliding.down.reach(height()), sliding.across.reach(sliding.output.width), input.block}
                     : input;
  }

  Work work() const {
    const size_t all = sliding.output.count * count;
    Work work{.cold_bytes = times(weight_floats, sizeof(float))};
    for (const Panel& panel : panels)
      work.slots += times(all) * product_slots(height() * sliding.output.width, panel.vectors, depth_of(panel));
    if (is_staged) work.slots += 4 * times(all, source().image_floats()) / times(machine().lanes);
    if (weight_floats > slice_floats) work.shared_bytes = times(all - 1) * work.cold_bytes;
    return work;
  }

  Sliding sliding;
  std::vector<Panel> panels;
  bool is_staged;
  size_t weight_floats = 0;
  size_t slice_floats;  ///< The most of a panel that stays in cache while the band passes it.
  size_t count;         ///< In each image.
};

class LoweredKernel final : public ConvolutionKernel {
 public:
  LoweredKernel(const Convolution& convolution, Schedule schedule)
      : ConvolutionKernel(convolution, "vector:lowering"),
        bands_(convolution, schedule),
        source_(bands_.source()),
        weights_(convolution, bands_.panels, schedule.workers),
        lanes_(machine().lanes),
        workers_(schedule.workers) {
    const auto& [input, output, down, across] = bands_.sliding;
    for (size_t y = 0; y < bands_.height(); ++y) {
      for (size_t x = 0; x < output.width; ++x)
        rows_.push_back(source_.offset(0, 0, y * down.stride * source_.width + x * across.stride));
    }
    size_t carried_floats = 0;
    for (size_t i = 0; i < bands_.panels.size(); ++i) {
      const Panel& panel = bands_.panels[i];
      if (i == 0 || panel.channels != bands_.panels[i - 1].channels) columns_.push_back(columns_for(panel.channels));
      columns_of_panel_.push_back(columns_.size() - 1);
      if (bands_.floats_of(panel) > bands_.slice_floats)
        carried_floats = std::max(carried_floats, rows_.size() * panel.vectors * lanes_);
    }
    staged_floats_ = bands_.is_staged ? round_up(source_.image_floats(), kAlignment) : 0;
    thread_floats_ = staged_floats_ + round_up(carried_floats, kAlignment);
    info_.scratch_bytes = Tasks::threads_for(bands_.tasks(), workers_) * thread_floats_ * sizeof(float);
  }

  void run(const KernelCall& call) const override {
    const Sliding& sliding = bands_.sliding;
    const Sink sink = sink_of(call);
    Tasks tasks(bands_.tasks(), workers_);
    tasks.start([&](size_t thread) {
      float* scratch = reinterpret_cast<float*>(call.scratch) + thread * thread_floats_;
      size_t staged = SIZE_MAX;
      tasks.drain(thread, [&](size_t task) {
        const size_t band = task / bands_.panels.size();
        const size_t image = band / bands_.count;
        const Share rows(sliding.output.height, bands_.count, band % bands_.count);
        const float* input = call.input<float>(0) + image * sliding.input.image_floats();
        if (bands_.is_staged && std::exchange(staged, band) != band) stage(input, rows, scratch);
        multiply(bands_.is_staged ? scratch : input + rows.begin * sliding.down.stride * sliding.input.row_floats(),
                 rows.size() * sliding.output.width, task % bands_.panels.size(),
                 sink.at(sliding.output.offset(image, 0, rows.begin * sliding.output.width)), scratch + staged_floats_);
      });
    });
  }

 private:
  Columns columns_for(ChannelRange channels) const {
    const Slide& down = bands_.sliding.down;
    const Slide& across = bands_.sliding.across;
    std::vector<uint32_t> offsets;
    PackedPanels::for_each_column(channels, bands_.sliding.taps(), [&](size_t channel, size_t tap) {
      const size_t pixel = tap / across.kernel * down.dilation * source_.width + tap % across.kernel * across.dilation;
      offsets.push_back(source_.offset(0, channel, pixel));
    });
    return Columns(std::move(offsets));
  }

  void stage(const float* image, Share rows, float* band) const {
    const auto& [input, output, down, across] = bands_.sliding;
    const size_t before = std::min(across.pad, source_.width) * input.block;
    const size_t inside = std::min(input.row_floats(), source_.row_floats() - before);
    for (size_t channel = 0; channel < input.channels; channel += input.block) {
      const float* plane = image + input.offset(0, channel);
      float* to = band + source_.offset(0, channel);
      for (size_t y = 0; y < down.reach(rows.size()); ++y, to += source_.row_floats()) {
        const size_t row = down.start(rows.begin) + y;  // Above the image it wraps around.
        const size_t copied = row < input.height ? inside : 0;
        std::fill_n(to, before, 0);
        if (copied > 0) std::memcpy(to + before, plane + row * input.row_floats(), copied * sizeof(float));
        std::fill(to + before + copied, to + source_.row_floats(), 0);
      }
    }
  }

  /// A long panel is taken in slices, and the sums are carried from one to the next.
  void multiply(const float* band, size_t pixels, size_t number, const Sink& sink, float* carried) const {
    const Images& output = bands_.sliding.output;
    const Panel& panel = bands_.panels[number];
    const Columns& columns = columns_[columns_of_panel_[number]];
    const size_t width = panel.vectors * lanes_;
    const size_t slices = std::min(divide_up(bands_.depth_of(panel) * width, bands_.slice_floats), columns.offsets.size());
    const gemm::Result finished{sink.at(output.offset(0, panel.first_filter)), output.block, output.offset(0, lanes_),
                                Lanes::of(output, panel.first_filter + width - lanes_, lanes_)};
    for (size_t i = 0; i < slices; ++i) {
      const Share slice(columns.offsets.size(), slices, i);
      gemm::multiply({
          .left = {band, std::span(rows_).first(pixels), std::span(columns.offsets).subspan(slice.begin, slice.size()), columns.is_chunked},
          .right = {weights_.of(number) + slice.begin * columns.per_offset() * width, panel.vectors},
          .start = i == 0 ? gemm::Start{biases() + panel.first_filter} : gemm::Start{carried, width},
          .result = i + 1 == slices ? finished : gemm::Result{{carried}, width, lanes_, {lanes_, lanes_}},
      });
    }
  }

  Bands bands_;
  Images source_;
  PackedPanels weights_;
  size_t lanes_;
  Workers workers_;
  std::vector<uint32_t> rows_;
  std::vector<Columns> columns_;
  std::vector<size_t> columns_of_panel_;
  size_t staged_floats_;
  size_t thread_floats_;
};

std::optional<Convolution> problem_of(const Node& node, Layout region) {
  constexpr size_t kLongestSum = size_t{1} << 17;  // Summed in one run, more terms could pass the error bound.
  auto problem = region == Layout::Plain ? product_of(node, region) : convolution_of(node, region);
  if (!problem || problem->group_channels() * problem->taps() > kLongestSum) return std::nullopt;
  // A network's stem reads the image as it is.
  if (region != Layout::Plain && problem->input.channels < gemm::kChunk && problem->taps() > 1) problem->input.block = 1;
  return problem;
}

std::optional<LayoutOffer> offer(const Node& node, Layout region, Workers workers) {
  const auto problem = problem_of(node, region);
  if (!problem) return std::nullopt;
  const Bands bands(*problem, {workers});
  LayoutOffer offer =
      problem->offer(node, region, microseconds(bands.work() += problem->common_work(), bands.tasks(), workers.threads()));
  if (problem->input.block == 1) offer.inputs[0] = Layout::Plain;
  return offer;
}

KernelPtr lower(const Node& node, Schedule schedule) {
  return std::make_unique<LoweredKernel>(*problem_of(node, node.output()->type().layout()), schedule);
}

}  // namespace

const Algorithm kLowering{"lowering", offer, lower};

}  // namespace graphopt::cpu
