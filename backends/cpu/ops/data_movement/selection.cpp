#include "ops/data_movement/selection.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/rounding.h"
#include "cpu/microkernels/common/nonzero.h"
#include "cpu/ops/data_movement/places.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/self_sizing.h"
#include "ops/common/axes.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

// NonZero, Compress and Unique.

namespace graphopt::cpu {
namespace {

/// A bitmap of a tensor's nonzero elements, in blocks whose positions threads can list independently.
class NonzeroMarks {
 public:
  NonzeroMarks(const Tensor& tensor, const TaskRunner& runner)
      : marks_(divide_up(tensor.size(), kMarksPerWord)), starts_(divide_up(tensor.size(), kBlock) + 1) {
    const size_t width = bit_width(tensor.type()) / 8;
    runner.split(blocks(), streaming_microseconds(tensor.byte_size()), [&](size_t begin, size_t end) {
      for (size_t block = begin; block < end; ++block) {
        const size_t first = block * kBlock;
        starts_[block + 1] =
            mark_nonzero({static_cast<const std::byte*>(tensor.raw_data()) + first * width,
                          std::min(kBlock, tensor.size() - first), width, is_floating(tensor.type())},
                         &marks_[block * kWords]);
      }
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  int64_t count() const { return static_cast<int64_t>(starts_.back()); }

  /// Writes a row of count() coordinates for each axis of a tensor with these strides.
  void list(std::span<const int64_t> strides, int64_t* coordinates, const TaskRunner& runner) const {
    constexpr double kWordsPerMicrosecond = 200;
    if (strides.empty() || count() == 0) return;
    const size_t row = starts_.back();
    const double microseconds = product_of(marks_.size()) / kWordsPerMicrosecond +
                                streaming_microseconds(2 * strides.size() * row * sizeof(int64_t));
    runner.split(blocks(), microseconds, [&](size_t begin, size_t end) {
      for (size_t block = begin; block < end; ++block) {
        int64_t* const column = coordinates + starts_[block];
        const std::span offsets(column + (strides.size() - 1) * row, starts_[block + 1] - starts_[block]);
        const std::span rest = std::span(marks_).subspan(block * kWords);
        list_marks(rest.first(std::min(kWords, rest.size())), static_cast<int64_t>(block * kBlock),
                   offsets.data());
        for (size_t axis = 0; axis + 1 < strides.size(); ++axis)
          divide_offsets(offsets, strides[axis], column + axis * row);
      }
    });
  }

 private:
  static constexpr size_t kWords = 32;  // A block's offsets stay in the L1 cache.
  static constexpr size_t kBlock = kWords * kMarksPerWord;

  size_t blocks() const { return starts_.size() - 1; }

  std::vector<uint64_t> marks_;
  std::vector<size_t> starts_;  // For each block, the nonzero elements before it.
};

/// A tensor as slices along an axis, or without one as a list.
class Slices {
 public:
  Slices(const Tensor& data, std::optional<int64_t> axis)
      : data_(data),
        shape_(axis ? data.shape() : Shape{static_cast<int64_t>(data.size())}),
        axis_(ops::resolve_axis(axis.value_or(0), shape_.size())) {}

  ops::AxisSplit sizes() const { return ops::split_at(shape_, axis_); }

  /// `positions` is an int64 list.
  Tensor pick(const Tensor& positions, const TaskRunner& runner) const {
    Shape shape = shape_;
    const int64_t count = shape[axis_] = positions.shape()[0];
    Tensor result = Tensor::uninitialized(data_.type(), std::move(shape));
    if (result.size() == 0) return result;
    const AxisPlaces places = AxisPlaces::shared_by_rows(sizes().outer, shape_[axis_], count);
    const SliceCopy copy{static_cast<const std::byte*>(data_.raw_data()),
                         static_cast<std::byte*>(result.mutable_raw_data()),
                         result.byte_size() / places.count()};
    runner.split(
        places.count(), lookup_microseconds(places.count(), copy.slice_bytes),
        [&](size_t begin, size_t end) { places.gather({positions.raw_data()}, {begin, end}, copy); });
    return result;
  }

 private:
  const Tensor& data_;
  Shape shape_;
  size_t axis_;
};

bool reads_plain_numbers(const Node& node) { return is_computable(node.input(0)->type().element()); }

class NonZeroKernel final : public SelfSizingKernel {
 public:
  static bool accepts(const Node& node) { return reads_plain_numbers(node); }
  explicit NonZeroKernel(const Node& /*node*/) { info_.name = "vector:nonzero"; }

  std::vector<Tensor> produce(ir::Inputs inputs, size_t /*output_count*/,
                              const TaskRunner& runner) const override {
    const Shape& shape = inputs[0].shape();
    const NonzeroMarks marks(inputs[0], runner);
    Tensor coordinates = Tensor::uninitialized(ElementType::Int64, {std::ssize(shape), marks.count()});
    marks.list(ops::strides_of(shape), coordinates.data<int64_t>(), runner);
    return {coordinates};
  }
};

class CompressKernel final : public SelfSizingKernel {
 public:
  static bool accepts(const Node& node) {
    const ElementType type = node.input(0)->type().element();
    return type != ElementType::String && bit_width(type) >= 8;
  }
  explicit CompressKernel(const Node& node) : axis_(node.op().as<ops::Compress>()->axis) {
    info_.name = "copy:compress";
  }

  std::vector<Tensor> produce(ir::Inputs inputs, size_t /*output_count*/,
                              const TaskRunner& runner) const override {
    const Slices slices(inputs[0], axis_);
    const NonzeroMarks marks(inputs[1], runner);
    Tensor kept = Tensor::uninitialized(ElementType::Int64, {marks.count()});
    marks.list(std::array{int64_t{1}}, kept.data<int64_t>(), runner);
    if (marks.count() > 0) ops::resolve_index(kept.data<int64_t>()[marks.count() - 1], slices.sizes().length);
    return {slices.pick(kept, runner)};
  }

 private:
  std::optional<int64_t> axis_;
};

/// Numbers in the order of ops::sorts_before(), for which both zeros are one and all NaNs are one and last.
template <class Wide>
uint64_t unique_key(Wide value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<Wide>) {
    const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0 : value);
    return std::isnan(value) ? UINT64_MAX : bits ^ (bits >= kSign ? UINT64_MAX : kSign);
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<Wide> ? kSign : 0);
  }
}

/// Numbers a tensor's distinct slices as it first meets them, with an open-addressing hash table.
class DistinctSlices {
 public:
  DistinctSlices(const Tensor& data, const ops::AxisSplit& sizes) : width_(sizes.rows()), keys_(data.size()) {
    with_wide_type(data.type(), [&]<class Wide>(Wide) {
      const std::vector<Wide> values = read_elements<Wide>(data);
      auto value = values.begin();
      for (int64_t row = 0; value != values.end(); ++row) {
        for (int64_t position = 0; position < sizes.length; ++position) {
          for (int64_t i = 0; i < sizes.inner; ++i)
            keys_[position * width_ + row * sizes.inner + i] = unique_key(*value++);
        }
      }
    });
  }

