#include <graphopt/optimize.h>
#include <nanobind/stl/filesystem.h>

#include "bindings.h"

namespace graphopt::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

void bind_passes(nb::module_& module) {
  nb::class_<PassInfo>(module, "PassInfo")
      .def_ro("name", &PassInfo::name)
      .def_ro("aliases", &PassInfo::aliases)
      .def_ro("stage", &PassInfo::stage)
      .def_ro("on_by_default", &PassInfo::on_by_default)
      .def_ro("description", &PassInfo::description);
  module.def("available_passes", available_passes);

  nb::class_<PassSet>(module, "PassSet")
      .def(nb::init())
      .def_static("defaults", PassSet::defaults)
      .def_static("none", PassSet::none)
      .def_static("preset", PassSet::preset, "name"_a)
      .def("enable", &PassSet::enable, "name"_a, nb::rv_policy::none)
      .def("disable", &PassSet::disable, "name"_a, nb::rv_policy::none)
      .def("__contains__", &PassSet::contains)
      .def("names", &PassSet::names);
}

nb::object helper(const char* name) { return nb::module_::import_("graphopt._options").attr(name); }

/// Lists become tuples and tables read-only mappings, so that no change to a copy is lost in silence.
nb::object to_frozen(const OptionValue& value) {
  const auto convert = []<class T>(const T& data) -> nb::object {
    if constexpr (std::is_same_v<T, OptionValue::List>) {
      nb::list items;
      for (const OptionValue& item : data.items) items.append(to_frozen(item));
      return nb::tuple(items);
    } else if constexpr (std::is_same_v<T, OptionValue::Table>) {
      nb::dict table;
      for (size_t i = 0; i < data.keys.size(); ++i)
        table[to_python(data.keys[i])] = to_frozen(data.values[i]);
      return nb::module_::import_("types").attr("MappingProxyType")(table);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return to_python(data);
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      return nb::none();
    } else {
      return nb::cast(data);
    }
  };
  return std::visit(convert, value.data);
}

std::string bytes_in(nb::handle text) {
  const auto bytes = nb::cast<nb::bytes>(text);
  return {bytes.c_str(), bytes.size()};
}

/// From what _options.to_plain() returns.
OptionValue from_plain(nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) return {nb::cast<bool>(value)};
  if (nb::isinstance<nb::bytes>(value)) return {bytes_in(value)};
  if (nb::isinstance<nb::list>(value)) {
    OptionValue::List list;
    for (const nb::handle item : value) list.items.push_back(from_plain(item));
    return {std::move(list)};
  }
  if (nb::isinstance<nb::dict>(value)) {
    OptionValue::Table table;
    for (const auto& [key, item] : nb::borrow<nb::dict>(value)) {
      table.keys.push_back(bytes_in(key));
      table.values.push_back(from_plain(item));
    }
    return {std::move(table)};
  }
  if (int64_t whole = 0; nb::try_cast(value, whole, /*convert=*/false)) return {whole};
  return {nb::cast<double>(value)};
}

void bind_option(nb::class_<SessionOptions>& options, const OptionInfo& info) {
  options.def_prop_rw(
      info.name.c_str(),
      [name = info.name](nb::pointer_and_handle<SessionOptions> self) {
        return helper("attach")(to_frozen(get_option(*self.p, name)), self.h, name);
      },
      [name = info.name](SessionOptions& self, nb::handle value) {
        try {
          set_option(self, name, from_plain(helper("to_plain")(value)));
        } catch (const Error& error) {
          throw Error(error.code(), name + ": " + error.what());
        }
      },
      info.description.c_str());
}

/// Copies, as options outlive the arrays and are freed without the GIL.
std::map<std::string, Tensor> tensors_of(nb::handle arrays) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, tensor] :
       nb::cast<std::vector<std::pair<nb::bytes, Tensor>>>(helper("to_tensors")(arrays)))
    tensors[{name.c_str(), name.size()}] = tensor.clone();
  return tensors;
}

void add_initializers(SessionOptions& options, const std::vector<nb::object>& names,
                      const std::vector<nb::object>& values) {
  if (names.size() != values.size()) throw Error(ErrorCode::InvalidArgument, "each name needs one value");
  nb::dict arrays;
  for (size_t i = 0; i < names.size(); ++i) arrays[names[i]] = values[i];
  for (const auto& [name, tensor] : tensors_of(arrays)) options.initializers[name] = tensor;
}

void bind_initializers(nb::class_<SessionOptions>& options) {
  options
      .def_prop_rw(
          "initializers",
          [](nb::pointer_and_handle<SessionOptions> self) {
            nb::list tensors;
            for (const auto& [name, tensor] : self.p->initializers)
              tensors.append(nb::make_tuple(to_python(name), tensor.clone()));
            return helper("attach")(helper("to_arrays")(tensors), self.h, "initializers");
          },
          [](SessionOptions& self, nb::handle arrays) { self.initializers = tensors_of(arrays); })
      .def(
          "add_initializer",
          [](SessionOptions& self, const nb::object& name, const nb::object& value) {
            add_initializers(self, {name}, {value});
          },
          "name"_a, "value"_a)
      .def("add_external_initializers", add_initializers, "names"_a, "values"_a);
}

}  // namespace

void bind_options(nb::module_& module) {
  bind_passes(module);
  module.def("available_backends", available_backends);

  module.def("optimize_model", [](const Path& path, const Path& output, const SessionOptions& session) {
    const OptimizeOptions options{.session = session};
    const nb::gil_scoped_release released;
    optimize_model(path, output, options);
  });

  nb::class_<Limits>(module, "Limits")
      .def_rw("max_nodes", &Limits::max_nodes)
      .def_rw("max_nesting", &Limits::max_nesting)
      .def_rw("max_memory_bytes", &Limits::max_memory_bytes);

  using Options = SessionOptions;
  nb::class_<Options> options(module, "SessionOptions");
  options.def(nb::init())
      .def(nb::init<const Options&>())
      .def("copy", [](const Options& self) { return self; })
      .def_rw("intra_op_num_threads", &Options::threads)
      .def_rw("passes", &Options::passes)
      .def_rw("limits", &Options::limits)
      .def(
          "add_free_dimension_override_by_name",
          [](Options& self, const std::string& name, int64_t size) { self.free_dimensions[name] = size; },
          "name"_a, "size"_a)
      .def(
          "load", [](Options& self, const Path& path) -> Options& { return self.load(path); }, "path"_a,
          nb::rv_policy::none)
      .def("save", [](const Options& self, const Path& path) { self.save(path); }, "path"_a);
  bind_initializers(options);
  for (const OptionInfo& info : available_options()) {
    // The PassSet above stands for these.
    if (info.name != "passes" && info.name != "enable" && info.name != "disable") bind_option(options, info);
  }
}

}  // namespace graphopt::python
