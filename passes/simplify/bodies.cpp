#include "ir/dynamic_op.h"
#include "passes/manager.h"
#include "passes/simplify/simplify.h"

namespace graphopt::passes {

void optimize_bodies(PassRun& run) {
  SessionOptions silent = run.options;
  silent.dump = nullptr;
  ReportTotal reports;
  bool follows_body = false;
  for (ir::Node* node = run.graph.first(); node != nullptr; node = run.graph.after(*node)) {
    if (const auto* control = dynamic_cast<const ir::ControlOp*>(&node->op())) {
      ir::Bodies bodies = control->bodies();
      for (size_t i = 0; ir::Graph& fitted : control->fit_bodies(node->input_facts())) {
        try {
          PassManager inner(fitted, silent, run.backend);
          inner.optimize(node->exactness != ir::Exactness::None);
          reports.add(std::move(inner).take_reports());
          bodies[i] = std::make_shared<const ir::Graph>(std::move(fitted));
        } catch (const Error& error) {
          // A body that does not fit its inputs may never be run. If it is, the run reports the error.
          if (error.code() != ErrorCode::InvalidModel) throw;
        }
        ++i;
      }
      ir::Graph::set_op(*node, control->with_bodies(std::move(bodies)));
      follows_body = true;
    }
    if (follows_body) ir::Graph::refine(*node);
  }
  run.body_reports = std::move(reports).take();
}

}  // namespace graphopt::passes
