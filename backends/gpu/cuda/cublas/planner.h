#pragma once

#include <graphopt/options.h>
#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "gpu/cuda/stream.h"

namespace graphopt::cuda::cublas {

/// Dense row-major matrices, one for each GEMM of a batch or one for them all.
struct Matrices {
  ElementType element;
  int64_t rows;  ///< As stored, so before transposing.
  int64_t columns;
  bool is_transposed = false;
  bool is_shared = false;
};

/// result = alpha * A * B + bias, with sums in float32. The bias is a row of the result's type.
struct Problem {
  Matrices a;
  Matrices b;
  Matrices result;
  int32_t batch = 1;
  float alpha = 1;
  bool has_bias = false;
};

/// An algorithm for a problem. Its parameters are A, B, the result, and any bias and workspace.
class Plan final : public DeviceKernel {
 public:
  Plan(const Problem& problem, cublasComputeType_t arithmetic, const cublasLtMatmulHeuristicResult_t& choice)
      : problem_(problem), arithmetic_(arithmetic), choice_(choice) {}

  size_t workspace_bytes() const { return choice_.workspaceSize; }

  Call bind(Stream& stream, std::vector<void*> arguments) const override;

 private:
  Problem problem_;
  cublasComputeType_t arithmetic_;
  cublasLtMatmulHeuristicResult_t choice_;
};

/// Asks cuBLASLt's heuristics, which are quick and keep their own cache. Thread-safe.
class Planner {
 public:
  static constexpr size_t kPlans = 4;

  Planner(ContextPtr context, Precision precision) : context_(std::move(context)), precision_(precision) {}

  Precision precision() const { return precision_; }

  /// One of the best kPlans; null if there are not that many.
  std::shared_ptr<const Plan> plan(const Problem& problem, size_t rank) const;

 private:
  ContextPtr context_;
  Precision precision_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<cublasLtContext> handle_;
};

}  // namespace graphopt::cuda::cublas
