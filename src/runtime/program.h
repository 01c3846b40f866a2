#pragma once

#include <graphopt/session.h>

#include <memory>
#include <optional>
#include <vector>

#include "runtime/checks/strict.h"
#include "runtime/compiled_model.h"
#include "runtime/workspace.h"
#include "threading/ticket.h"

namespace graphopt::runtime {

/// Checks a caller's tensors, and runs a compiled model on them. A Session has one program, and one more for
/// each set of overridable inputs that is fed. The methods are Session's. Thread-safe.
class Program {
 public:
  Program(compiler::PreparedModel model, Setup setup, std::unique_ptr<artifact::Store> store = nullptr);

  const SessionOptions& options() const { return setup_.options; }
  const target::DeviceApi& device_api() const { return setup_.backend->device_api(); }
  const CompiledModel& model() const { return model_; }
  const compiler::Interface& interface() const { return model_.interface(); }
  const std::vector<std::string>& warnings() const { return model_.warnings(); }
  Device device() const { return device_api().device(); }
  int threads() const { return options().threads; }

  void run(const NamedTensors& inputs, std::vector<Tensor>& outputs, const RunOptions& options = {},
           Trace* trace = nullptr, const target::OutputPlacer* placer = nullptr) const;
  std::vector<Tensor> run(const NamedTensors& inputs, const RunOptions& options = {}) const;
  std::vector<AnyValue> run_values(const NamedValues& inputs, const RunOptions& options = {},
                                   Trace* trace = nullptr) const;
  void prepare(const InputShapes& shapes) const;

  /// Options with which another thread's run still comes after this thread's work on the GPU.
  RunOptions for_another_thread(RunOptions options) const;

  Tensor to_device(const Tensor& tensor) const { return workspaces_.to_device(tensor); }
  Tensor to_host(const Tensor& tensor) const { return workspaces_.to_host(tensor); }

  Inspection inspect(const InputShapes& shapes = {}) const;
  std::string draw_launches(const InputShapes& shapes = {}) const;
  Profile profile(const NamedTensors& inputs, int runs) const;

 private:
  RunContext start_run(Workspace& workspace, const RunOptions& options, Trace* trace) const;
  bool gives_memory_back() const;
  void end_run(const Workspace& workspace) const;
  std::optional<Ticket> take_ticket() const;
  void require_finite(const Tensor& tensor, std::string_view role, const TensorInfo& info) const;
  void require_prepared(compiler::ShapeKey shapes) const;
  bool makes_outputs_on_device(const RunOptions& options) const;
  Tensor device_output(size_t index, ElementType type, const Shape& shape) const;

  void run_bound(const Workspace& workspace, std::vector<Tensor>& outputs, RunContext context,
                 const target::OutputPlacer* placer = nullptr) const;
  std::vector<AnyValue> run_partitions(const GraphExecutor& executor, std::span<const AnyValue> inputs,
                                       const RunContext& context) const;
  void warm_up(compiler::ShapeKey shapes) const;

  Setup setup_;
  CompiledModel model_;
  mutable PreparedShapes prepared_;
  WorkspacePool workspaces_;
};

}  // namespace graphopt::runtime
