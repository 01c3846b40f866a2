#include "runtime/program.h"

#include <algorithm>

#include "base/fail.h"
#include "gpu/common/backend.h"
#include "gpu/common/lane.h"
#include "platform/float_mode.h"
#include "platform/log.h"
#include "runtime/finite.h"
#include "runtime/gpu/device_plan.h"
#include "runtime/gpu/tensors.h"
#include "target/timings.h"
#include "tensor/elements.h"

namespace graphopt::runtime {
namespace {

AnyValue transformed(const AnyValue& value, absl::FunctionRef<Tensor(const Tensor&)> transform) {
  if (!value.is_sequence()) return value.is_tensor() ? transform(value.tensor()) : value;
  std::vector<Tensor> sequence;
  std::ranges::transform(value.sequence(), std::back_inserter(sequence), transform);
  return sequence;
}

bool has_device_memory(const AnyValue& value) {
  if (value.is_sequence()) return !std::ranges::all_of(value.sequence(), &Tensor::is_on_host);
  return value.is_tensor() && !value.tensor().is_on_host();
}

/// The caller may still be writing an input there, or reading an output.
void follow_default_stream(const RunContext& context) {
  if (context.options.stream == nullptr) context.lane->queue().follow_default();
}

std::vector<std::string> warnings_about(const compiler::PreparedModel& model, const Setup& setup) {
  std::vector<std::string> warnings = setup.warnings;
  std::ranges::copy(model.summary.warnings, std::back_inserter(warnings));
  const TunedKernels& tuned = setup.options.tuned;
  const target::TimingStore* timings = setup.backend->timings();
  if (!tuned.choices.empty() && (timings == nullptr || !timings->scope().holds_for(tuned))) {
    warnings.push_back(text("the tuned kernels are passed over: they are for {}{}", quote(tuned.processor),
                            tuned.threads > 0 ? text(" with threads = {}", tuned.threads) : ""));
  }
  if (const gpu::Backend* gpu = gpu::Backend::of(*setup.backend);
      gpu != nullptr && gpu->is_for_products_only()) {
    warnings.push_back(
        text("{} flushes subnormal numbers, so it runs only convolutions and products; float16 "
             "precision lets it run the rest",
             gpu->driver().info().product));
  }
  return warnings;
}

}  // namespace

Program::Program(compiler::PreparedModel model, Setup setup, std::unique_ptr<cache::Store> store)
    : setup_(std::move(setup)),
      store_(std::move(store)),
      model_(std::move(model), setup_.options, *setup_.backend),
      warnings_(warnings_about(model_.prepared(), setup_)),
      interface_(model_.usual().graph, setup_.options.free_dimensions),
      compiler_{setup_.options, *setup_.backend,
                [this](ir::Graph graph) { return lower_and_store(std::move(graph)); }},
      usual_(model_.usual().graph, compiler_),
      prepared_(setup_.options.max_cached_plans) {
  setup_.options.initializers.clear();  // They may be views of the caller's memory.
  if (setup_.options.strict) require_one_plan(model_.usual().graph);
  for (const std::string& warning : warnings_) log_message(LogLevel::Warning, [&] { return warning; });
  if (has_fixed_shapes()) prepare({});
  is_loaded_ = true;
  if (!store_) return;
  if (!has_one_plan()) store_->save(model_.prepared(), cache::Plans::Many);
  if (std::string warning = store_->warning(); !warning.empty()) warnings_.push_back(std::move(warning));
}

const gpu::Driver* Program::driver() const {
  const gpu::Backend* gpu = gpu::Backend::of(*setup_.backend);
  return gpu != nullptr ? &gpu->driver() : nullptr;
}

gpu::Lane* Program::lane_of(Workspace& workspace) const {
  if (!workspace.lane && driver() != nullptr) workspace.lane = std::make_shared<gpu::Lane>(*driver());
  return workspace.lane.get();
}

bool Program::has_fixed_shapes() const { return compiler::is_complete(interface_.bind(InputShapes{})); }

Plan Program::lower_and_store(ir::Graph graph) const {
  if (!store_)
    return lower(std::move(graph), *setup_.backend, has_one_plan() ? Originals::Free : Originals::Keep);
  Plan plan = lower(std::move(graph), *setup_.backend);
  if (has_one_plan()) {
    const std::vector<ir::Value*> constants = model_.usual().graph.constants();
    for (const ir::Value* value : constants) value->constant()->drop_unused_prepacked();
    store_->save(model_.prepared(), cache::Plans::One);
    for (const ir::Value* value : constants) value->constant()->release_original();
  } else if (is_loaded_) {
    store_->add_forms_of(plan.graph);
  }
  return plan;
}

template <class Body>
auto Program::compiling_for(compiler::ShapeKey shapes, const Body& body) const {
  try {
    return body();
  } catch (...) {
    if (has_fixed_shapes()) throw;
    rethrow_blaming_input("with the input shapes " +
                          join(shapes, ", ", [](const Shape* shape) { return to_string(*shape); }));
  }
}

const Pipeline& Program::pipeline_for(compiler::ShapeKey shapes) const {
  const compiler::OptimizedGraph& optimized =
      *compiling_for(shapes, [&] { return &model_.for_shapes(shapes); });
  if (&optimized == &model_.usual()) return usual_;
  const std::scoped_lock lock(mutex_);
  return unguarded_ ? *unguarded_ : unguarded_.emplace(optimized.graph, compiler_);
}

RunContext Program::context_of(Workspace& workspace, const RunOptions& options, Trace* trace) const {
  if (options.stream != nullptr && driver() == nullptr)
    fail(ErrorCode::InvalidArgument, "a stream is given, but the {} backend has no GPU",
         setup_.options.backend);
  if (options.stream != nullptr && setup_.options.check_finite)
    fail(ErrorCode::InvalidArgument, "check_finite reads the tensors during the run, and so takes no stream");
  return {workspace.arena, options, lane_of(workspace), trace};
}

void Program::run(const NamedTensors& inputs, std::vector<Tensor>& outputs, const RunOptions& options,
                  Trace* trace) const {
  interface_.require_tensors();
  auto workspace = workspaces_.borrow();
  const std::vector<const Tensor*>& given = workspace->inputs;
  std::vector<const Shape*>& shapes = workspace->shapes;
  interface_.bind(inputs, workspace->inputs);
  shapes.clear();
  for (const Tensor* input : given) shapes.push_back(&input->shape());
  if (outputs.empty()) outputs.resize(interface_.outputs().size());
  interface_.check_writable(outputs, given);
  const RunContext context = context_of(*workspace, options, trace);
  interface_.check_each(given, outputs, [&](const Tensor& tensor) { check_device(tensor, driver()); });
  if (setup_.options.strict) prepared_.require(shapes);
  if (!std::ranges::all_of(given, &Tensor::is_on_host) || !std::ranges::all_of(outputs, &Tensor::is_on_host))
    follow_default_stream(context);

  for (size_t i = 0; i < given.size(); ++i) check_finite(*given[i], "input", interface_.inputs()[i]);
  run_bound(*workspace, outputs, context);
  for (size_t i = 0; i < outputs.size(); ++i) check_finite(outputs[i], "output", interface_.outputs()[i]);
}

std::optional<Ticket> Program::take_ticket() const {
  if (driver() != nullptr) return std::nullopt;
  return std::optional<Ticket>(std::in_place, setup_.options.priority, threads());
}

void Program::check_finite(const Tensor& tensor, std::string_view role, const TensorInfo& info) const {
  if (!setup_.options.check_finite) return;
  tensor.is_on_host() ? runtime::check_finite(tensor, role, info.name)
                      : runtime::check_finite(to_host(tensor), role, info.name);
}

void Program::run_bound(Workspace& workspace, std::vector<Tensor>& outputs, const RunContext& context) const {
  const std::vector<const Tensor*>& given = workspace.inputs;
  const compiler::ShapeKey shapes = workspace.shapes;
  const Pipeline& pipeline = pipeline_for(shapes);
  if (const Segment* whole = pipeline.whole()) {
    const SpecializationPtr compiled = compiling_for(shapes, [&] { return whole->specialization(shapes); });
    const std::optional<Ticket> ticket = take_ticket();
    return whole->run(*compiled, given, outputs, context);
  }

  ir::AnyValues values;
  for (const Tensor* input : given) values.emplace_back(*input);
  const ir::AnyValues results = run_stages(pipeline, std::move(values), context);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& result = results[i].tensor();
    if (!outputs[i]) {
      outputs[i] = result;
      continue;
    }
    prepare_output(interface_.outputs()[i].name, ir::Type::of(result), outputs[i]);
    outputs[i].is_on_host() ? copy_elements(result, outputs[i])
                            : upload(result, outputs[i], context.lane->queue());
  }
}

