#include "cpu/ops/conv/implicit_gemm_band.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/format.h"
#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/task_division.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

/// Copies whole rows of one block of channels, with zeros for those outside the image.
void copy_rows(const float* plane, int64_t first, size_t count, const Images& image, float* to) {
  const size_t above = std::min<size_t>(std::max<int64_t>(-first, 0), count);
  const size_t start = std::min<size_t>(std::max<int64_t>(first, 0), image.height);
  const size_t inside = std::min(count - above, image.height - start);
  to = std::fill_n(to, above * image.row_floats(), 0);
  to = std::copy_n(plane + start * image.row_floats(), inside * image.row_floats(), to);
  std::fill_n(to, (count - above - inside) * image.row_floats(), 0);
}

ColumnPattern pattern_of_patches(const Sliding& sliding, ChannelRange channels) {
  const Slide& down = sliding.down;
  const Slide& across = sliding.across;
  const auto block = static_cast<uint32_t>(sliding.input.block);
  std::vector<ColumnPattern::Place> places;
  places.reserve(channels.count * sliding.taps());
  PrepackedPanels::for_each_column(channels, sliding.taps(), [&](size_t channel, size_t tap) {
    places.push_back(
        {static_cast<uint32_t>(channel / block), static_cast<uint32_t>(tap / across.kernel * down.dilation),
         static_cast<uint32_t>(tap % across.kernel * across.dilation * block + channel % block)});
  });
  return ColumnPattern(std::move(places));
}

}  // namespace

std::optional<Convolution> as_implicit_gemm(const Node& node, Layout region) {
  auto problem = region == Layout::Plain ? convolution_of_gemm(node, region) : convolution_of(node, region);
  if (!problem || !suits_implicit_gemm(*problem)) return std::nullopt;
  if (region != Layout::Plain && problem->input.channels < gemm::kChunk && problem->taps() > 1)
    problem->input.block = 1;
  return problem;
}

bool suits_implicit_gemm(const Convolution& convolution) {
  return convolution.group_channels() * convolution.taps() <= kLongestSum;
}

bool is_signal(const Sliding& sliding) {
  const auto& [input, output, down, across] = sliding;
  return input.height == 1 && output.height == 1 && down.kernel == 1 && down.pad == 0;
}

bool is_padded(const Sliding& sliding) {
  const auto& [input, output, down, across] = sliding;
  return down.pad > 0 || across.pad > 0 || down.reach(output.height) > input.height ||
         across.reach(output.width) > input.width;
}

Sliding with_most_rows(Sliding sliding) {
  auto& [input, output, down, across] = sliding;
  if (is_signal(sliding)) {
    std::swap(input.height, input.width);
    std::swap(output.height, output.width);
    down = std::exchange(across, {});
  }
  if (sliding.taps() == 1 && down.stride == 1 && across.stride == 1 && !is_padded(sliding)) {
    // A pointwise convolution reads no neighbours, so each pixel can be a row.
    input.height = output.height = input.pixels();
    input.width = output.width = 1;
  }
  return sliding;
}

Images band_source(const Sliding& sliding, size_t height) {
  const auto& [input, output, down, across] = sliding;
  return is_padded(sliding)
             ? Images{1, input.channels, down.reach(height), across.reach(output.width), input.block}
             : input;
}

GemmPanels::GemmPanels(const Convolution& convolution, double block_scale, size_t threads)
    : list(cut_into_panels(convolution, threads)),
      taps(convolution.taps()),
      lanes(processor().lanes),
      slice_floats(cache_block_floats(block_scale)) {
  for (const Panel& panel : list) {
    const size_t width = panel.vectors * lanes;
    weight_floats += depth_of(panel) * width;
    widest = std::max(widest, width);
    has_slices |= depth_of(panel) * width > slice_floats;
  }
}

