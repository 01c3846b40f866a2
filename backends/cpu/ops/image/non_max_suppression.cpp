#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "cpu/microkernels/f32/boxes.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/self_sizing.h"
#include "ops/common/axes.h"
#include "ops/image/detection.h"
#include "platform/interruption.h"

// NonMaxSuppression. The classes are independent. Within one, candidates are sorted only as far as they are
// needed, and each is compared with a vector of selected boxes at a time.

namespace graphopt::cpu {
namespace {

/// Selects boxes for one class after another.
class BoxSelector {
 public:
  BoxSelector(const ops::NonMaxSuppression& op, const ops::NonMaxSuppression::Limits& limits, uint32_t count)
      : op_(op),
        most_(std::clamp<int64_t>(limits.most, 0, count)),
        most_overlap_(static_cast<float>(std::min(limits.most_overlap, double{FLT_MAX}))),
        least_score_(limits.least_score),
        count_(count),
        indices_(count + boxes::kBlock) {
    if (most_overlap_ > limits.most_overlap) most_overlap_ = std::nextafter(most_overlap_, 0.0F);
  }

  std::vector<uint32_t> select(const float* corners, const float* scores) {
    constexpr size_t kBoxesPerCheck = 256;
    check_interruption();
    keys_.resize(boxes::find_above(scores, count_, least_score_, indices_.data()));
    for (size_t i = 0; i < keys_.size(); ++i) keys_[i] = key_of(scores[indices_[i]], indices_[i]);
    blocks_.clear();
    std::vector<uint32_t> selected;
    for (size_t next = 0, sorted = 0; next < keys_.size() && selected.size() < most_; ++next) {
      if (next == sorted) sorted = sort_more(sorted);
      if ((next + 1) % kBoxesPerCheck == 0) check_interruption();
      const auto index = static_cast<uint32_t>(keys_[next]);
      const auto given = op_.box_at(corners + size_t{4} * index);
      const boxes::Box box{given.low[0], given.low[1], given.high[0], given.high[1], given.area()};
      if (boxes::overlaps_any(box, blocks_.data(), blocks_.size(), most_overlap_)) continue;
      const size_t place = selected.size() % boxes::kBlock;
      if (place == 0) blocks_.emplace_back();
      for (size_t number = 0; number < box.size(); ++number) blocks_.back()[number][place] = box[number];
      selected.push_back(index);
    }
    return selected;
  }

 private:
  /// The least key has the best score, and among equals the first index.
  static uint64_t key_of(float score, uint32_t index) {
    const auto bits = std::bit_cast<uint32_t>(score == 0 ? 0 : score);
    return uint64_t{score < 0 ? bits : INT32_MAX - bits} << 32 | index;
  }

  /// Returns how many keys are sorted now.
  size_t sort_more(size_t sorted) {
    const size_t end = std::min(keys_.size(), 4 * sorted + most_ + most_ / 2);
    const auto at = [&](size_t place) { return keys_.begin() + static_cast<std::ptrdiff_t>(place); };
    std::nth_element(at(sorted), at(end), keys_.end());
    std::sort(at(sorted), at(end));
    return end;
  }

  const ops::NonMaxSuppression& op_;
  size_t most_;
  float most_overlap_;
  float least_score_;
  uint32_t count_;
  std::vector<uint32_t> indices_;
  std::vector<uint64_t> keys_;
  std::vector<boxes::Block> blocks_;
};

class NonMaxSuppressionKernel final : public SelfSizingKernel {
 public:
  static bool accepts(const Node& node) { return node.input(0)->type().element() == ElementType::Float32; }

  explicit NonMaxSuppressionKernel(const Node& node) : op_(*node.op().as<ops::NonMaxSuppression>()) {
    info_.name = "vector:non_max_suppression";
  }

  std::vector<Tensor> produce(ir::Inputs inputs, size_t output_count,
                              const TaskRunner& runner) const override {
    const ops::NonMaxSuppression::Limits limits(inputs);
    const ops::AxisSplit scores = ops::split_at(inputs[1].shape(), 1);
    // With a negative limit even boxes that do not touch suppress each other, so one of each class is left.
    if (limits.most_overlap < 0 || scores.inner > INT32_MAX || inputs[1].size() == 0)
      return op_.produce(inputs, output_count);

    const size_t classes = scores.length;
    const auto count = static_cast<uint32_t>(scores.inner);
    std::vector<std::vector<uint32_t>> selected(scores.outer * classes);
    runner.split(selected.size(), product_of(selected.size()) * class_microseconds(count, limits.most),
                 [&](size_t begin, size_t end) {
                   BoxSelector selector(op_, limits, count);
                   for (size_t i = begin; i < end; ++i)
                     selected[i] = selector.select(inputs[0].data<float>() + i / classes * count * 4,
                                                   inputs[1].data<float>() + i * count);
                 });

    int64_t rows = 0;
    for (const std::vector<uint32_t>& own : selected) rows += std::ssize(own);
    Tensor result = Tensor::uninitialized(ElementType::Int64, {rows, 3});
    auto* next = result.data<int64_t>();
    for (int64_t i = 0; i < std::ssize(selected); ++i) {
      for (const int64_t index : selected[i])
        next = std::ranges::copy(std::array{i / scores.length, i % scores.length, index}, next).out;
    }
    return {result};
  }

 private:
  /// A guess, as the scores decide it.
  static double class_microseconds(size_t count, int64_t most) {
    constexpr double kSelectionsPerMicrosecond = 20;
    return streaming_microseconds(count * sizeof(float)) +
           product_of(std::clamp<int64_t>(most, 0, count)) / kSelectionsPerMicrosecond;
  }

  ops::NonMaxSuppression op_;
};

}  // namespace

const KernelDef kNonMaxSuppression = define_self_sizing<NonMaxSuppressionKernel>();

}  // namespace graphopt::cpu
