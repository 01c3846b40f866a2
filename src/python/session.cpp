#include <graphopt/packages.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/variant.h>

#include <algorithm>
#include <bit>
#include <variant>

#include "bindings.h"
#include "keyboard_interrupt.h"
#include "plain_values.h"

// Whatever may wait does so without the GIL: the thread that it waits for may want it, to log.

namespace graphopt::python {
namespace {

using namespace nb::literals;
using Value = std::variant<std::monostate, Tensor, MapValue, std::vector<Tensor>>;

template <class T>
using ByName = std::vector<std::pair<nb::bytes, T>>;

std::string as_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <class Result, class T, class Convert = std::identity>
Result renamed(const ByName<T>& items, Convert convert = {}) {
  Result result;
  for (const auto& [name, item] : items) result.insert(result.end(), {as_string(name), convert(item)});
  return result;
}

template <class Body>
auto without_gil(const Body& body) {
  const nb::gil_scoped_release released;
  return body();
}

RunOptions run_options(std::optional<double> seconds, const Cancellation* cancel, uintptr_t stream,
                       bool outputs_on_device) {
  constexpr double kForever = 1e9;
  if (seconds && !(*seconds >= 0)) throw Error(ErrorCode::InvalidArgument, "a timeout is 0 seconds or more");
  RunOptions options{.cancel = cancel != nullptr ? &cancel->flag : nullptr,
                     .stream = std::bit_cast<void*>(stream),
                     .outputs_on_device = outputs_on_device};
  using Clock = std::chrono::steady_clock;
  if (seconds && *seconds <= kForever)
    options.deadline = Clock::now() + duration_cast<Clock::duration>(std::chrono::duration<double>(*seconds));
  return options;
}

AnyValue to_any(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* sequence = std::get_if<std::vector<Tensor>>(&value)) return *sequence;
  if (const auto* map = std::get_if<MapValue>(&value)) return *map;
  return {};
}

Value from_any(const AnyValue& value) {
  if (value.is_map()) return value.map();
  if (value.is_tensor()) return value.tensor();
  return value.is_sequence() ? Value(value.sequence()) : Value();
}

// Options come by value, as another thread may change Python's during a load.
// NOLINTBEGIN(performance-unnecessary-value-param)
Session open(const std::filesystem::path& path, SessionOptions options) {
  return without_gil([&] { return Session(path, options); });
}

Session from_memory(const nb::bytes& model, SessionOptions options) {
  const std::string_view bytes(model.c_str(), model.size());
  return without_gil([&] { return Session::from_memory(bytes.begin(), bytes.size(), options); });
}
// NOLINTEND(performance-unnecessary-value-param)

std::vector<Tensor> run(const Session& session, const ByName<Tensor>& inputs, std::vector<Tensor> outputs,
                        std::optional<double> timeout, const Cancellation* cancel, uintptr_t stream,
                        bool outputs_on_device) {
  const auto named = renamed<NamedTensors>(inputs);
  run_interruptibly(run_options(timeout, cancel, stream, outputs_on_device),
                    [&](const RunOptions& options) { session.run(named, outputs, options); });
  return outputs;
}

/// The usual call, with no Python in between. None, before anything runs, unless each input is one of
/// NumPy's arrays that from_plain_array() takes. The outputs must be fit for to_plain_array(), or be a
/// ZipMap's.
nb::object run_arrays(const Session& session, const nb::dict& inputs, nb::handle array_type, bool gives_maps,
                      std::optional<double> timeout, const Cancellation* cancel) {
  NamedTensors named;
  for (const auto& [key, value] : inputs) {
    std::string name;
    Tensor tensor = value.type().is(array_type) ? from_plain_array(value) : Tensor();
    if (!tensor || !nb::try_cast(key, name)) return nb::none();
    named.emplace_back(std::move(name), std::move(tensor));
  }
  std::vector<Tensor> tensors;
  std::vector<AnyValue> values;
  run_interruptibly(run_options(timeout, cancel, 0, false), [&](const RunOptions& options) {
    if (!gives_maps) return session.run(named, tensors, options);
    values = session.run_values({named.begin(), named.end()}, options);
  });
  nb::list results;
  for (Tensor& tensor : tensors) results.append(to_plain_array(std::move(tensor), array_type));
  for (const AnyValue& value : values)
    results.append(value.is_map() ? to_dicts(value.map()) : to_plain_array(value.tensor(), array_type));
  return results;
}

State make_state(const Session& session, const ByName<nb::bytes>& links) {
  std::vector<StateLink> named;
  for (const auto& [output, input] : links) named.push_back({as_string(output), as_string(input)});
  return without_gil([&] { return session.make_state(named); });
}

std::optional<Tensor> unless_empty(Tensor tensor) {
  return tensor ? std::optional(std::move(tensor)) : std::nullopt;
}

std::vector<std::optional<Tensor>> run_state(const Session& session, const ByName<Tensor>& inputs,
                                             State& state, std::optional<double> timeout,
                                             const Cancellation* cancel, uintptr_t stream,
                                             bool outputs_on_device) {
  const auto named = renamed<NamedTensors>(inputs);
  std::vector<std::optional<Tensor>> results;
  run_interruptibly(run_options(timeout, cancel, stream, outputs_on_device), [&](const RunOptions& options) {
    std::ranges::transform(session.run(named, state, options), std::back_inserter(results), unless_empty);
  });
  return results;
}

std::optional<Tensor> get_from_state(const State& state, const nb::bytes& input) {
  const std::string name = as_string(input);
  return unless_empty(without_gil([&] { return state.get(name); }));
}

void set_in_state(State& state, const nb::bytes& input, const Tensor& tensor) {
  const std::string name = as_string(input);
  without_gil([&] { state.set(name, tensor); });
}

std::vector<Value> run_values(const Session& session, const ByName<Value>& inputs,
                              std::optional<double> timeout, const Cancellation* cancel, uintptr_t stream,
                              bool outputs_on_device) {
  const auto named = renamed<NamedValues>(inputs, to_any);
  std::vector<AnyValue> results;
  run_interruptibly(run_options(timeout, cancel, stream, outputs_on_device),
                    [&](const RunOptions& options) { results = session.run_values(named, options); });
  std::vector<Value> values(results.size());
  std::ranges::transform(results, values.begin(), from_any);
  return values;
}

void prepare(const Session& session, const ByName<Shape>& shapes) {
  const auto named = renamed<InputShapes>(shapes);
  without_gil([&] { session.prepare(named); });
}

Inspection inspect(const Session& session, const ByName<Shape>& shapes) {
  const auto named = renamed<InputShapes>(shapes);
  return without_gil([&] { return session.inspect(named); });
}

std::vector<StepReport> profile(const Session& session, const ByName<Tensor>& inputs, int runs) {
  const auto named = renamed<NamedTensors>(inputs);
  return without_gil([&] { return session.profile(named, runs).steps; });
}

void name_package_folders(const std::vector<nb::bytes>& folders) {
  std::vector<std::string> paths;
  paths.reserve(folders.size());
  for (const nb::bytes& folder : folders) paths.emplace_back(folder.c_str(), folder.size());
  without_gil([&] { set_package_folders(std::move(paths)); });
}

}  // namespace

