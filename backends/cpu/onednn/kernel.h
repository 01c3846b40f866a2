#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "cpu/onednn/runtime.h"
#include "cpu/select/registry.h"

namespace graphopt::cpu::onednn {

/// One argument of a primitive, and where its memory is.
struct Argument {
  enum class Source : uint8_t { Input, Output, Scratch, Prepacked };

  int id;
  Descriptor descriptor;
  Source source;
  size_t position = 0;  ///< The input's or the output's number, or an offset into the scratch memory.
  std::shared_ptr<const std::byte> packed;

  static Argument input(int id, const Descriptor& descriptor, size_t index) {
    return {id, descriptor, Source::Input, index};
  }
  static Argument output(const Descriptor& descriptor) { return {DNNL_ARG_DST, descriptor, Source::Output}; }
};

/// Where it has no fast code, oneDNN silently falls back on its reference code.
bool is_reference(const dnnl::primitive_desc_base& description);

/// A kernel that runs oneDNN primitives in turn.
class PrimitiveKernel final : public target::Kernel {
 public:
  explicit PrimitiveKernel(Workers workers) : workers_(workers) {}

  /// The node's input `index`, converted from `stored` to the format that a primitive wants. A constant is
  /// prepacked once for all plans; other weights are converted in every run.
  Argument weights(const Node& node, size_t index, const Descriptor& stored, const Descriptor& wanted);

  /// Memory that `pack` fills, once for all plans, from the constant input `index`.
  Argument prepacked(int id, const Node& node, size_t index, const Descriptor& descriptor,
                     absl::FunctionRef<void(const Tensor&, std::byte*)> pack);

  /// Reserves scratch memory.
  Argument scratch(int id, const Descriptor& descriptor);

  void append(const dnnl::primitive_desc_base& description, std::vector<Argument> arguments);
  void append_reorder(Argument from, Argument to);

  std::optional<BoundKernel> bind(const Operands& operands) const override;

 private:
  struct Invocation {
    dnnl::primitive primitive;
    std::vector<Argument> arguments;
  };

  Workers workers_;
  size_t scratch_bytes_ = 0;
  std::vector<Invocation> invocations_;
};

}  // namespace graphopt::cpu::onednn
