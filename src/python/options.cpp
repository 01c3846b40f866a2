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

void bind_folder(nb::class_<SessionOptions>& options, const char* name,
                 std::string SessionOptions::* member) {
  options.def_prop_rw(name, text_of(member),
                      [member](SessionOptions& self, const Path& path) { self.*member = path; });
}

nb::object helper(const char* name) { return nb::module_::import_("graphopt._options").attr(name); }

/// Python gets a copy, which writes its changes back.
template <class Container>
void bind_container(nb::class_<SessionOptions>& options, const char* name,
                    Container SessionOptions::* member) {
  options.def_prop_rw(
      name,
      [=](nb::pointer_and_handle<SessionOptions> self) {
        return helper("attach")(nb::cast(self.p->*member, nb::rv_policy::copy), self.h, name);
      },
      [=](SessionOptions& self, Container value) { self.*member = std::move(value); });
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

  nb::class_<Limits>(module, "Limits")
      .def_rw("max_nodes", &Limits::max_nodes)
      .def_rw("max_nesting", &Limits::max_nesting)
      .def_rw("max_memory_bytes", &Limits::max_memory_bytes);

  using Options = SessionOptions;
  nb::class_<Options> options(module, "SessionOptions");
  options.def(nb::init())
      .def("copy", [](const Options& self) { return self; })
      .def_prop_rw(
          "backend", [](const Options& self) -> const std::string& { return self.backend; },
          [](Options& self, const std::string& name) { self.backend = name; })
      .def_rw("threads", &Options::threads)
      .def_rw("intra_op_num_threads", &Options::threads)
      .def_rw("passes", &Options::passes)
      .def_prop_rw(
          "precision", [](const Options& self) { return to_string(self.precision); },
          [](Options& self, std::string_view name) { self.precision = precision_named(name); })
      .def_rw("forced_algorithm", &Options::forced_algorithm)
      .def_rw("tune", &Options::tune)
      .def_rw("max_cached_plans", &Options::max_cached_plans)
      .def_rw("limits", &Options::limits)
      .def_rw("priority", &Options::priority)
      .def_rw("strict", &Options::strict)
      .def_rw("check_finite", &Options::check_finite)
      .def_rw("recompile", &Options::recompile)
      .def_rw("map_weights", &Options::map_weights)
      .def(
          "add_free_dimension_override_by_name",
          [](Options& self, const std::string& name, int64_t size) { self.free_dimensions[name] = size; },
          "name"_a, "size"_a)
      .def(
          "load", [](Options& self, const Path& path) -> Options& { return self.load(path); }, "path"_a,
          nb::rv_policy::none)
      .def("save", [](const Options& self, const Path& path) { self.save(path); }, "path"_a);
  bind_container(options, "forbidden_algorithms", &Options::forbidden_algorithms);
  bind_container(options, "free_dimensions", &Options::free_dimensions);
  bind_container(options, "extra_outputs", &Options::extra_outputs);
  bind_initializers(options);
  bind_folder(options, "cache_dir", &Options::cache_dir);
  bind_folder(options, "data_folder", &Options::data_folder);
}

}  // namespace graphopt::python
