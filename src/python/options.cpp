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
      .def_rw("forbidden_algorithms", &Options::forbidden_algorithms)
      .def_rw("tune", &Options::tune)
      .def_rw("free_dimensions", &Options::free_dimensions)
      .def_rw("max_cached_plans", &Options::max_cached_plans)
      .def_rw("limits", &Options::limits)
      .def_rw("extra_outputs", &Options::extra_outputs)
      .def_rw("priority", &Options::priority)
      .def_rw("strict", &Options::strict)
      .def_rw("check_finite", &Options::check_finite)
      .def_rw("recompile", &Options::recompile)
      .def(
          "load", [](Options& self, const Path& path) -> Options& { return self.load(path); }, "path"_a,
          nb::rv_policy::none)
      .def("save", [](const Options& self, const Path& path) { self.save(path); }, "path"_a);
  bind_folder(options, "cache_dir", &Options::cache_dir);
  bind_folder(options, "data_folder", &Options::data_folder);
}

}  // namespace graphopt::python
