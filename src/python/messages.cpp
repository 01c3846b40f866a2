#include "bindings.h"

namespace graphopt::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("graphopt._errors").attr("Error");
    const nb::object instance = type(to_python(error.what()), to_string(error.code()));
    PyErr_SetObject(type.ptr(), instance.ptr());
  }
}

void log_to_python(LogLevel level, std::string_view message) {
  const nb::gil_scoped_acquire gil;
  const nb::object logger = nb::module_::import_("logging").attr("getLogger")("graphopt");
  try {
    logger.attr(level == LogLevel::Warning ? "warning" : "info")("%s", to_python(message));
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(logger);
  }
}

}  // namespace

void bind_errors_and_log(nb::module_& module) {
  nb::register_exception_translator(translate);
  module.def("forward_log", [](bool is_on) { set_log_callback(is_on ? log_to_python : LogCallback()); });
}

}  // namespace graphopt::python
