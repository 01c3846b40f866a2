#pragma once

#include <graphopt/session.h>

#include <memory>
#include <mutex>
#include <vector>

#include "base/object_pool.h"
#include "compile/model_interface.h"
#include "compile/optimized_model.h"
#include "ir/graph.h"
#include "platform/memory.h"
#include "runtime/cache/store.h"
#include "runtime/pipeline.h"
#include "runtime/prepared_shapes.h"
#include "runtime/setup.h"
#include "threading/ticket.h"

namespace graphopt::gpu {
class Driver;
}

namespace graphopt::runtime {

/// Everything behind a Session once the model is a graph. Thread-safe.
class Program {
 public:
  /// `store` is where the model and its packed weights are kept, if anywhere.
  Program(compiler::PreparedModel model, Setup setup, std::unique_ptr<cache::Store> store = nullptr);

  const compiler::Interface& interface() const { return interface_; }
  const SessionOptions& options() const { return setup_.options; }
  int threads() const { return setup_.options.threads; }
  size_t cached_plans() const { return usual_.cached_plans(); }
  const std::vector<std::string>& warnings() const { return warnings_; }
  const ModelMetadata& metadata() const { return model_.prepared().metadata; }
  const std::vector<TensorInfo>& overridable_inputs() const { return model_.prepared().overridable; }

  void run(const NamedTensors& inputs, std::vector<Tensor>& outputs, const RunOptions& options = {}) const;
  std::vector<Tensor> run(const NamedTensors& inputs, const RunOptions& options = {}) const;
  std::vector<AnyValue> run_values(const NamedValues& inputs, const RunOptions& options = {}) const;
  void prepare(const InputShapes& shapes) const;

  /// Options with which another thread's run still comes after this thread's work on the GPU.
  RunOptions for_another_thread(RunOptions options) const;

  Device device() const;
  Tensor to_device(const Tensor& tensor) const;
  Tensor to_host(const Tensor& tensor) const;

  Inspection inspect(const InputShapes& shapes = {}) const;
  std::string draw_launches(const InputShapes& shapes = {}) const;
  Profile profile(const NamedTensors& inputs, int runs) const;

 private:
  /// What a run needs whatever its shapes are.
  struct Workspace {
    Arena arena;
    std::shared_ptr<gpu::Lane> lane;  // Made when it is first needed.
    std::vector<const Tensor*> inputs;
    std::vector<const Shape*> shapes;
  };

  const gpu::Driver* driver() const;
  gpu::Lane* lane_of(Workspace& workspace) const;
  RunContext context_of(Workspace& workspace, const RunOptions& options, Trace* trace) const;
  const Pipeline& pipeline_for(compiler::ShapeKey shapes) const;
  bool has_fixed_shapes() const;
  Plan lower_and_store(ir::Graph graph) const;
  bool has_one_plan() const { return usual_.whole() != nullptr && has_fixed_shapes(); }

  /// Names the shapes in an error, where the caller chose them.
  template <class Body>
  auto compiling_for(compiler::ShapeKey shapes, const Body& body) const;
  std::vector<const Shape*> all_shapes(const InputShapes& shapes) const;
  Forecast foresee(compiler::ShapeKey shapes) const;

  /// The same for shapes that a strict session must know.
  Forecast foresee_prepared(const InputShapes& shapes) const;
  void rehearse(compiler::ShapeKey shapes) const;

  /// A GPU's runs mostly wait, and so take no turns.
  std::optional<Ticket> take_ticket() const;
  void check_finite(const Tensor& tensor, std::string_view role, const TensorInfo& info) const;

  void run(const NamedTensors& inputs, std::vector<Tensor>& outputs, const RunOptions& options,
           Trace* trace) const;
  void run_bound(Workspace& workspace, std::vector<Tensor>& outputs, const RunContext& context) const;
  ir::AnyValues run_stages(const Pipeline& pipeline, ir::AnyValues inputs, const RunContext& context) const;

  Setup setup_;
  std::unique_ptr<cache::Store> store_;
  bool is_loaded_ = false;
  compiler::OptimizedModel model_;
  std::vector<std::string> warnings_;
  compiler::Interface interface_;
  Compiler compiler_;
  Pipeline usual_;
  mutable PreparedShapes prepared_;
  mutable std::mutex mutex_;
  mutable std::optional<Pipeline> unguarded_;
  mutable ObjectPool<Workspace> workspaces_;
};

}  // namespace graphopt::runtime
