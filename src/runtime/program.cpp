#include "runtime/program.h"

#include <algorithm>

#include "base/fail.h"
#include "platform/float_mode.h"
#include "platform/interruption.h"
#include "runtime/checks/finite.h"
#include "runtime/reports/inspection.h"
#include "runtime/reports/profiler.h"
#include "target/host_executable.h"

namespace graphopt::runtime {
namespace {

/// None for an empty optional, and the values of a map.
std::span<const Tensor> tensors_in(const AnyValue& value) {
  if (value.is_sequence()) return value.sequence();
  if (value.is_map()) return {&value.map().values, 1};
  return value.is_tensor() ? std::span(&value.tensor(), 1) : std::span<const Tensor>();
}

AnyValue transformed(const AnyValue& value, absl::FunctionRef<Tensor(const Tensor&)> transform) {
  if (value.is_map()) return MapValue{transform(value.map().keys), transform(value.map().values)};
  if (!value.is_sequence()) return value.is_tensor() ? transform(value.tensor()) : value;
  std::vector<Tensor> sequence;
  std::ranges::transform(value.sequence(), std::back_inserter(sequence), transform);
  return sequence;
}

bool is_all_on_host(const AnyValue& value) {
  return std::ranges::all_of(tensors_in(value), &Tensor::is_on_host);
}

/// The caller may still be writing an input there, or reading an output.
void follow_default_stream(const RunContext& context) {
  if (context.options.stream == nullptr) context.stream.follow_default();
}

}  // namespace

Program::Program(compiler::PreparedModel model, Setup setup, std::unique_ptr<artifact::Store> store)
    : setup_(std::move(setup)),
      model_(std::move(model), setup_, std::move(store)),
      prepared_(setup_.options.max_cached_plans),
      workspaces_(device_api()) {
  setup_.options.initializers.clear();  // They may be views of the caller's memory.
  if (model_.has_fixed_shapes()) prepare({});
}

RunContext Program::start_run(Workspace& workspace, const RunOptions& options, Trace* trace) const {
  if (options.stream != nullptr && device_api().is_host())
    fail(ErrorCode::InvalidArgument, "a stream is given, but the {} backend has no GPU",
         setup_.options.backend);
  if (options.stream != nullptr && setup_.options.check_finite)
    fail(ErrorCode::InvalidArgument, "check_finite reads the tensors during the run, and so takes no stream");
  return {*workspace.stream, options, trace, gives_memory_back() ? workspace.blocks.get() : nullptr};
}

/// A strict session may not allocate again, and a GPU may still be using the memory when a run returns.
bool Program::gives_memory_back() const { return !setup_.options.strict && device_api().is_host(); }

void Program::end_run(const Workspace& workspace) const {
  if (!gives_memory_back()) return;
  Arena& arena = workspace.stream->host_arena();
  const size_t earlier_bytes = arena.capacity();
  arena.end_run();
  workspace.blocks->end_run();

  // A run that fills so much takes far longer than compiling its plan again.
  constexpr size_t kHugeArena = size_t{64} << 20;
  const bool follows_huge_input = earlier_bytes >= kHugeArena && earlier_bytes / 4 >= arena.capacity();
  const bool follows_burst = workspaces_.drop_idle();
  if (follows_huge_input) model_.evict_plans_beyond(arena.capacity());
  if (follows_burst) model_.release_spares();
  if (follows_huge_input || follows_burst) trim_heap();
}

/// A run on a GPU mostly waits, and so does not compete for the pool's threads.
std::optional<Ticket> Program::take_ticket() const {
  if (!device_api().is_host()) return std::nullopt;
  return std::optional<Ticket>(std::in_place, setup_.options.priority, threads());
}

void Program::require_finite(const Tensor& tensor, std::string_view role, const TensorInfo& info) const {
  if (!setup_.options.check_finite) return;
  // Copying even a handle would allocate.
  tensor.is_on_host() ? check_finite(tensor, role, info.name)
                      : check_finite(to_host(tensor), role, info.name);
}

bool Program::makes_outputs_on_device(const RunOptions& options) const {
  return options.outputs_on_device && !device_api().is_host();
}

Tensor Program::device_output(size_t index, ElementType type, const Shape& shape) const {
  if (type == ElementType::String) {
    fail(ErrorCode::InvalidArgument,
         "the output {} holds strings, which cannot be on {}; run without outputs_on_device",
         quote(interface().outputs()[index].name), device());
  }
  return device_api().allocate(type, shape);
}

void Program::require_prepared(compiler::ShapeKey shapes) const {
  if (setup_.options.strict) prepared_.require(shapes);
}

void Program::run(const NamedTensors& inputs, std::vector<Tensor>& outputs, const RunOptions& options,
                  Trace* trace, const target::OutputPlacer* placer) const {
  const compiler::Interface& io = interface();
  io.require_tensors();
  auto workspace = workspaces_.borrow();
  const std::vector<const Tensor*>& given = workspace->inputs;
  io.bind(inputs, workspace->inputs);
  workspace->shapes.clear();
  for (const Tensor* input : given) workspace->shapes.push_back(&input->shape());
  if (outputs.empty()) outputs.resize(io.outputs().size());
  io.check_writable(outputs, given, workspace->extents);
  const RunContext context = start_run(*workspace, options, trace);
  io.check_each(given, outputs, [&](const Tensor& tensor) { device_api().check(tensor); });
  require_prepared(workspace->shapes);
  if (!std::ranges::all_of(given, &Tensor::is_on_host) || !std::ranges::all_of(outputs, &Tensor::is_on_host))
    follow_default_stream(context);

  for (size_t i = 0; i < given.size(); ++i) require_finite(*given[i], "input", io.inputs()[i]);
  run_bound(*workspace, outputs, context, placer);
  end_run(*workspace);
  for (size_t i = 0; i < outputs.size(); ++i) require_finite(outputs[i], "output", io.outputs()[i]);
}

std::vector<Tensor> Program::run(const NamedTensors& inputs, const RunOptions& options) const {
  std::vector<Tensor> outputs;
  run(inputs, outputs, options);
  return outputs;
}

std::vector<AnyValue> Program::run_values(const NamedValues& inputs, const RunOptions& options,
                                          Trace* trace) const {
  const std::vector<AnyValue> values = interface().bind(inputs);
  const Shape none;
  std::vector<const Shape*> shapes;
  shapes.reserve(values.size());
  for (const AnyValue& value : values) shapes.push_back(value.is_tensor() ? &value.tensor().shape() : &none);
  require_prepared(shapes);
  const auto check = [&](const std::vector<AnyValue>& all, std::string_view role,
                         const std::vector<TensorInfo>& infos) {
    for (size_t i = 0; i < all.size(); ++i) {
      for (const Tensor& tensor : tensors_in(all[i])) require_finite(tensor, role, infos[i]);
    }
  };
  auto workspace = workspaces_.borrow();
  const RunContext context = start_run(*workspace, options, trace);
  if (!std::ranges::all_of(values, is_all_on_host)) follow_default_stream(context);
  check(values, "input", interface().inputs());
  std::vector<AnyValue> results = run_partitions(model_.executor_for(shapes), values, context);
  end_run(*workspace);
  check(results, "output", interface().outputs());
  for (size_t i = 0; i < results.size() && makes_outputs_on_device(options); ++i) {
    if (results[i].is_map()) continue;
    results[i] = transformed(results[i], [&](const Tensor& result) {
      Tensor copy = device_output(i, result.type(), result.shape());
      context.stream.copy(result, copy);
      return copy;
    });
  }
  return results;
}

void Program::run_bound(const Workspace& workspace, std::vector<Tensor>& outputs, RunContext context,
                        const target::OutputPlacer* placer) const {
  const GraphExecutor& executor = model_.executor_for(workspace.shapes);
  if (const SubgraphExecutor* whole = executor.whole()) {
    context.placer = placer;
    const auto run_with = [&](const PlanPtr& plan) {
      for (size_t i = 0; i < outputs.size() && !device_api().is_host(); ++i) {
        const ir::Type& type = plan->plan().graph.outputs()[i].value->type();
        if (!outputs[i] && placer != nullptr) outputs[i] = (*placer)(i, type);
        if (!outputs[i] && context.options.outputs_on_device)
          outputs[i] = device_output(i, type.element(), type.shape());
      }
      const ScopedBlockCache blocks(context.blocks);
      const ScopedInterruption interruption({context.options.cancel, context.options.deadline});
      const std::optional<Ticket> ticket = take_ticket();
      return whole->run(*plan, workspace.inputs, outputs, context);
    };
    const PlanPtr shared = model_.class_plan_for(*whole, workspace.shapes);
    if (!shared || !run_with(shared)) run_with(model_.exact_plan_for(*whole, workspace.shapes));
    return;
  }

  std::vector<AnyValue> values;
  values.reserve(workspace.inputs.size());
  for (const Tensor* input : workspace.inputs) values.emplace_back(*input);
  const std::vector<AnyValue> results = run_partitions(executor, values, context);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& result = results[i].tensor();
    if (!outputs[i] && makes_outputs_on_device(context.options))
      outputs[i] = device_output(i, result.type(), result.shape());
    if (outputs[i]) {
      target::prepare_output(interface().outputs()[i].name, ir::Type::of(result), outputs[i]);
      context.stream.copy(result, outputs[i]);
    } else {
      outputs[i] = result;
    }
  }
}