ImplicitGemm::ImplicitGemm(const Convolution& convolution, double block_scale, size_t threads)
    : Tileable({"lowering", convolution, {}, convolution.prepacked_inputs}),
      convolution_(convolution),
      panels_(convolution, block_scale, threads),
      epilogue_(convolution) {
  const bool reads_runs = convolution.taps() == 1 && convolution.input.block >= convolution.input.channels;
  const Panel* previous = nullptr;
  for (const Panel& panel : panels_.list) {
    if (previous == nullptr || panel.channels != previous->channels) {
      if (reads_runs) {
        fixed_columns_.push_back(Columns::in_a_row(panel.channels.first, panel.channels.count));
      } else {
        patterns_.push_back(pattern_of_patches(convolution, panel.channels));
      }
    }
    columns_of_panel_.push_back(std::max(fixed_columns_.size(), patterns_.size()) - 1);
    description_.channel_tiles.push_back({panel.first_filter, panel.vectors * panels_.lanes});
    previous = &panel;
  }
  if (!convolution.parts.empty()) part_starts_ = {0};
  for (const size_t width : convolution.parts) part_starts_.push_back(part_starts_.back() + width);
}

gemm::Result ImplicitGemm::result_at(const KernelCall& call, const Images& output, const Place& place) const {
  const size_t lanes = panels_.lanes;
  const size_t last_filter = place.filter + (place.vectors - 1) * lanes;
  Epilogue epilogue = epilogue_.bind(call, output);
  if (part_starts_.empty()) {
    return {epilogue.at(output.offset(place.image, place.filter, place.pixel)), output.block,
            output.offset(0, lanes), Lanes::of(output, last_filter, lanes)};
  }
  const Share part(part_starts_[place.part], part_starts_[place.part + 1]);
  const size_t last = std::min(lanes, part.end - last_filter);
  epilogue.data = call.output<float>(place.part) +
                  (place.image * output.pixels() + place.pixel) * part.size() + place.filter - part.begin;
  return {epilogue, part.size(), lanes, {last, last}};
}

void ImplicitGemm::prepack(Workers workers) {
  if (weights_ || narrow_) return;
  if (auto narrow = NarrowPanels::of(convolution_, panels_.list, workers))
    return void(narrow_ = std::move(narrow));
  weights_.emplace(convolution_, panels_.list, workers);
}

const float* ImplicitGemm::weights(size_t panel, Share rows, float* room) const {
  if (!narrow_) return static_cast<const float*>(address(panel, rows.begin));
  const narrow::Panel stored = (*narrow_)[panel];
  narrow::microkernels(stored.format).unpack(stored, rows.begin, rows.size(), room);
  return room;
}

const void* ImplicitGemm::address(size_t panel, size_t row) const {
  if (narrow_) return narrow_->address(panel, row);
  return weights_->of(panel) + row * panels_.list[panel].vectors * panels_.lanes;
}

std::string ImplicitGemm::kernel_name(std::string_view algorithm) const {
  return narrow_ ? text("vector:{}:{}", algorithm, narrow_->name()) : text("vector:{}", algorithm);
}

std::optional<Sliding> ImplicitGemm::sliding_over(const Images& input) const {
  return convolution_.window->over(input);
}

Work ImplicitGemm::work(const Sliding& sliding) const {
  const Images& output = sliding.output;
  return Work{.fma_cycles = product_of(panels_.weight_floats / panels_.lanes, output.count, output.pixels()),
              .dram_bytes = product_of(panels_.weight_floats, sizeof(float))} +=
         convolution_.common_work(sliding);
}

std::unique_ptr<TiledOp> ImplicitGemm::bind(const Sliding& sliding, size_t most_rows) const {
  return std::make_unique<ImplicitGemmBand>(*this, sliding, most_rows);
}

ImplicitGemmBand::ImplicitGemmBand(const ImplicitGemm& gemm, const Sliding& sliding, size_t height)
    : gemm_(gemm),
      sliding_(sliding),
      source_(band_source(sliding, height)),
      rows_(height * sliding.output.width),
      padded_floats_(is_padded(sliding) ? round_up(source_.image_floats(), kLineFloats) : 0),
      partial_sum_floats_(
          gemm.panels().has_slices ? round_up(rows_.size() * gemm.panels().widest, kLineFloats) : 0) {
  const size_t width = sliding.output.width;
  const auto pixel_step = static_cast<uint32_t>(sliding.across.stride * source_.block);
  const auto row_step = static_cast<uint32_t>(sliding.down.stride * source_.row_floats());
  if (width == 1) {
    for (uint32_t y = 0; y < rows_.size(); ++y) rows_[y] = y * row_step;
  } else {
    for (uint32_t y = 0; y < height; ++y) {
      for (uint32_t x = 0; x < width; ++x) rows_[y * width + x] = y * row_step + x * pixel_step;
    }
  }
  columns_.reserve(gemm.patterns_.size());
  for (const ColumnPattern& pattern : gemm.patterns_)
    columns_.push_back(pattern.with_steps(source_.pixels() * source_.block, source_.row_floats()));
}

