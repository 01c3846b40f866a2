#pragma once

#include <graphopt/graphopt.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

// graphopt._core: the library as it is. What makes it pleasant is written in Python, in graphopt/.

namespace graphopt::python {

namespace nb = nanobind;

/// A model's names and texts need not be UTF-8. Stray bytes become surrogates, as in Python's file names.
nb::str to_python(std::string_view text);

void bind_errors_and_log(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_options(nb::module_& module);
void bind_reports(nb::module_& module);
void bind_session(nb::module_& module);

/// A getter for a string member.
template <class Owner>
auto text_of(std::string Owner::* member) {
  return [member](const Owner& owner) { return to_python(owner.*member); };
}

inline nb::list to_python(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_python(text));
  return list;
}

}  // namespace graphopt::python