// Values pass between stages on the host.
ir::AnyValues Program::run_stages(const Pipeline& pipeline, ir::AnyValues inputs,
                                  const RunContext& context) const {
  const ScopedFloatMode mode(FloatMode::standard());
  if (context.options.stream != nullptr) context.lane->queue().follow(context.options.stream);
  for (AnyValue& input : inputs) {
    input = transformed(input, [&](const Tensor& tensor) {
      if (tensor.is_on_host()) return tensor;
      check_device(tensor, driver());
      Tensor copy = Tensor::uninitialized(tensor.type(), tensor.shape());
      download(tensor, copy, context.lane->queue());
      return copy;
    });
  }
  const std::optional<Ticket> ticket = take_ticket();
  ir::AnyValues results = pipeline.run(std::move(inputs), context);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!pipeline.is_fresh(i))
      results[i] = transformed(results[i], [](const Tensor& tensor) { return tensor.clone(); });
  }
  return results;
}

void Program::run(const NamedTensors& inputs, std::vector<Tensor>& outputs, const RunOptions& options) const {
  run(inputs, outputs, options, nullptr);
}

std::vector<Tensor> Program::run(const NamedTensors& inputs, const RunOptions& options) const {
  std::vector<Tensor> outputs;
  run(inputs, outputs, options);
  return outputs;
}

