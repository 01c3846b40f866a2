#include <graphopt/session.h>

#include "platform/weight_memory.h"
#include "runtime/call_with.h"
#include "runtime/load.h"
#include "runtime/overrides.h"
#include "runtime/program.h"
#include "runtime/run_queue.h"
#include "runtime/state/handle.h"

namespace graphopt {

struct __attribute__((visibility("hidden"))) Session::Impl {
  using Missing = runtime::Overrides::Missing;

  static std::shared_ptr<const Impl> load(const SessionOptions& options,
                                          absl::FunctionRef<artifact::ModelFile()> open) {
    return runtime::call_with(options, [&] {
      const ScopedWeightPages pages;
      return std::shared_ptr<const Impl>(new Impl(open(), options), unload);
    });
  }

  /// A child of fork() leaks a session that it cannot use, as freeing it could block or call a dead driver.
  static void unload(const Impl* impl) {
    if (is_torn_by_fork() || impl->has_lost_its_gpu()) return;
    const Busy busy;
    delete impl;
  }

  Impl(const artifact::ModelFile& file, const SessionOptions& options) {
    std::vector<importer::ExternalData> external;
    program = runtime::load_program(file, options, &external);
    if (!program->model().overridable_inputs().empty())
      overrides.emplace(*program, file.copy(options, external, Spool::Place::DiskIfLarge),
                        options.initializers);
  }

  template <class Body>
  auto call(const Body& body) const {
    return runtime::call_with(program->options(), [&] {
      if (has_lost_its_gpu()) target::DeviceApi::refuse_after_fork();
      return body(*program);
    });
  }

  /// Calls `body` with the program that takes the named inputs.
  template <class Named, class Body>
  auto call_for(const Named& inputs, const Body& body, Missing missing = Missing::RefuseIfStrict) const {
    return call([&](const runtime::Program& usual) {
      const auto other = overrides ? overrides->program_for(inputs, missing) : nullptr;
      return body(other ? *other : usual);
    });
  }

  /// On the host one run takes all the threads. A stream has an order of its own, and a custom op, which runs
  /// between plans, may count on ours. A strict session has prepared no second arena.
  runtime::Footprint footprint_of(const NamedTensors& inputs, const std::vector<Tensor>& outputs,
                                  const RunOptions& options) const {
    const bool may_overlap = !program->device_api().is_host() && options.stream == nullptr &&
                             program->model().fits_one_plan() && !program->options().strict;
    return may_overlap ? runtime::Footprint(inputs, outputs) : runtime::Footprint();
  }

  bool has_lost_its_gpu() const { return program->device_api().is_lost_to_fork(); }

  std::unique_ptr<const runtime::Program> program;
  std::optional<runtime::Overrides> overrides;
  runtime::StateLayouts layouts;
  mutable runtime::RunQueue queue{"graphopt-async"};  // Last, so that its runs end before the program does.
};

Session::Session(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Session::Session(const std::string& path, const SessionOptions& options)
    : Session(Impl::load(options, [&] { return artifact::ModelFile(path); })) {}

Session Session::from_memory(const void* bytes, size_t size, const SessionOptions& options) {
  if (bytes == nullptr && size > 0) fail(ErrorCode::InvalidArgument, "a null pointer cannot hold a model");
  return Session(Impl::load(
      options, [&] { return artifact::ModelFile::in_memory({static_cast<const char*>(bytes), size}); }));
}

const Session::Impl& Session::impl() const {
  if (!impl_) fail(ErrorCode::InvalidArgument, "the session has been moved from");
  return *impl_;
}

const std::vector<TensorInfo>& Session::inputs() const { return impl().program->interface().inputs(); }

const std::vector<TensorInfo>& Session::outputs() const { return impl().program->interface().outputs(); }

const std::vector<TensorInfo>& Session::overridable_inputs() const {
  return impl().program->model().overridable_inputs();
}

const ModelMetadata& Session::metadata() const { return impl().program->model().metadata(); }

const std::vector<std::string>& Session::warnings() const { return impl().program->warnings(); }

const SessionOptions& Session::options() const { return impl().program->options(); }

int Session::threads() const { return impl().program->threads(); }

Device Session::device() const { return impl().program->device(); }

Tensor Session::to_device(const Tensor& tensor) const {
  return impl().call([&](const runtime::Program& program) { return program.to_device(tensor); });
}

Tensor Session::to_host(const Tensor& tensor) const {
  return impl().call([&](const runtime::Program& program) { return program.to_host(tensor); });
}

std::vector<Tensor> Session::run(const NamedTensors& inputs, const RunOptions& options) const {
  return impl().call_for(inputs,
                         [&](const runtime::Program& program) { return program.run(inputs, options); });
}

void Session::run(const NamedTensors& inputs, std::vector<Tensor>& outputs, const RunOptions& options) const {
  impl().call_for(inputs, [&](const runtime::Program& program) { program.run(inputs, outputs, options); });
}

State Session::make_state(const std::vector<StateLink>& links) const {
  return impl().call([&](const runtime::Program& program) {
    return State(
        std::make_unique<State::Impl>(impl_, runtime::StateValues(impl_->layouts.get(program, links))));
  });
}

std::vector<Tensor> Session::run(const NamedTensors& inputs, State& state, const RunOptions& options) const {
  return impl().call([&](const runtime::Program& /*program*/) {
    if (state.impl().session != impl_)
      fail(ErrorCode::InvalidArgument, "the state belongs to another session");
    return state.impl().use([&](runtime::StateValues& values) { return values.run(inputs, options); });
  });
}

std::future<std::vector<Tensor>> Session::run_async(NamedTensors inputs, std::vector<Tensor> outputs,
                                                    const RunOptions& options) const {
  runtime::Footprint footprint = library_call([&] { return impl().footprint_of(inputs, outputs, options); });
  auto run = [&shared = impl(), inputs = std::move(inputs), outputs = std::move(outputs),
              options = impl().program->for_another_thread(options)]() mutable {
    shared.call_for(inputs, [&](const runtime::Program& program) { program.run(inputs, outputs, options); });
    return std::move(outputs);
  };
  return library_call([&] { return impl().queue.add(std::move(run), std::move(footprint)); });
}

std::vector<AnyValue> Session::run_values(const NamedValues& inputs, const RunOptions& options) const {
  return impl().call_for(
      inputs, [&](const runtime::Program& program) { return program.run_values(inputs, options); });
}

void Session::prepare(const InputShapes& shapes) const {
  impl().call_for(
      shapes, [&](const runtime::Program& program) { program.prepare(shapes); }, Impl::Missing::Compile);
}

Inspection Session::inspect(const InputShapes& shapes) const {
  return impl().call_for(shapes, [&](const runtime::Program& program) { return program.inspect(shapes); });
}

std::string Session::draw_launches(const InputShapes& shapes) const {
  return impl().call_for(shapes,
                         [&](const runtime::Program& program) { return program.draw_launches(shapes); });
}

Profile Session::profile(const NamedTensors& inputs, int runs) const {
  return impl().call_for(inputs,
                         [&](const runtime::Program& program) { return program.profile(inputs, runs); });
}

}  // namespace graphopt
