#include "bindings.h"

namespace graphopt::python {

nb::str to_python(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.begin(), std::ssize(text), "surrogateescape");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace graphopt::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature.
  using namespace graphopt::python;
  // A daemon thread may well hold a session when the interpreter ends.
  nb::set_leak_warnings(false);
  module.def("version", graphopt::version);
  bind_errors_and_log(module);
  bind_tensor(module);
  bind_options(module);
  bind_reports(module);
  bind_session(module);
}
