#pragma once

#include "runtime/state/layout.h"

namespace graphopt::runtime {

/// The tensors of one state. The methods are State's and Session's. It borrows the layout.
class StateValues {
 public:
  explicit StateValues(const StateLayout& layout) : layout_(&layout), values_(layout.slots().size()) {}

  const SessionOptions& options() const { return layout_->usual().options(); }

  std::vector<Tensor> run(const NamedTensors& inputs, const RunOptions& options);

  int64_t length() const;
  void reset();
  void truncate(int64_t length);
  StateValues fork() const;
  Tensor get(const std::string& input) const;
  void set(const std::string& input, const Tensor& tensor);

 private:
  using Slot = StateLayout::Slot;

  struct Value {
    Tensor tensor;                 ///< Empty until the first run.
    std::shared_ptr<Tensor> room;  ///< If there is any, the tensor lies at its start and can grow there.
  };

  size_t slot_named(const std::string& input) const;
  int64_t length_of(size_t slot) const;
  Tensor place(size_t slot, const ir::Type& type, std::shared_ptr<Tensor>& room) const;

  const StateLayout* layout_;
  std::vector<Value> values_;
};

}  // namespace graphopt::runtime