void bind_session(nb::module_& module) {
  module.def("set_package_folders", name_package_folders);
  nb::class_<Cancellation>(module, "Cancellation")
      .def(nb::init())
      .def_prop_rw("is_set", [](const Cancellation& self) { return self.flag.load(); }, &Cancellation::set);
  nb::class_<MapValue>(module, "Map")
      .def(nb::init<Tensor, Tensor>())
      .def_ro("keys", &MapValue::keys)
      .def_ro("values", &MapValue::values)
      .def("to_dicts", to_dicts);
  nb::class_<State>(module, "State")
      .def_prop_ro("length", &State::length)
      .def("reset", &State::reset)
      .def("truncate", &State::truncate, nb::call_guard<nb::gil_scoped_release>())
      .def("fork", &State::fork, nb::call_guard<nb::gil_scoped_release>())
      .def("get", get_from_state)
      .def("set", set_in_state);
  nb::class_<Session>(module, "Session")
      .def_static("open", open)
      .def_static("from_memory", from_memory)
      .def_prop_ro("inputs", &Session::inputs, nb::rv_policy::copy)
      .def_prop_ro("overridable_inputs", &Session::overridable_inputs, nb::rv_policy::copy)
      .def_prop_ro("options", &Session::options, nb::rv_policy::copy)
      .def_prop_ro("outputs", &Session::outputs, nb::rv_policy::copy)
      .def_prop_ro("metadata", &Session::metadata, nb::rv_policy::copy)
      .def_prop_ro("warnings", [](const Session& session) { return to_python(session.warnings()); })
      .def_prop_ro("threads", &Session::threads)
      .def_prop_ro("device", [](const Session& session) { return to_string(session.device()); })
      .def("run", run, "inputs"_a, "outputs"_a, "timeout"_a.none(), "cancel"_a.none(), "stream"_a,
           "outputs_on_device"_a)
      .def("run_arrays", run_arrays, "inputs"_a, "array_type"_a, "gives_maps"_a, "timeout"_a.none(),
           "cancel"_a.none())
      .def("run_values", run_values, "inputs"_a, "timeout"_a.none(), "cancel"_a.none(), "stream"_a,
           "outputs_on_device"_a)
      .def("make_state", make_state)
      .def("run_state", run_state, "inputs"_a, "state"_a, "timeout"_a.none(), "cancel"_a.none(), "stream"_a,
           "outputs_on_device"_a)
      .def("to_device", &Session::to_device, nb::call_guard<nb::gil_scoped_release>())
      .def("to_host", &Session::to_host, nb::call_guard<nb::gil_scoped_release>())
      .def("prepare", prepare)
      .def("inspect", inspect)
      .def("profile", profile);
}

}  // namespace graphopt::python