  /// Returns the number of the slice at this position.
  int64_t add(int64_t position) {
    const uint64_t hash = hash_of(position);
    size_t slot = hash >> shift_;
    for (; table_[slot].number != kVacant; slot = (slot + 1) & (table_.size() - 1)) {
      const Entry& entry = table_[slot];
      // The hash of one key loses nothing.
      if (entry.hash == hash &&
          (width_ == 1 || std::ranges::equal(keys_at(firsts_[entry.number]), keys_at(position))))
        return entry.number;
    }
    table_[slot] = {hash, std::ssize(firsts_)};
    firsts_.push_back(position);
    if (firsts_.size() * kSlotsPerEntry > table_.size()) grow();
    return std::ssize(firsts_) - 1;
  }

  /// Where each first stands.
  const ir::Ints& firsts() const { return firsts_; }

  /// Their numbers, in the order of their elements.
  ir::Ints sorted() const {
    std::vector<std::pair<uint64_t, int64_t>> heads;
    heads.reserve(firsts_.size());
    for (const int64_t first : firsts_)
      heads.emplace_back(width_ > 0 ? keys_at(first)[0] : 0, std::ssize(heads));
    std::ranges::sort(heads, [&](const auto& a, const auto& b) {
      if (a.first != b.first) return a.first < b.first;
      return std::ranges::lexicographical_compare(keys_at(firsts_[a.second]), keys_at(firsts_[b.second]));
    });
    ir::Ints numbers(heads.size());
    std::ranges::transform(heads, numbers.begin(), [](const auto& head) { return head.second; });
    return numbers;
  }