std::vector<AnyValue> Program::run_values(const NamedValues& inputs, const RunOptions& options) const {
  const ir::AnyValues values = interface_.bind(inputs);
  const Shape none;
  std::vector<const Shape*> shapes;
  for (const AnyValue& value : values) shapes.push_back(value.is_tensor() ? &value.tensor().shape() : &none);
  if (setup_.options.strict) prepared_.require(shapes);
  const auto check = [&](const ir::AnyValues& all, std::string_view role,
                         const std::vector<TensorInfo>& infos) {
    for (size_t i = 0; setup_.options.check_finite && i < all.size(); ++i) {
      transformed(all[i], [&](const Tensor& tensor) {
        check_finite(tensor, role, infos[i]);
        return tensor;
      });
    }
  };
  auto workspace = workspaces_.borrow();
  const RunContext context = context_of(*workspace, options, nullptr);
  if (context.lane != nullptr && std::ranges::any_of(values, has_device_memory))
    follow_default_stream(context);
  check(values, "input", interface_.inputs());
  ir::AnyValues results = run_stages(pipeline_for(shapes), values, context);
  check(results, "output", interface_.outputs());
  return results;
}

std::vector<const Shape*> Program::all_shapes(const InputShapes& shapes) const {
  std::vector<const Shape*> ordered = interface_.bind(shapes);
  if (const auto absent = std::ranges::find(ordered, nullptr); absent != ordered.end()) {
    const TensorInfo& info = interface_.inputs()[absent - ordered.begin()];
    fail(ErrorCode::InvalidInput, "the input {} is {}, so its shape must be given", quote(info.name),
         compiler::declared_type(info));
  }
  return ordered;
}

Forecast Program::foresee(compiler::ShapeKey shapes) const {
  const Pipeline& pipeline = pipeline_for(shapes);
  return compiling_for(shapes, [&] { return pipeline.foresee(shapes); });
}

/// A run makes all that later ones reuse, and reads every page of the weights.
void Program::rehearse(compiler::ShapeKey shapes) const {
  require_one_plan(model_.for_shapes(shapes).graph);
  auto workspace = workspaces_.borrow();
  std::vector<Tensor> zeros;
  for (const Shape* shape : shapes) zeros.emplace_back(interface_.inputs()[zeros.size()].type, *shape);
  workspace->shapes.assign(shapes.begin(), shapes.end());
  workspace->inputs.clear();
  for (const Tensor& input : zeros) workspace->inputs.push_back(&input);
  std::vector<Tensor> outputs(interface_.outputs().size());
  try {
    run_bound(*workspace, outputs, context_of(*workspace, {}, nullptr));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidInput) throw;  // A model need not take zeros.
  }
  workspace->arena.touch();
}

void Program::prepare(const InputShapes& shapes) const {
  const std::vector<const Shape*> ordered = all_shapes(shapes);
  const auto compile = [&] {
    // If a plan must go, then that of an earlier call that failed.
    prepared_.for_each([&](compiler::ShapeKey known) { foresee(known); });
    for (const SpecializationPtr& compiled : foresee(ordered).plans) {
      if (const DevicePlan* device_plan = compiled->executor.device_plan())
        lane_of(*workspaces_.borrow())->replayer(device_plan->whole());
    }
    if (setup_.options.strict) rehearse(ordered);
  };
  setup_.options.strict ? prepared_.add(ordered, compile) : compile();
  if (store_) store_->flush();
}

RunOptions Program::for_another_thread(RunOptions options) const {
  if (driver() != nullptr && driver()->is_per_thread(options.stream)) options.stream = nullptr;
  return options;
}

Device Program::device() const { return driver() != nullptr ? driver()->info().device : Device(); }

Tensor Program::to_device(const Tensor& tensor) const {
  if (driver() == nullptr || !tensor) return to_host(tensor);
  const Tensor source = tensor.is_on_host() ? tensor : to_host(tensor);
  Tensor copy = allocate_on_device(source.type(), source.shape(), *driver());
  upload(source, copy, lane_of(*workspaces_.borrow())->queue());
  return copy;
}

Tensor Program::to_host(const Tensor& tensor) const {
  if (tensor.is_on_host()) return tensor.clone();
  guarded([] { return "the tensor cannot be copied"; }, [&] { check_device(tensor, driver()); });
  Tensor copy = Tensor::uninitialized(tensor.type(), tensor.shape());
  auto workspace = workspaces_.borrow();
  gpu::Queue& queue = lane_of(*workspace)->queue();
  queue.follow_default();
  download(tensor, copy, queue);
  return copy;
}

}  // namespace graphopt::runtime
