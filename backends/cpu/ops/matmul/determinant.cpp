#include <algorithm>
#include <cmath>

#include "base/rounding.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "platform/interruption.h"

// Det by a blocked LU decomposition in float64. Each element meets the reference kernel's operations in their
// order, so a singular matrix gives the same exact zero. Hence no GEMM, and no fused multiply-add.

namespace graphopt::cpu {
namespace {

class LuDecomposition {
 public:
  /// So many pivots are applied to the rest of the matrix in one pass.
  static constexpr size_t kBlock = 16;

  LuDecomposition(size_t size, std::byte* scratch)
      : size_(size), pitch_(pitch_for(size)), data_(reinterpret_cast<double*>(scratch)) {}

  /// Half a block more than whole ones, so that a column does not lie in a few cache sets.
  static size_t pitch_for(size_t size) { return size <= kBlock ? size : round_up(size, kBlock) + kBlock / 2; }

  template <class T>
  double determinant_of(const T* matrix) {
    for (size_t i = 0; i < size_; ++i)
      std::fill(std::copy_n(matrix + i * size_, size_, row(i)), row(i + 1), 0);
    double result = 1;
    for (size_t first = 0; first < size_; first += kBlock) {
      const size_t end = std::min(first + kBlock, size_);
      for (size_t k = first; k < end; ++k) {
        const size_t pivot = pivot_for(k);
        if (row(pivot)[k] == 0) return 0;
        if (pivot != k) std::swap_ranges(row(k) + first, row(k) + size_, row(pivot) + first);
        result *= pivot == k ? row(k)[k] : -row(k)[k];
        eliminate(k, end);
      }
      if (end < size_) update_rest(first);
    }
    return result;
  }

 private:
  double* row(size_t index) const { return data_ + index * pitch_; }

  size_t pivot_for(size_t k) const {
    size_t pivot = k;
    double largest = std::abs(row(k)[k]);
    for (size_t i = k + 1; i < size_; ++i) {
      const double own = std::abs(row(i)[k]);
      pivot = own > largest ? i : pivot;
      largest = own > largest ? own : largest;
    }
    return pivot;
  }

  /// Within the columns before `end`. Each row keeps its factor in column k.
  void eliminate(size_t k, size_t end) {
    const double* upper = row(k);
    for (size_t i = k + 1; i < size_; ++i) {
      double* own = row(i);
      const double factor = own[k] /= upper[k];
      for (size_t j = k + 1; j < end; ++j) own[j] -= factor * upper[j];
    }
  }

  void update_rest(size_t first) {
    using Pair [[gnu::vector_size(2 * sizeof(double))]] = double;
    check_interruption();
    for (size_t i = first + 1; i < size_; ++i) {
      for (size_t column = first + kBlock; column < size_; column += kBlock) {
        auto* own = reinterpret_cast<Pair*>(row(i) + column);
        Pair values[kBlock / 2];
        for (size_t j = 0; j < kBlock / 2; ++j) values[j] = own[j];
        for (size_t k = first; k < std::min(i, first + kBlock); ++k) {
          const auto* upper = reinterpret_cast<const Pair*>(row(k) + column);
          const double factor = row(i)[k];
          for (size_t j = 0; j < kBlock / 2; ++j) values[j] -= factor * upper[j];
        }
        for (size_t j = 0; j < kBlock / 2; ++j) own[j] = values[j];
      }
    }
  }

  size_t size_;
  size_t pitch_;
  double* data_;
};

class DeterminantKernel final : public target::Kernel {
 public:
  DeterminantKernel(const Node& /*node*/, Workers workers) : threads_(workers.threads()) {
    info_.name = "loop:determinant";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    return operands.output().element() == ElementType::Float32 ? phase<float>(operands)
                                                               : phase<double>(operands);
  }

 private:
  template <class T>
  Phase phase(const Operands& operands) const {
    constexpr double kFmaCyclesPerElement = 16;
    const size_t size = operands.input(0).dims().back().value();
    const size_t count = operands.output().byte_size() / sizeof(T);
    const double time = microseconds(
        {.fma_cycles = product_of(count, size, size, product_of(size) / 3 + kFmaCyclesPerElement)}, 1, 1);
    const size_t tasks = target::tasks_for(count, time, threads_);
    return {.tasks = tasks,
            .microseconds = time,
            .thread_scratch_bytes = size * LuDecomposition::pitch_for(size) * sizeof(double),
            .run = [=](const KernelCall& call, const Task& task) {
              LuDecomposition lu(size, task.scratch);
              const Share share(count, tasks, task.index);
              for (size_t i = share.begin; i < share.end; ++i)
                call.output<T>()[i] = static_cast<T>(lu.determinant_of(call.input<T>(0) + i * size * size));
            }};
  }

  int threads_;
};

std::optional<LayoutOffer> offer_determinant(const Node& node, Layout region,
                                             const KernelContext& /*context*/) {
  const ElementType type = node.output()->type().element();
  const bool fits = node.op().name() == "Det" && region == Layout::Plain &&
                    (type == ElementType::Float32 || type == ElementType::Float64);
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kDeterminant{
    .offer = offer_determinant, .make = construct<DeterminantKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
