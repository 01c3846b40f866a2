#include "cpu/ops/common/planes.h"
#include "base/sizes.h"

#include <algorithm>

namespace graphopt::cpu {

Planes::Planes(const Sliding& sliding, Workers workers)
    : sliding_(sliding),
      workers_(workers),
      lanes_(machine().lanes),
      vectors_(divide_up(sliding.input.channels, lanes_)) {
  constexpr size_t kTaskFloats = 16384;
  constexpr size_t kFewestRows = 8;
  const Images& input = sliding.input;
  // Large images go to the threads by rows, as they do in the convolutions before and after. Where a pixel's
  // channels lie together, a band must stay in cache from one vector to the next.
  bands_ = std::min<size_t>(workers.threads(), divide_up(sliding.output.height, kFewestRows));
  if (input.block > lanes_)
    bands_ = std::clamp(8 * input.image_floats() * sizeof(float) / machine().cache_bytes, bands_,
                        sliding.output.height);
  parts_ = std::clamp<size_t>(input.image_floats() / bands_ / kTaskFloats, 1, vectors_);
}

Work Planes::work() const {
  constexpr double kSlotsPerResult = 6;
  constexpr double kSlotsPerTap = 1.3;
  const Images& output = sliding_.output;
  const double results =
      times(output.count, vectors_, output.height, round_up(output.width, channelwise::kTileWidth));
  return {results * (kSlotsPerResult + kSlotsPerTap * times(sliding_.taps()))};
}

void Planes::run(const channelwise::Task& whole) const {
  Tasks(tasks(), workers_).run([&](size_t number, size_t /*thread*/) {
    const size_t image = number / parts_ / bands_;
    const Share rows(sliding_.output.height, bands_, number / parts_ % bands_);
    const Share vectors(vectors_, parts_, number % parts_);
    channelwise::Task task = whole;
    task.first_row = rows.begin;
    task.end_row = rows.end;
    for (size_t channel = vectors.begin * lanes_; channel < vectors.end * lanes_; channel += lanes_) {
      task.input = whole.input + sliding_.input.offset(image, channel);
      task.sink = whole.sink.at(sliding_.output.offset(image, channel));
      task.lanes = Lanes::of(sliding_.output, channel, lanes_);
      if (whole.fold == channelwise::Fold::Weighted) {
        task.weights = whole.weights + channel * sliding_.taps();
        task.bias = whole.bias + channel;
      }
      channelwise::run(sliding_, task);
    }
  });
}

}  // namespace graphopt::cpu
