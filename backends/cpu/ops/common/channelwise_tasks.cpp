#include "cpu/ops/common/channelwise_tasks.h"
#include "tensor/sizes.h"

#include <algorithm>

namespace graphopt::cpu {

ChannelwiseTasks::ChannelwiseTasks(const Sliding& sliding, Workers workers)
    : sliding_(sliding),
      workers_(workers),
      lanes_(processor().lanes),
      vectors_(divide_up(sliding.input.channels, lanes_)) {
  constexpr size_t kTaskFloats = 16384;
  constexpr size_t kFewestRows = 8;
  const Images& input = sliding.input;
  // Large images are split among threads by rows, as in the neighbouring convolutions. In channels-last, a
  // band must stay in cache from one vector of channels to the next.
  bands_ = std::min<size_t>(workers.threads(), divide_up(sliding.output.height, kFewestRows));
  if (input.block > lanes_)
    bands_ = std::clamp(8 * input.image_floats() * sizeof(float) / processor().l2_bytes, bands_,
                        sliding.output.height);
  parts_ = std::clamp<size_t>(input.image_floats() / bands_ / kTaskFloats, 1, vectors_);
}

Work ChannelwiseTasks::work() const {
  constexpr double kFmaCyclesPerResult = 6;
  constexpr double kFmaCyclesPerTap = 1.3;
  const Images& output = sliding_.output;
  const double results =
      product_of(output.count, vectors_, output.height, round_up(output.width, channelwise::kTileWidth));
  return {results * (kFmaCyclesPerResult + kFmaCyclesPerTap * product_of(sliding_.taps()))};
}

void ChannelwiseTasks::run(const channelwise::Task& whole) const {
  Tasks(tasks(), workers_).run([&](size_t number, size_t /*thread*/) {
    const size_t image = number / parts_ / bands_;
    const Share rows(sliding_.output.height, bands_, number / parts_ % bands_);
    const Share vectors(vectors_, parts_, number % parts_);
    channelwise::Task task = whole;
    task.first_row = rows.begin;
    task.end_row = rows.end;
    for (size_t channel = vectors.begin * lanes_; channel < vectors.end * lanes_; channel += lanes_) {
      task.input = whole.input + sliding_.input.offset(image, channel);
      task.epilogue = whole.epilogue.at(sliding_.output.offset(image, channel));
      task.lanes = Lanes::of(sliding_.output, channel, lanes_);
      if (whole.reduce == channelwise::Reduce::Weighted) {
        task.weights = whole.weights + channel * sliding_.taps();
        task.bias = whole.bias + channel;
      }
      channelwise::run(sliding_, task);
    }
  });
}

}  // namespace graphopt::cpu
