#include <re2/re2.h>

#include <algorithm>
#include <memory>

#include "ops/definition.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

size_t next_character(std::string_view text, size_t position) {
  ++position;
  while (position < text.size() && !starts_character(text[position])) ++position;
  return position;
}

/// Cuts each string into the matches of `tokenexp`, or else at each of the separators, along a new last axis.
struct Tokenizer : Definition<Tokenizer, ir::SelfSizingOp> {
  using Tokens = std::vector<std::string_view>;

  static constexpr std::string_view kName = "Tokenizer";
  static constexpr bool kIsStandard = false;
  bool mark = false;
  int64_t mincharnum = 1;
  std::string pad_value;
  ir::Strings separators;
  std::string tokenexp;
  std::vector<std::shared_ptr<const RE2>> patterns;

  Fields fields() {
    return {{"mark", mark},
            {"mincharnum", mincharnum},
            {"pad_value", pad_value},
            {"separators", separators},
            {"tokenexp", tokenexp}};
  }
  static Signature describe() { return {.inputs = {kStrings}}; }

  static ir::OpPtr make(const ir::Attributes& attributes) {
    Tokenizer op;
    assign_attributes(op.fields(), attributes);
    if (op.separators.empty() == op.tokenexp.empty())
      fail(ErrorCode::InvalidModel, "it needs either separators or tokenexp");
    RE2::Options options(RE2::Quiet);
    options.set_longest_match(true);
    for (const std::string& pattern : op.separators.empty() ? ir::Strings{op.tokenexp} : op.separators) {
      const RE2& regex = *op.patterns.emplace_back(
          std::make_shared<const RE2>(op.takes_characters() ? "(?s)." : pattern, options));
      if (!regex.ok())
        fail(ErrorCode::InvalidModel, "the pattern {} is wrong: {}", quote(pattern), quote(regex.error()));
    }
    return ir::share(std::move(op));
  }

  bool takes_characters() const { return separators.size() == 1 && separators[0].empty(); }

  void infer(Inference& inference) const override {
    if (inference.rank(0) != 1) inference.require_rank(0, 2);
    Dims dims = inference.dims(0);
    dims.push_back(Dim::unknown());
    inference.set_dims(std::move(dims));
  }

  bool is_long_enough(std::string_view token) const {
    return std::ranges::count_if(token, starts_character) >= std::max<int64_t>(mincharnum, 1);
  }

  void add_matches(std::string_view text, Tokens& tokens) const {
    std::string_view match;
    for (size_t from = 0;
         from < text.size() && patterns[0]->Match(text, from, text.size(), RE2::UNANCHORED, &match, 1);) {
      const auto start = static_cast<size_t>(match.begin() - text.begin());
      if (is_long_enough(match)) tokens.push_back(match);
      from = is_long_enough(match) ? start + match.size() : next_character(text, start);
    }
  }

  void add_parts(std::string_view text, const RE2& separator, Tokens& tokens) const {
    std::string_view match;
    size_t from = 0;
    while (from < text.size() && separator.Match(text, from, text.size(), RE2::UNANCHORED, &match, 1)) {
      const auto start = static_cast<size_t>(match.begin() - text.begin());
      if (const auto part = text.substr(from, start - from); is_long_enough(part)) tokens.push_back(part);
      from = match.empty() ? next_character(text, start) : start + match.size();
    }
    if (from < text.size() && is_long_enough(text.substr(from))) tokens.push_back(text.substr(from));
  }

  Tokens tokens_of(std::string_view text) const {
    Tokens tokens;
    if (separators.empty() || takes_characters()) {
      add_matches(text, tokens);
      return tokens;
    }
    tokens.push_back(text);
    for (const auto& separator : patterns) {
      for (const std::string_view part : std::exchange(tokens, {})) add_parts(part, *separator, tokens);
    }
    return tokens;
  }

  std::vector<Tensor> produce(Inputs inputs, size_t /*output_count*/) const override {
    std::vector<Tokens> rows;
    size_t width = 0;
    for (const std::string& text : std::span(inputs[0].data<std::string>(), inputs[0].size()))
      width = std::max(width, rows.emplace_back(tokens_of(text)).size());
    if (mark && width > 0) width += 2;
    Shape shape = inputs[0].shape();
    shape.push_back(static_cast<int64_t>(width));
    Tensor result(ElementType::String, shape);
    for (size_t i = 0; i < rows.size() && width > 0; ++i) {
      if (mark) {
        rows[i].insert(rows[i].begin(), "\x02");
        rows[i].emplace_back("\x03");
      }
      rows[i].resize(width, pad_value);
      std::ranges::copy(rows[i], result.data<std::string>() + i * width);
    }
    return {result};
  }
};

}  // namespace

void add_tokenizer_ops(Registry& registry) { registry.add<Tokenizer>(); }

}  // namespace graphopt::ops