/// Brings the inputs to the host, and returns results that own their memory.
std::vector<AnyValue> Program::run_partitions(const GraphExecutor& executor, std::span<const AnyValue> inputs,
                                              const RunContext& context) const {
  const ScopedFloatMode mode(FloatMode::standard());
  if (context.options.stream != nullptr) context.stream.follow(context.options.stream);
  const auto on_host = [&](const Tensor& tensor) {
    device_api().check(tensor);
    return tensor.is_on_host() ? tensor : download(tensor, context.stream);
  };
  ir::RunValues values;
  for (const AnyValue& input : inputs) values.emplace_back(transformed(input, on_host));
  const ScopedBlockCache blocks(context.blocks);
  const ScopedInterruption interruption({context.options.cancel, context.options.deadline});
  const std::optional<Ticket> ticket = take_ticket();
  std::vector<AnyValue> results;
  for (ir::RunValue& value : executor.run(values, context)) {
    const AnyValue result = std::exchange(value, {}).to_any();
    results.push_back(executor.is_unshared(results.size())
                          ? result
                          : transformed(result, [](const Tensor& tensor) { return tensor.clone(); }));
  }
  return results;
}

void Program::prepare(const InputShapes& shapes) const {
  const std::vector<const Shape*> ordered = interface().bind_all(shapes);
  const auto compile = [&] {
    // Use the prepared plans again, so that an eviction takes one that a failed call left behind.
    prepared_.for_each([&](compiler::ShapeKey known) { model_.preview(known); });
    for (const PartitionPreview& part : model_.preview(ordered)) {
      if (part.plan.compiled) part.plan.compiled->executable->prepare(*workspaces_.borrow()->stream);
    }
    if (setup_.options.strict) warm_up(ordered);
  };
  setup_.options.strict ? prepared_.add(ordered, compile) : compile();
  if (artifact::Store* store = model_.store()) store->flush();
}

