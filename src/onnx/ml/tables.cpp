#include "onnx/ml/tables.h"

#include <algorithm>

#include "ops/common/axes.h"
#include "ops/ml/lookup.h"
#include "tensor/elements.h"

namespace graphopt::importer {
namespace {

Tensor with_key_type(const Tensor& keys) {
  if (keys.type() == ElementType::String) return keys;
  return is_floating(keys.type())
             ? make_tensor(ElementType::Float64, keys.shape(), read_elements<double>(keys))
             : make_list(read_elements<int64_t>(keys));
}

/// The positions of the distinct keys, in the order that Lookup needs.
Ints key_order(const Tensor& keys) {
  return ops::Lookup::with_key_type(keys.type(), [&]<class Key>(const Key&) {
    const auto less = [all = keys.data<Key>()](int64_t a, int64_t b) {
      return ops::Lookup::key_less(all[a], all[b]);
    };
    Ints order = ops::first_integers(static_cast<int64_t>(keys.size()));
    std::ranges::reverse(order);
    std::ranges::stable_sort(order, less);
    order.erase(
        std::ranges::unique(order, [&](int64_t a, int64_t b) { return !less(a, b) && !less(b, a); }).begin(),
        order.end());
    return order;
  });
}

/// With `spare` more elements at its end.
Tensor picked(const Tensor& list, const Ints& order, int64_t spare) {
  Tensor result(list.type(), {std::ssize(order) + spare});
  for (size_t i = 0; i < order.size(); ++i) copy_elements(list, order[i], result, i);
  return result;
}

}  // namespace

Tensor take_list(Translation& node, std::initializer_list<std::string> names) {
  Tensor list;
  for (const std::string& name : names) {
    const std::optional<Attribute> stated = node.take(name);
    if (!stated || list) continue;
    const Tensor tensor = node.in_context([&] { return tensor_of(*stated); });
    if (tensor.size() > 0) list = tensor.reshaped({static_cast<int64_t>(tensor.size())});
  }
  return list;
}

std::vector<double> take_reals(Translation& node, const std::string& name) {
  const Tensor list = take_list(node, {name + "_as_tensor", name});
  if (list && !is_computable(list.type())) node.refuse(ErrorCode::InvalidModel, "{} must be numbers", name);
  return list ? read_elements<double>(list) : std::vector<double>();
}

Value* look_up(Translation& node, Value* x, const Tensor& keys, const Tensor& values,
               const Tensor& fallback) {
  if (!keys || !values || keys.size() != values.size())
    node.refuse(ErrorCode::InvalidModel, "it has {} keys, but {} values", keys.size(), values.size());
  if (fallback.type() != values.type() || fallback.size() != 1)
    node.refuse(ErrorCode::InvalidModel, "its default must be one {}", values.type());
  const ElementType given = x->type().element();
  if ((given == ElementType::String) != (keys.type() == ElementType::String) ||
      (keys.type() != ElementType::String &&
       (!is_computable(keys.type()) || is_floating(given) != is_floating(keys.type()))))
    node.refuse(ErrorCode::InvalidModel, "its keys are {}, but its input is {}", keys.type(), given);
  const Tensor wide = with_key_type(keys);
  const Ints order = key_order(wide);
  Tensor table = picked(values, order, 1);
  copy_elements(fallback, 0, table, order.size());
  Value* positions = node("Lookup", {node.cast(x, wide.type()), node.constant(picked(wide, order, 0))});
  return node("Gather", {node.constant(table), positions});
}

Value* position_among(Translation& node, Value* x, const Tensor& keys) {
  const auto count = static_cast<int64_t>(keys.size());
  return look_up(node, x, keys, make_list(ops::first_integers(count)), make_list({count}));
}

}  // namespace graphopt::importer
