#include "cpu/ops/common/channelwise.h"

#include <algorithm>

#include "cpu/ops/common/task_division.h"
#include "platform/memory.h"

namespace graphopt::cpu {

void ChannelwiseOp::compute(const TileCall& args) const {
  // To the microkernel the tile is a whole image, with what padding lies above it.
  const Tile& tile = args.tile;
  Sliding own = sliding_;
  own.input.height = rows_read(sliding_, tile.rows).size();
  own.input.block = args.input.pixel_step;
  own.output.height = tile.rows.size();
  own.output.block = args.result.pixel_step;
  own.down.pad = static_cast<size_t>(std::max<int64_t>(-sliding_.down.start(tile.rows.begin), 0));

  const channelwise::Task first = first_task(args);
  channelwise::Task task = first;
  for (size_t vector = 0; vector * lanes_ < tile.channels.count; ++vector) {
    task.input = args.input.data + vector * args.input.vector_step;
    task.epilogue = first.epilogue.at(vector * args.result.vector_step);
    task.lanes = Lanes::of(sliding_.output, tile.channels.first + vector * lanes_, lanes_);
    if (first.reduce == channelwise::Reduce::Weighted) {
      task.weights = first.weights + vector * lanes_ * sliding_.taps();
      task.bias = first.bias + vector * lanes_;
    }
    channelwise::run(own, task);
  }
}

std::vector<ChannelRange> channelwise_tiles(size_t channels) {
  const size_t padded = round_up(channels, processor().lanes);
  std::vector<ChannelRange> tiles;
  for (size_t first = 0; first < padded; first += kLineFloats)
    tiles.push_back({first, std::min(kLineFloats, padded - first)});
  return tiles;
}

Work channelwise_work(const Sliding& sliding) {
  constexpr double kFmaCyclesPerResult = 6;
  constexpr double kFmaCyclesPerTap = 1.3;
  const Images& output = sliding.output;
  const double results = product_of(output.count, divide_up(output.channels, processor().lanes),
                                    output.height, round_up(output.width, channelwise::kTileWidth));
  return {results * (kFmaCyclesPerResult + kFmaCyclesPerTap * product_of(sliding.taps()))};
}

ChannelwiseTasks::ChannelwiseTasks(const Sliding& sizes, size_t threads)
    : sliding(sizes), lanes(processor().lanes), vectors(divide_up(sizes.input.channels, lanes)) {
  constexpr size_t kTaskFloats = 16384;
  constexpr size_t kFewestRows = 8;
  constexpr double kMostTapsOfAVector = 1 << 22;  // About a millisecond.
  const Images& input = sliding.input;
  const Images& output = sliding.output;
  // Large images are split among threads by rows, as in the neighbouring convolutions. In channels-last, a
  // band must stay in cache from one vector of channels to the next.
  const size_t for_threads = std::min(threads, divide_up(output.height, kFewestRows));
  const size_t for_cache =
      input.block > lanes ? 8 * input.image_floats() * sizeof(float) / processor().l2_bytes : 0;
  const auto for_time = static_cast<size_t>(product_of(output.pixels(), sliding.taps()) / kMostTapsOfAVector);
  bands = std::min(std::max({for_threads, for_cache, for_time}), output.height);
  parts = std::clamp<size_t>(input.image_floats() / bands / kTaskFloats, 1, vectors);
  if (threads <= kFewThreads) return;
  parts = Division{vectors, parts, output.count * bands}.balanced_parts(threads);
  bands = Division{output.height, bands, output.count * parts, 1}.balanced_parts(threads);
}

Phase ChannelwiseTasks::phase_of(const Tileable& op) const {
  return {
      .tasks = count(),
      .microseconds = microseconds(op.work(sliding), 1, 1),
      .run = [*this, tiled = op.bind(sliding, divide_up(sliding.output.height, bands))](
                 const KernelCall& call, const Task& task) {
        const Share share(vectors, parts, task.index % parts);
        const Tile tile{task.index / parts / bands,
                        Share(sliding.output.height, bands, task.index / parts % bands),
                        {share.begin * lanes, share.size() * lanes}};
        tiled->compute({call, tile, view_of(call.input<float>(0), sliding.input, tiled->reads(tile), lanes),
                        view_of(call.output<float>(), sliding.output, tile, lanes)});
      }};
}

}  // namespace graphopt::cpu
