#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/letter_case.h"
#include "ops/elementwise/elementwise.h"
#include "ops/registry.h"
#include "platform/memory.h"

namespace graphopt::ops {
namespace {

using ir::Strings;

std::span<const std::string> strings_of(const Tensor& tensor) {
  return {tensor.data<std::string>(), tensor.size()};
}

struct StringConcat : Definition<StringConcat> {
  static constexpr std::string_view kName = "StringConcat";

  static Signature describe() { return {.inputs = {kStrings, kStrings}}; }
  void infer(Inference& inference) const override { infer_broadcast(inference); }

  void compute(Inputs inputs, Outputs outputs) const override {
    const Tensor heads = expanded(inputs[0], outputs[0].shape());
    const Tensor tails = expanded(inputs[1], outputs[0].shape());
    std::ranges::transform(strings_of(heads), strings_of(tails), outputs[0].data<std::string>(),
                           [](const std::string& head, const std::string& tail) {
                             check_memory_limit(head.size() + tail.size());
                             return head + tail;
                           });
  }
};

/// The results are each string's parts, padded with empty ones, and their number.
struct StringSplit : Definition<StringSplit, ir::SelfSizingOp> {
  static constexpr std::string_view kName = "StringSplit";
  std::string delimiter;  // Empty stands for any run of white space.
  std::optional<int64_t> maxsplit;

  Fields fields() { return {{"delimiter", delimiter}, {"maxsplit", maxsplit}}; }
  static Signature describe() { return {.inputs = {kStrings}, .max_outputs = 2}; }
  ElementType result_type(size_t output, ElementType data) const override {
    return output == 0 ? data : ElementType::Int64;
  }

  void infer(Inference& inference) const override {
    Dims dims = inference.dims(0);
    if (inference.output_count() > 1) inference.set_dims(dims, 1);
    dims.push_back(Dim::unknown());
    inference.set_dims(std::move(dims));
  }

  Strings split(std::string_view rest) const {
    constexpr std::string_view kSpace = " \t\n\v\f\r";
    if (delimiter.empty()) rest = rest.substr(0, rest.find_last_not_of(kSpace) + 1);
    Strings parts;
    if (rest.empty()) return parts;
    for (size_t end = 0; end != std::string_view::npos;
         rest.remove_prefix(std::min(end + delimiter.size(), rest.size()))) {
      if (delimiter.empty()) rest.remove_prefix(rest.find_first_not_of(kSpace));
      end = delimiter.empty() ? rest.find_first_of(kSpace) : rest.find(delimiter);
      if (std::ssize(parts) == maxsplit) end = std::string_view::npos;
      parts.emplace_back(rest.substr(0, end));
    }
    return parts;
  }

  std::vector<Tensor> produce(Inputs inputs, size_t /*output_count*/) const override {
    std::vector<Strings> rows;
    Ints counts;
    for (const std::string& whole : strings_of(inputs[0]))
      counts.push_back(std::ssize(rows.emplace_back(split(whole))));
    Shape shape = inputs[0].shape();
    shape.push_back(counts.empty() ? 0 : std::ranges::max(counts));
    Tensor parts(ElementType::String, shape);
    for (size_t i = 0; i < rows.size(); ++i)
      std::ranges::move(rows[i], parts.data<std::string>() + i * shape.back());
    return {parts, make_tensor(ElementType::Int64, inputs[0].shape(), counts)};
  }
};

/// Drops stop words and changes the letter case, by Unicode's simple rules whatever the locale.
struct StringNormalizer : Definition<StringNormalizer, ir::SelfSizingOp> {
  static constexpr std::string_view kName = "StringNormalizer";
  enum class Action : uint8_t { None, Lower, Upper };
  static constexpr std::array<std::string_view, 3> kActions{"NONE", "LOWER", "UPPER"};
  Action action = Action::None;
  bool is_case_sensitive = false;
  std::string locale;
  Strings stopwords;

  Fields fields() {
    return {{"case_change_action", action, kActions},
            {"is_case_sensitive", is_case_sensitive},
            {"locale", locale},
            {"stopwords", stopwords}};
  }
  static Signature describe() { return {.inputs = {kStrings}}; }

  void infer(Inference& inference) const override {
    const Dims dims = inference.rank(0) == 1 ? Dims{Dim::unknown()} : Dims{1, Dim::unknown()};
    inference.require_dims(0, dims);
    inference.set_dims(dims);
  }

  std::vector<Tensor> produce(Inputs inputs, size_t /*output_count*/) const override {
    const auto key = [&](const std::string& word) { return is_case_sensitive ? word : to_lower(word); };
    std::set<std::string> dropped;
    for (const std::string& word : stopwords) dropped.insert(key(word));
    Strings kept;
    for (const std::string& word : strings_of(inputs[0])) {
      if (!dropped.empty() && dropped.contains(key(word))) continue;
      kept.push_back(action == Action::Lower   ? to_lower(word)
                     : action == Action::Upper ? to_upper(word)
                                               : word);
    }
    if (kept.empty()) kept.emplace_back();
    Shape shape = inputs[0].shape();
    shape.back() = std::ssize(kept);
    return {Tensor::copy_of(kept, shape)};
  }
};

struct RegexFullMatch : Definition<RegexFullMatch> {
  static constexpr std::string_view kName = "RegexFullMatch";
  std::string pattern;

  Fields fields() { return {{"pattern", pattern}}; }
  static Signature describe() { return {.inputs = {kStrings}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Bool;
  }

  void infer(Inference& inference) const override {
    if (const RE2 regex(pattern, RE2::Quiet); !regex.ok())
      inference.reject("the pattern {} is wrong: {}", quote(pattern), quote(regex.error()));
    inference.set_dims(inference.dims(0));
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    const RE2 regex(pattern, RE2::Quiet);
    std::ranges::transform(strings_of(inputs[0]), outputs[0].data<bool>(),
                           [&](const std::string& candidate) { return RE2::FullMatch(candidate, regex); });
  }
};

}  // namespace

void add_string_ops(Registry& registry) {
  registry.add<StringConcat, StringSplit, StringNormalizer, RegexFullMatch>();
}

}  // namespace graphopt::ops
