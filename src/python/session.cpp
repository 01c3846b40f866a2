#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/variant.h>

#include <algorithm>
#include <variant>

#include "bindings.h"

// Whatever may wait does so without the GIL: the thread that it waits for may want it, to log.

namespace graphopt::python {
namespace {

using namespace nb::literals;
using Value = std::variant<std::monostate, Tensor, std::vector<Tensor>>;

template <class T>
using ByName = std::vector<std::pair<nb::bytes, T>>;

template <class Result, class T, class Convert = std::identity>
Result renamed(const ByName<T>& items, Convert convert = {}) {
  Result result;
  for (const auto& [name, item] : items)
    result.insert(result.end(), {std::string(name.c_str(), name.size()), convert(item)});
  return result;
}

template <class Body>
auto without_gil(const Body& body) {
  const nb::gil_scoped_release released;
  return body();
}

RunOptions within(std::optional<double> seconds) {
  constexpr double kForever = 1e9;
  if (seconds && !(*seconds >= 0)) throw Error(ErrorCode::InvalidArgument, "a timeout is 0 seconds or more");
  if (!seconds || *seconds > kForever) return {};
  using Clock = std::chrono::steady_clock;
  return {.deadline = Clock::now() + duration_cast<Clock::duration>(std::chrono::duration<double>(*seconds))};
}

AnyValue to_any(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* sequence = std::get_if<std::vector<Tensor>>(&value)) return *sequence;
  return {};
}

Value from_any(const AnyValue& value) {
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
                        std::optional<double> timeout) {
  const auto named = renamed<NamedTensors>(inputs);
  without_gil([&] { session.run(named, outputs, within(timeout)); });
  return outputs;
}

std::vector<Value> run_values(const Session& session, const ByName<Value>& inputs,
                              std::optional<double> timeout) {
  const auto named = renamed<NamedValues>(inputs, to_any);
  const std::vector<AnyValue> results =
      without_gil([&] { return session.run_values(named, within(timeout)); });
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

}  // namespace

void bind_session(nb::module_& module) {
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
      .def("run", run, "inputs"_a, "outputs"_a, "timeout"_a.none())
      .def("run_values", run_values, "inputs"_a, "timeout"_a.none())
      .def("prepare", prepare)
      .def("inspect", inspect)
      .def("profile", profile);
}

}  // namespace graphopt::python