 private:
  static constexpr int64_t kVacant = -1;
  static constexpr size_t kSlotsPerEntry = 3;
  static constexpr int kFirstTableBits = 8;

  struct Entry {
    uint64_t hash = 0;
    int64_t number = kVacant;
  };

  std::span<const uint64_t> keys_at(int64_t position) const {
    return std::span(keys_).subspan(position * width_, width_);
  }

  uint64_t hash_of(int64_t position) const {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    uint64_t hash = 0;
    for (const uint64_t key : keys_at(position)) {
      hash = (hash ^ key) * kGoldenRatio;
      hash = (hash ^ (hash >> 32)) * kGoldenRatio;
    }
    return hash;
  }

  void grow() {
    const std::vector<Entry> old = std::exchange(table_, std::vector<Entry>(2 * table_.size()));
    --shift_;
    for (const Entry& entry : old) {
      if (entry.number == kVacant) continue;
      size_t slot = entry.hash >> shift_;
      while (table_[slot].number != kVacant) slot = (slot + 1) & (table_.size() - 1);
      table_[slot] = entry;
    }
  }

  size_t width_;
  std::vector<uint64_t> keys_;  // Slice by slice.
  std::vector<Entry> table_ = std::vector<Entry>(size_t{1} << kFirstTableBits);
  int shift_ = 64 - kFirstTableBits;
  ir::Ints firsts_;
};

class UniqueKernel final : public SelfSizingKernel {
 public:
  static bool accepts(const Node& node) { return reads_plain_numbers(node); }
  explicit UniqueKernel(const Node& node) : op_(*node.op().as<ops::Unique>()) { info_.name = "loop:unique"; }

  std::vector<Tensor> produce(ir::Inputs inputs, size_t output_count,
                              const TaskRunner& runner) const override {
    constexpr int64_t kSlicesPerCheck = 4096;
    const Slices slices(inputs[0], op_.axis);
    const int64_t length = slices.sizes().length;
    Tensor inverse = Tensor::uninitialized(ElementType::Int64, {length});
    const std::span numbers(inverse.data<int64_t>(), inverse.size());
    DistinctSlices distinct(inputs[0], slices.sizes());
    for (int64_t position = 0; position < length; ++position) {
      if (position % kSlicesPerCheck == 0) check_interruption();
      numbers[position] = distinct.add(position);
    }

    ir::Ints firsts = distinct.firsts();
    if (op_.sorted) {
      ir::Ints ranks(firsts.size());
      for (int64_t rank = 0; const int64_t number : distinct.sorted()) {
        firsts[rank] = distinct.firsts()[number];
        ranks[number] = rank++;
      }
      for (int64_t& number : numbers) number = ranks[number];
    }
    const Tensor positions = make_list(firsts);
    std::vector<Tensor> results{slices.pick(positions, runner), positions, inverse};
    if (output_count > results.size()) {
      auto* counts = results.emplace_back(ElementType::Int64, positions.shape()).data<int64_t>();
      for (const int64_t number : numbers) ++counts[number];
    }
    return results;
  }

 private:
  ops::Unique op_;
};

}  // namespace

const KernelDef kNonZero = define_self_sizing<NonZeroKernel>();
const KernelDef kCompress = define_self_sizing<CompressKernel>();
const KernelDef kUnique = define_self_sizing<UniqueKernel>();

}  // namespace graphopt::cpu