Tile ImplicitGemmBand::reads(const Tile& tile) const {
  return {tile.image, rows_read(sliding_, tile.rows), {0, sliding_.input.channels}};
}

void ImplicitGemmBand::compute(const TileCall& args) const {
  const Tile& tile = args.tile;
  const std::vector<Panel>& panels = gemm_.panels().list;
  const size_t panel =
      std::ranges::lower_bound(panels, tile.channels.first, {}, &Panel::first_filter) - panels.begin();
  const float* image = args.input.data - rows_read(sliding_, tile.rows).begin * sliding_.input.row_floats();
  const size_t lanes = gemm_.panels().lanes;
  multiply(
      matrix(band(image, tile.rows, args.scratch, args.has_new_rows),
             {0, tile.rows.size() * sliding_.output.width}, panel),
      panel, gemm_.weights(panel, nullptr),
      {gemm_.epilogue().bind(args.call, sliding_.output, args.result.data), args.result.pixel_step,
       args.result.vector_step,
       Lanes::of(sliding_.output, panels[panel].first_filter + (panels[panel].vectors - 1) * lanes, lanes)},
      args.scratch);
}

const float* ImplicitGemmBand::band(const float* image, Share rows, float* scratch, bool is_new) const {
  const auto& [input, output, down, across] = sliding_;
  if (padded_floats_ == 0) return image + rows.begin * down.stride * input.row_floats();
  if (!is_new) return scratch;

  const size_t before = std::min(across.pad, source_.width) * input.block;
  const size_t inside = std::min(input.row_floats(), source_.row_floats() - before);
  for (size_t channel = 0; channel < input.channels; channel += input.block) {
    const float* plane = image + input.offset(0, channel);
    float* to = scratch + source_.offset(0, channel);
    if (before == 0 && source_.width == input.width) {
      copy_rows(plane, down.start(rows.begin), down.reach(rows.size()), input, to);
      continue;
    }
    for (size_t y = 0; y < down.reach(rows.size()); ++y, to += source_.row_floats()) {
      const size_t row = down.start(rows.begin) + y;  // Above the image it wraps around.
      const size_t copied = row < input.height ? inside : 0;
      std::fill_n(to, before, 0);
      if (copied > 0) std::memcpy(to + before, plane + row * input.row_floats(), copied * sizeof(float));
      std::fill(to + before + copied, to + source_.row_floats(), 0);
    }
  }
  return scratch;
}

gemm::MatrixA ImplicitGemmBand::matrix(const float* band, Share pixels, size_t panel) const {
  const Columns& columns =
      (columns_.empty() ? gemm_.fixed_columns_ : columns_)[gemm_.columns_of_panel_[panel]];
  return {band, std::span(rows_).subspan(pixels.begin, pixels.size()), columns.offsets, columns.is_chunked};
}

// A long panel is multiplied in slices of K, and the partial sums are carried from one to the next.
void ImplicitGemmBand::multiply(const gemm::MatrixA& a, size_t panel, const float* weights,
                                const gemm::Result& result, float* scratch) const {
  const GemmPanels& panels = gemm_.panels();
  const Panel& own = panels.list[panel];
  const size_t lanes = panels.lanes;
  const size_t width = own.vectors * lanes;
  const size_t slices =
      std::min(divide_up(panels.depth_of(own) * width, panels.slice_floats), a.columns.size());
  float* partial_sums = scratch + padded_floats_;
  for (size_t i = 0; i < slices; ++i) {
    const Share slice(a.columns.size(), slices, i);
    gemm::multiply({
        .a = {a.data, a.rows, a.columns.subspan(slice.begin, slice.size()), a.is_chunked},
        .b = {weights + slice.begin * (a.is_chunked ? gemm::kChunk : 1) * width, own.vectors},
        .start = i == 0 ? gemm::Start{gemm_.epilogue().biases() + own.first_filter}
                        : gemm::Start{partial_sums, width},
        .result = i + 1 == slices ? result : gemm::Result{{partial_sums}, width, lanes, {lanes, lanes}},
    });
  }
}

}  // namespace graphopt::cpu
