#include "target/self_sizing_kernel.h"

#include <algorithm>

#include "ir/dynamic_op.h"
#include "platform/interruption.h"
#include "target/tasks.h"
#include "tensor/elements.h"
#include "threading/parallel_for.h"

namespace graphopt::target {

size_t TaskRunner::tasks_for(size_t items, double microseconds) const {
  return target::tasks_for(items, microseconds, threads_);
}

void TaskRunner::run(size_t tasks, double microseconds, absl::FunctionRef<void(size_t)> task) const {
  if (tasks == 0) return;
  parallel_for(tasks, threads_for({.tasks = tasks, .microseconds = microseconds}, threads_),
               [task](size_t index, size_t /*previous*/, size_t /*thread*/) {
                 check_interruption();
                 task(index);
               });
}

void TaskRunner::split(size_t items, double microseconds,
                       absl::FunctionRef<void(size_t, size_t)> body) const {
  const size_t tasks = tasks_for(items, microseconds);
  run(tasks, microseconds, [&](size_t task) { body(items * task / tasks, items * (task + 1) / tasks); });
}

bool is_self_sizing(const ir::Node& node) {
  return dynamic_cast<const ir::SelfSizingOp*>(&node.op()) != nullptr;
}

std::unique_ptr<const SelfSizingKernel> lower_self_sizing(const ir::Node& node, const Backend& backend) {
  KernelPtr kernel = is_self_sizing(node) ? backend.lower(node) : nullptr;
  if (dynamic_cast<const SelfSizingKernel*>(kernel.get()) == nullptr) return nullptr;
  return std::unique_ptr<const SelfSizingKernel>(static_cast<SelfSizingKernel*>(kernel.release()));
}

std::vector<Tensor> evaluate(const SelfSizingKernel& kernel, const ir::Op& op, std::vector<Tensor> inputs,
                             size_t output_count, int threads) {
  ir::infer_from_tensors(op, inputs, output_count);
  for (Tensor& input : inputs) {
    if (input && !is_aligned(input)) input = input.clone();
  }
  std::vector<Tensor> outputs = kernel.produce(ir::Inputs(inputs), output_count, TaskRunner(threads));
  outputs.resize(output_count);
  return outputs;
}

}  // namespace graphopt::target
