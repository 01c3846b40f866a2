#include "compile/step_report.h"

#include "base/format.h"
#include "ir/dynamic_op.h"
#include "ir/fused.h"
#include "ops/common/gemm_like.h"

namespace graphopt::compiler {

StepReport report_on(const ir::Node& node) {
  StepReport report{.op = std::string(node.op().name()),
                    .output = join(node.outputs(), ", ",
                                   [](const ir::Value* output) { return to_string(output->type()); })};
  report.is_on_device = node.is_on_device();
  report.reason = node.reason;
  for (const ir::Origin& origin : node.origins) report.nodes.push_back(origin.name);
  return report;
}

StepReport report_on_dynamic(const ir::Node& node, const target::Kernel* kernel) {
  StepReport report = report_on(node);
  if (kernel != nullptr) {
    report.kernel = kernel->info().name;
    return report;
  }
  report.is_reference = dynamic_cast<const ir::ValueOp*>(&node.op()) == nullptr;
  report.kernel = report.is_reference ? "reference" : "control";
  return report;
}

StepReport report_on(const target::Binding& binding, size_t step) {
  const target::Step& planned = binding.plan().steps[step];
  const target::BoundKernel& bound = binding.kernel(step);
  const target::KernelInfo& info = (bound.delegate ? *bound.delegate : *planned.kernel).info();
  const ir::Graph isolated = planned.node->is_static() ? ir::Graph() : binding.operands(step).isolate();
  const ir::Node& node = planned.node->is_static() ? *planned.node : isolated.nodes().front();
  StepReport report = report_on(node);
  report.kernel = planned.is_view ? "view" : info.name;
  report.is_reference = info.is_reference;
  report.is_integer = ops::is_integer_gemm(main_op(node.op()));
  report.algorithm = info.algorithm;
  report.choice = info.choice;
  const auto calls = static_cast<double>(binding.calls(step));
  const double multiply_adds = ops::multiply_adds(node);
  report.multiply_adds = calls * multiply_adds;
  report.remaining_multiply_adds = calls * bound.multiply_adds.value_or(multiply_adds);
  return report;
}

}  // namespace graphopt::compiler
