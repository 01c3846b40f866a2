#include "cpu/ops/common/tile_fusion.h"

#include <algorithm>

#include "base/format.h"
#include "cpu/ops/common/task_division.h"
#include "cpu/ops/common/window.h"
#include "platform/memory.h"

namespace graphopt::cpu {
namespace {

/// A task is one band of the consumer's rows times one of the producer's tiles of channels.
struct FusedBands {
  FusedBands(const Sliding& producer, const Sliding& consumer, std::span<const ChannelRange> channel_tiles,
             double block_scale, size_t threads)
      : widest(std::ranges::max(channel_tiles, {}, &ChannelRange::count).count) {
    const Images& middle = producer.output;
    const Slide& down = consumer.down;
    const size_t row_floats = producer.down.stride * producer.input.width * producer.input.stored_channels() +
                              middle.width * widest;
    const size_t fitting = 2 * cache_block_floats(block_scale) / row_floats;
    const size_t rows = consumer.output.height;
    if (fitting < middle.height)
      count = divide_up(rows, (fitting - std::min(fitting, down.reach(1))) / down.stride + 1);

    const size_t tasks_per_band = middle.count * channel_tiles.size();
    if (threads > kFewThreads) {
      count =
          Division{rows, count, tasks_per_band, (down.reach(1) - 1) / down.stride}.balanced_parts(threads);
    } else if (tasks_per_band < 4 * threads) {
      count = std::min(round_up(count, threads), rows);
    }
    height = std::min(down.reach(divide_up(rows, count)), middle.height);
  }

  size_t widest;     ///< The channels of a tile.
  size_t count = 1;  ///< In each image.
  size_t height;     ///< The most rows of the producer's result that a band reads.
};

/// A thread's scratch memory holds the producer's own, the consumer's own, and the tile between them.
class FusedTiles {
 public:
  FusedTiles(const Tileable& producer, const Sliding& first, const Tileable& consumer, const Sliding& second,
             const FusedBands& bands)
      : producer_(producer.bind(first, bands.height)),
        consumer_(consumer.bind(second, divide_up(second.output.height, bands.count))),
        channel_tiles_(producer.description().channel_tiles),
        input_(first.input),
        output_(second.output),
        bands_(bands),
        lanes_(processor().lanes),
        plane_floats_(round_up(bands.height * first.output.width * lanes_, kLineFloats)) {}

  size_t tasks() const { return output_.count * bands_.count * channel_tiles_.size(); }

  size_t scratch_floats() const {
    return producer_->scratch_floats() + consumer_->scratch_floats() + bands_.widest / lanes_ * plane_floats_;
  }

  void operator()(const KernelCall& call, const Task& task) const {
    const size_t band = task.index / channel_tiles_.size();
    const Tile tile{band / bands_.count, Share(output_.height, bands_.count, band % bands_.count),
                    channel_tiles_[task.index % channel_tiles_.size()]};
    float* consumers_scratch = task.scratch_as<float>() + producer_->scratch_floats();
    float* planes = consumers_scratch + consumer_->scratch_floats();
    if (const Tile middle = consumer_->reads(tile); middle.rows.size() > 0) {
      producer_->compute({call,
                          middle,
                          view_of(call.input<float>(0), input_, producer_->reads(middle), lanes_),
                          {planes, lanes_, plane_floats_},
                          task.scratch_as<float>(),
                          task.starts_run_of(channel_tiles_.size())});
    }
    consumer_->compute({call,
                        tile,
                        {planes, lanes_, plane_floats_},
                        view_of(call.output<float>(), output_, tile, lanes_),
                        consumers_scratch});
  }

 private:
  std::unique_ptr<TiledOp> producer_;
  std::unique_ptr<TiledOp> consumer_;
  std::span<const ChannelRange> channel_tiles_;
  Images input_;
  Images output_;
  FusedBands bands_;
  size_t lanes_;
  size_t plane_floats_;
};

class TileFusionKernel final : public target::Kernel {
 public:
  TileFusionKernel(std::unique_ptr<Tileable> producer, std::unique_ptr<Tileable> consumer,
                   const KernelContext& context)
      : producer_(std::move(producer)),
        consumer_(std::move(consumer)),
        block_scale_(context.block_scale),
        threads_(context.workers.threads()) {
    info_.name = text("vector:{}+{}", producer_->description().name, consumer_->description().name);
    for (Tileable* op : {producer_.get(), consumer_.get()}) {
      op->prepack(context.workers);
      std::ranges::copy(op->description().prepacked_inputs, std::back_inserter(info_.prepacked_inputs));
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const Tileable::Description& head = producer_->description();
    const auto first = producer_->sliding_over(resized(head.typical.input, operands.input(0)));
    const auto second = first ? consumer_->sliding_over(first->output) : std::nullopt;
    if (!second) return std::nullopt;
    FusedTiles tiles(*producer_, *first, *consumer_, *second,
                     FusedBands(*first, *second, head.channel_tiles, block_scale_, threads_));
    Work work = producer_->work(*first);
    work.fma_cycles += consumer_->work(*second).fma_cycles;
    return Phase{tiles.tasks(), microseconds(work, 1, 1), tiles.scratch_floats() * sizeof(float),
                 std::move(tiles)};
  }

 private:
  std::unique_ptr<Tileable> producer_;
  std::unique_ptr<Tileable> consumer_;
  double block_scale_;
  size_t threads_;
};

}  // namespace

KernelPtr fuse_tiles(std::unique_ptr<Tileable> producer, std::unique_ptr<Tileable> consumer,
                     const KernelContext& context) {
  return std::make_unique<TileFusionKernel>(std::move(producer), std::move(consumer), context);
}

bool tile_fusion_pays(const Tileable& producer, const Tileable& consumer, size_t threads) {
  const Sliding& first = producer.description().typical;
  const Sliding& second = consumer.description().typical;
  const FusedBands bands(first, second, producer.description().channel_tiles, 1, threads);
  size_t rows = 0;
  for (size_t band = 0; band < bands.count; ++band)
    rows += rows_read(second, {second.output.height, bands.count, band}).size();
  const Images& middle = first.output;
  const double repeated = std::max(product_of(rows) / product_of(middle.height) - 1, 0.0);
  const double fma_cycles = producer.work(first).fma_cycles / product_of(middle.count);
  return microseconds({.fma_cycles = repeated * fma_cycles}, 1, 1) <=
         microseconds({.llc_bytes = product_of(2, middle.image_floats(), sizeof(float))}, 1, 1);
}

}  // namespace graphopt::cpu
