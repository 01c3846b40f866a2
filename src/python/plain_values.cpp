#include "plain_values.h"

#include "dlpack.h"

namespace graphopt::python {

Tensor from_plain_array(nb::handle array) {
  if (nb::ndarray<nb::ro, nb::c_contig> numbers; nb::try_cast(array, numbers, /*convert=*/false))
    return read_host_array(numbers);
  if (!nb::cast<bool>(array.attr("dtype").attr("hasobject"))) return {};
  Tensor strings(ElementType::String, nb::cast<Shape>(array.attr("shape")));
  std::string* next = strings.data<std::string>();
  for (const nb::handle item : array.attr("flat")) {
    if (!nb::try_cast(item, *next++, /*convert=*/false)) return {};
  }
  return strings;
}

nb::object to_plain_array(Tensor tensor, nb::handle array_type) {
  if (tensor.type() != ElementType::String) return nb::cast(to_numpy(std::move(tensor)));
  nb::list strings;
  for (size_t i = 0; i < tensor.size(); ++i) strings.append(to_python(tensor.data<std::string>()[i]));
  nb::object array = array_type(tensor.size(), nb::handle(reinterpret_cast<PyObject*>(&PyBaseObject_Type)));
  array[nb::ellipsis()] = strings;
  return tensor.shape().size() == 1 ? array : array.attr("reshape")(tensor.shape());
}

nb::list to_dicts(const MapValue& maps) {
  std::vector<nb::object> keys;
  for (size_t i = 0; i < maps.keys.size(); ++i) {
    const bool is_text = maps.keys.type() == ElementType::String;
    keys.push_back(is_text ? nb::object(to_python(maps.keys.data<std::string>()[i]))
                           : nb::int_(maps.keys.data<int64_t>()[i]));
  }
  const auto* value = maps.values.data<float>();
  nb::list dicts;
  for (int64_t row = 0; row < maps.values.shape()[0]; ++row) {
    nb::dict dict;
    for (const nb::object& key : keys) dict[key] = nb::float_(*value++);
    dicts.append(dict);
  }
  return dicts;
}

}  // namespace graphopt::python