/// A run on zeros allocates all that later runs reuse, and reads every page of the weights.
void Program::warm_up(compiler::ShapeKey shapes) const {
  require_one_plan(model_.optimized().for_shapes(shapes).graph);
  auto workspace = workspaces_.borrow();
  std::vector<Tensor> zeros;
  for (const Shape* shape : shapes) zeros.emplace_back(interface().inputs()[zeros.size()].type, *shape);
  workspace->shapes.assign(shapes.begin(), shapes.end());
  workspace->inputs.clear();
  for (const Tensor& input : zeros) workspace->inputs.push_back(&input);
  std::vector<Tensor> outputs(interface().outputs().size());
  workspace->extents.reserve(zeros.size() + outputs.size());
  try {
    run_bound(*workspace, outputs, start_run(*workspace, {}, nullptr));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidInput) throw;  // A model need not take zeros.
  }
  workspace->stream->host_arena().touch();
}

// There, a per-thread stream would be another one. With no stream, the run waits for them all.
RunOptions Program::for_another_thread(RunOptions options) const {
  if (device_api().is_per_thread(options.stream)) options.stream = nullptr;
  return options;
}

Inspection Program::inspect(const InputShapes& shapes) const {
  const std::vector<const Shape*> ordered = interface().bind(shapes);
  if (!compiler::is_complete(ordered)) return inspect_model(model_);
  require_prepared(ordered);
  return inspect_plans(model_, ordered);
}

std::string Program::draw_launches(const InputShapes& shapes) const {
  if (device_api().is_host())
    fail(ErrorCode::InvalidArgument, "the {} backend has no GPU, and so no launches", setup_.options.backend);
  const std::vector<const Shape*> ordered = interface().bind_all(shapes);
  require_prepared(ordered);
  return join(model_.preview(ordered), "", [](const PartitionPreview& part) {
    return part.plan.compiled ? part.plan.compiled->executable->draw_launches() : "";
  });
}

Profile Program::profile(const NamedTensors& inputs, int runs) const {
  const bool gives_tensors = std::ranges::all_of(
      interface().outputs(), [](const TensorInfo& info) { return info.kind == ValueKind::Tensor; });
  return profile_runs(*setup_.backend, runs, [&](Trace& trace) {
    if (!gives_tensors) return void(run_values({inputs.begin(), inputs.end()}, {}, &trace));
    std::vector<Tensor> outputs;
    run(inputs, outputs, {}, &trace);
  });
}

}  // namespace graphopt::runtime
