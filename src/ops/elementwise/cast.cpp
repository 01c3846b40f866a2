#include "ops/elementwise/cast.h"

#include <charconv>
#include <cmath>

#include "ops/registry.h"

namespace graphopt::ops {
namespace {

template <class Number>
std::optional<Number> parse_whole(std::string_view digits) {
  if (digits.starts_with('+')) digits.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

template <class Wide>
Wide parse(const std::string& digits) {
  if (const auto exact = parse_whole<Wide>(digits)) return *exact;
  const auto real = parse_whole<double>(digits);
  if (!real) fail(ErrorCode::InvalidInput, "the string {} is no number", quote(digits));
  return read_elements<Wide>(make_scalar(ElementType::Float64, *real))[0];
}

template <class Wide>
std::string number_text(Wide value, ElementType type) {
  if constexpr (std::is_floating_point_v<Wide>) {
    if (std::isnan(value)) return "NaN";
    if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
    if (type != ElementType::Float64) return text("{}", static_cast<float>(value));
  }
  return text("{}", value);
}

template <class Wide>
std::vector<Wide> read_numbers(const Tensor& tensor) {
  if (tensor.type() != ElementType::String) return read_elements<Wide>(tensor);
  std::vector<Wide> values(tensor.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = parse<Wide>(tensor.data<std::string>()[i]);
  return values;
}

}  // namespace

void Cast::infer(Inference& inference) const {
  const auto is_complex = [](ElementType type) {
    return type == ElementType::Complex64 || type == ElementType::Complex128;
  };
  if (inference.element(0) != to && (is_complex(inference.element(0)) || is_complex(to)))
    inference.reject("complex numbers cannot be cast");
  inference.set_dims(inference.dims(0));
  const auto& contents = inference.inputs()[0]->contents;
  if (contents && (to == ElementType::Int64 || to == ElementType::Int32)) inference.set_contents(*contents);
}

void Cast::compute(Inputs inputs, Outputs outputs) const {
  const ElementType from = inputs[0].type();
  if (is_narrow_float(to)) return write_narrow(outputs[0], read_numbers<double>(inputs[0]), narrowing);
  if (from == to) return copy_elements(inputs[0], outputs[0]);
  with_wide_type(from == ElementType::String ? to : from, [&]<class Wide>(Wide) {
    const std::vector<Wide> values = read_numbers<Wide>(inputs[0]);
    if (to != ElementType::String) return write_elements(outputs[0], values);
    for (size_t i = 0; i < values.size(); ++i)
      outputs[0].data<std::string>()[i] = number_text(values[i], from);
  });
}

void add_cast_ops(Registry& registry) { registry.add<Cast>(); }

}  // namespace graphopt::ops
