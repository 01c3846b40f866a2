#include <cmath>

#include "onnx/ml/tables.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"

// The ops of ai.onnx.ml that prepare features, and those on maps.

namespace graphopt::importer {
namespace {

Value* as_floats(Translation& node) { return node.cast(node.input(0), ElementType::Float32); }

Values array_feature_extractor(Translation& node) {
  Value* x = node.input(0);
  if (node.rank_of(x) == 1) x = node.unsqueeze(x, {0});
  return {node("Gather", {x, node.reshape(node.input(1), node.constant(Ints{-1}))}, {{"axis", int64_t{-1}}})};
}

Values binarizer(Translation& node) {
  Value* x = node.as_real(node.input(0));
  Value* is_above = node("Greater", {x, node.scalar_like(x, node.take("threshold", 0.0F))});
  return {node.cast_like(node("Where", {node("IsNaN", {x}), x, node.cast_like(is_above, x)}), node.input(0))};
}

Values scaler(Translation& node) {
  const bool is_double = node.input(0)->type().element() == ElementType::Float64;
  Value* x = is_double ? node.input(0) : as_floats(node);
  for (const auto& [name, op] : {std::pair("offset", "Sub"), std::pair("scale", "Mul")}) {
    if (const Tensor list = take_list(node, {name}))
      x = node(op, {x, node.cast_like(node.constant(list), x)});
  }
  return {node.cast(x, ElementType::Float32)};
}

/// A row whose norm is zero stays as it is.
Values normalizer(Translation& node) {
  const auto norm = node.take<std::string>("norm", "MAX");
  if (norm != "MAX" && norm != "L1" && norm != "L2")
    node.refuse(ErrorCode::InvalidModel, "norm cannot be {}", quote(norm));
  Value* x = as_floats(node);
  Value* terms = norm == "MAX" ? x : norm == "L1" ? node("Abs", {x}) : node("Mul", {x, x});
  Value* size = node(norm == "MAX" ? "ReduceMax" : "ReduceSum", {terms, node.constant(Ints{-1})});
  if (norm == "L2") size = node("Sqrt", {size});
  Value* is_zero = node("Equal", {size, node.scalar_like(x, 0)});
  return {node("Div", {x, node("Where", {is_zero, node.scalar_like(x, 1), size})})};
}

Values imputer(Translation& node) {
  Value* x = node.input(0);
  const Tensor imputed = take_list(node, {"imputed_value_floats", "imputed_value_int64s"});
  if (!imputed) node.refuse(ErrorCode::InvalidModel, "it has no values to impute");
  const float real = node.take("replaced_value_float", 0.0F);
  const int64_t whole = node.take_int("replaced_value_int64", 0);
  const bool is_real = is_floating(x->type().element());
  Value* is_missing =
      is_real && std::isnan(real)
          ? node("IsNaN", {x})
          : node("Equal", {x, node.cast_like(is_real ? node.constant(real) : node.constant(whole), x)});
  return {node("Where", {is_missing, node.cast_like(node.constant(imputed), x), x})};
}

Value* first_columns(Translation& node, Value* rows, int64_t count) {
  return node("Slice", {rows, node.constant(Ints{0}), node.constant(Ints{count}), node.constant(Ints{-1})});
}

/// Each input is cut or padded to its stated width.
Values feature_vectorizer(Translation& node) {
  const Ints widths = node.take("inputdimensions", Ints{});
  if (widths.size() != node.inputs.size())
    node.refuse(ErrorCode::InvalidModel, "it has {} inputs, but {} inputdimensions", node.inputs.size(),
                widths.size());
  Values parts;
  for (const int64_t width : widths) {
    Value* x = node.cast(node.input(parts.size()), ElementType::Float32);
    Value* rows = node("Flatten", {x}, {{"axis", int64_t{node.rank_of(x) > 1 ? 1 : 0}}});
    parts.push_back(
        rows->dims()[1] == width
            ? rows
            : first_columns(node, node("Pad", {rows, node.constant(Ints{0, 0, 0, width})}), width));
  }
  return {node("Concat", parts, {{"axis", int64_t{1}}})};
}

Values one_hot_encoder(Translation& node) {
  const Tensor categories = take_list(node, {"cats_strings", "cats_int64s"});
  Value* x = node.input(0);
  if (x->type().element() != ElementType::String) x = node.cast(x, ElementType::Int64);
  Value* all = node.constant(ops::first_integers(static_cast<int64_t>(categories.size())));
  Value* positions = position_among(node, x, categories);
  if (node.take_int("zeros", 1) == 0)
    positions = node("Gather", {all, positions});  // Fails for an unknown one.
  return {node.cast(node("Equal", {node.unsqueeze(positions, {-1}), all}), ElementType::Float32)};
}

Tensor take_default(Translation& node, ElementType type) {
  Tensor word = tensor_of(node.take<std::string>("default_string", "_Unused"));
  const int64_t whole = node.take_int("default_int64", -1);
  const float real = node.take("default_float", -0.0F);
  if (Tensor stated = take_list(node, {"default_tensor"})) return stated;
  if (type == ElementType::String) return word;
  return is_floating(type) ? make_scalar(type, real) : make_tensor<int64_t>(type, {}, {whole});
}

/// From strings to integers or back, as the input's type says.
Value* either_way(Translation& node, const Tensor& strings, const Tensor& integers) {
  Value* x = node.input(0);
  return x->type().element() == ElementType::String
             ? look_up(node, x, strings, integers, take_default(node, ElementType::Int64))
             : look_up(node, x, integers, strings, take_default(node, ElementType::String));
}

Values category_mapper(Translation& node) {
  const Tensor strings = take_list(node, {"cats_strings"});
  return {either_way(node, strings, take_list(node, {"cats_int64s"}))};
}

Values label_encoder(Translation& node) {
  if (const Tensor classes = take_list(node, {"classes_strings"}))
    return {either_way(node, classes, make_list(ops::first_integers(static_cast<int64_t>(classes.size()))))};
  const Tensor keys = take_list(node, {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"});
  const Tensor values =
      take_list(node, {"values_tensor", "values_strings", "values_int64s", "values_floats"});
  if (!values) node.refuse(ErrorCode::InvalidModel, "it has no values");
  return {look_up(node, node.input(0), keys, values, take_default(node, values.type()))};
}

Values zip_map(Translation& node) {
  const Tensor keys = take_list(node, {"classlabels_strings", "classlabels_int64s"});
  if (!keys) node.refuse(ErrorCode::InvalidModel, "it has no class labels");
  return {node("ZipMap", {as_floats(node), node.constant(keys)})};
}

/// One row of `width`. A value whose position is `width` is dropped.
Value* scattered_row(Translation& node, Value* values, Value* positions, Value* filler, int64_t width) {
  Value* room = node.list({node("Expand", {filler, node.constant(Ints{width})}), filler});
  return node.unsqueeze(first_columns(node, node("ScatterElements", {room, positions, values}), width), {0});
}

Values dict_vectorizer(Translation& node) {
  const Tensor vocabulary = take_list(node, {"string_vocabulary", "int64_vocabulary"});
  const Values map = node.emit("UnzipMap", {node.input(0)}, {}, 2);
  return {scattered_row(node, map[1], position_among(node, map[0], vocabulary),
                        node.constant(Tensor(map[1]->type().element(), {1})),
                        static_cast<int64_t>(vocabulary.size()))};
}

Values cast_map(Translation& node) {
  const auto to = node.take<std::string>("cast_to", "TO_FLOAT");
  const auto form = node.take<std::string>("map_form", "DENSE");
  const int64_t width = node.take_int("max_map", 1);
  if ((to != "TO_FLOAT" && to != "TO_INT64" && to != "TO_STRING") || (form != "DENSE" && form != "SPARSE"))
    node.refuse(ErrorCode::InvalidModel, "it cannot cast {} in the form {}", quote(to), quote(form));
  const ElementType type = to == "TO_FLOAT"   ? ElementType::Float32
                           : to == "TO_INT64" ? ElementType::Int64
                                              : ElementType::String;
  const Values map = node.emit("UnzipMap", {node.input(0)}, {}, 2);
  Value* values = node.cast(map[1], type);
  if (form == "DENSE") {
    Value* order = node.emit("TopK", {map[0], node("Shape", {map[0]})}, {{"largest", int64_t{0}}}, 2)[1];
    return {node.unsqueeze(node("Gather", {values, order}), {0})};
  }
  Value* end = node.constant(width);
  Value* positions =
      node("Where", {node("Less", {map[0], node.constant(int64_t{0})}), end, node("Min", {map[0], end})});
  return {scattered_row(node, values, positions, node.cast(node.constant(Ints{0}), type), width)};
}

}  // namespace

Translators ml_feature_translators() {
  return {{"ArrayFeatureExtractor", array_feature_extractor},
          {"Binarizer", binarizer},
          {"CastMap", cast_map},
          {"CategoryMapper", category_mapper},
          {"DictVectorizer", dict_vectorizer},
          {"FeatureVectorizer", feature_vectorizer},
          {"Imputer", imputer},
          {"LabelEncoder", label_encoder},
          {"Normalizer", normalizer},
          {"OneHotEncoder", one_hot_encoder},
          {"Scaler", scaler},
          {"ZipMap", zip_map}};
}

}  // namespace graphopt::importer
