#include "ir/parse.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/fail.h"
#include "ir/dynamic_op.h"
#include "ir/fused.h"
#include "ir/names.h"
#include "ir/scanner.h"
#include "ir/strides.h"
#include "platform/memory.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::ir {
namespace {

constexpr size_t kMaxEpilogueSteps = 64;
constexpr size_t kMaxNesting = 64;

template <class Number>
std::optional<Number> try_number(std::string_view digits) {
  Number value{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
}

template <class Number>
Number to_number(std::string_view digits) {
  const auto value = try_number<Number>(digits);
  if (!value) fail(ErrorCode::InvalidModel, "{} is not a number of the right kind", quote(digits));
  return *value;
}

class Parser {
 public:
  Parser(Scanner& scanner, const ParseContext& context, size_t depth = 0)
      : scanner_(scanner), context_(context), depth_(depth) {}

  Graph run() {
    while (depth_ == 0 ? !scanner_.at_end() : !scanner_.accept("}")) {
      const size_t line = scanner_.line();
      guarded([&] { return text("line {}", line); }, [&] { statement(); });
    }
    graph_.release_dead_constants();
    return std::move(graph_);
  }

 private:
  struct Result {
    std::string name;
    Layout layout = Layout::Plain;
    Storage storage = Storage::Host;
    Shape strides;
  };

  struct Call {
    OpPtr op;
    std::vector<Value*> inputs;
    std::optional<size_t> running_input;
  };

  void statement() {
    if (scanner_.accept("input")) {
      const std::string name = value_name();
      scanner_.expect(":");
      define(name, graph_.add_input(name, type(scanner_.word())));
    } else if (scanner_.accept("output")) {
      const bool is_renamed = scanner_.peek() != '%';
      const std::string name = is_renamed ? scanner_.name(is_value_name_character) : value_name();
      if (is_renamed) scanner_.expect("=");
      graph_.add_output(name, lookup(is_renamed ? value_name() : name));
    } else {
      assignment();
    }
  }

  void assignment() {
    std::vector<Result> results;
    do {
      results.push_back({value_name()});
      while (scanner_.accept("@")) placement(results.back());
    } while (scanner_.accept(","));
    scanner_.expect("=");

    const std::string head = scanner_.name(is_word_character);
    if (scanner_.peek() == '[' && results.size() == 1) {
      define(results[0].name, graph_.add_constant(tensor(head), results[0].name));
      return;
    }
    Call whole = call_with_epilogue(head);
    const Origin origin{results[0].name, std::string(whole.op->name())};
    const Node& node = graph_.add_node({whole.op, std::move(whole.inputs), results.size(), {origin}});
    for (size_t i = 0; i < results.size(); ++i) {
      node.output(i)->name = results[i].name;
      node.output(i)->set_layout(results[i].layout);
      node.output(i)->set_storage(results[i].storage);
      node.output(i)->strides = results[i].strides;
      if (const std::string_view fault = strides_fault(*node.output(i)); !fault.empty())
        fail(ErrorCode::InvalidModel, "{} {}", quote(results[i].name), fault);
      define(results[i].name, node.output(i));
    }
  }

  Call call_with_epilogue(std::string_view op_name) {
    Call whole = call(op_name);
    if (whole.running_input) fail(ErrorCode::InvalidModel, "only an epilogue step can read _");
    for (size_t steps = 0; scanner_.accept("->"); ++steps) {
      const Call step = call(scanner_.word());
      if (!step.running_input) fail(ErrorCode::InvalidModel, "an epilogue step must read _");
      if (steps == kMaxEpilogueSteps) fail(ErrorCode::Unsupported, "an epilogue has at most {} steps", steps);
      whole.op =
          share(Fused(whole.op, whole.inputs.size(), step.op, step.inputs.size(), *step.running_input));
      whole.inputs.insert(whole.inputs.end(), step.inputs.begin(), step.inputs.end());
    }
    return whole;
  }

  Call call(std::string_view op_name) {
    Call result;
    list("(", ")", [&] {
      if (scanner_.accept("_")) {
        result.running_input = result.inputs.size();
        result.inputs.push_back(nullptr);
      } else {
        result.inputs.push_back(operand());
      }
    });
    Attributes attributes;
    if (scanner_.peek() == '{') {
      list("{", "}", [&] {
        const std::string name(scanner_.word());
        scanner_.expect("=");
        attributes.emplace_back(name, attribute());
      });
    }
    Bodies bodies;
    while (scanner_.accept("graph")) {
      if (depth_ == kMaxNesting)
        fail(ErrorCode::Unsupported, "graphs are nested at most {} deep", kMaxNesting);
      scanner_.expect("{");
      bodies.push_back(std::make_shared<const Graph>(Parser(scanner_, context_, depth_ + 1).run()));
    }
    result.op = with_bodies(context_.make_op(op_name, attributes), std::move(bodies));
    return result;
  }

  Value* operand() {
    if (scanner_.peek() == '%') return lookup(value_name());
    const std::string_view head = scanner_.word();
    return head == "none" ? nullptr : graph_.add_constant(tensor(head));
  }

  Attribute attribute() {
    if (scanner_.peek() == '"') return scanner_.name(is_word_character);
    if (scanner_.peek() != '[') {
      const std::string_view head = scanner_.number();
      if (scanner_.peek() == '[') return tensor(head);
      if (const auto whole = try_number<int64_t>(head); whole && head != "-0") return *whole;
      return to_number<float>(head);
    }
    return attribute_list();
  }

  Attribute attribute_list() {
    Strings strings;
    Ints integers;
    Floats numbers;
    list("[", "]", [&] {
      if (scanner_.peek() == '"' && numbers.empty())
        return strings.push_back(scanner_.name(is_word_character));
      if (!strings.empty()) scanner_.expected("a string");
      const std::string_view digits = scanner_.number();
      numbers.push_back(to_number<float>(digits));
      if (const auto whole = try_number<int64_t>(digits)) integers.push_back(*whole);
    });
    if (!strings.empty()) return strings;
    return integers.size() == numbers.size() ? Attribute(integers) : Attribute(numbers);
  }

  Tensor tensor(std::string_view element_name) {
    const Type declared = type(element_name);
    if (!declared.is_static()) fail(ErrorCode::InvalidModel, "a constant cannot have the type {}", declared);
    if (scanner_.accept("{...}")) {
      if (!context_.fill)
        fail(ErrorCode::InvalidModel, "the elements of a {} constant are left out", declared);
      check_memory_limit(declared.byte_size());
      return context_.fill(declared);
    }
    return declared.element() == ElementType::String ? strings(declared) : numbers(declared);
  }

  static void check_count(size_t count, size_t per_element, const Type& declared) {
    if (count != per_element * element_count(declared.shape()))
      fail(ErrorCode::InvalidModel, "{} elements do not make a {}", count, declared);
  }

  Tensor strings(const Type& declared) {
    Strings values;
    list("{", "}", [&] { values.push_back(scanner_.name(is_word_character)); });
    check_count(values.size(), 1, declared);
    return Tensor::copy_of(values, declared.shape());
  }

  Tensor numbers(const Type& declared) {
    const Tensor sample = as_real(Tensor(declared.element(), {}));
    return with_wide_type(sample.type(), [&]<class Wide>(Wide) {
      std::vector<Wide> values;
      list("{", "}", [&] {
        const std::string_view digits = scanner_.number();
        // Going through double could round twice.
        const bool is_single = sample.type() == ElementType::Float32;
        values.push_back(is_single ? static_cast<Wide>(to_number<float>(digits)) : to_number<Wide>(digits));
      });
      check_count(values.size(), sample.size(), declared);
      Tensor result = Tensor::uninitialized(declared.element(), declared.shape());
      Tensor parts = as_real(result);
      write_elements(parts, values);
      return result;
    });
  }

  static ElementType element_named(std::string_view name) {
    const ElementType element = element_type_named(name);
    if (element == ElementType::Undefined)
      fail(ErrorCode::InvalidModel, "{} is no supported type", quote(name));
    return element;
  }

  Type container(bool is_optional) {
    scanner_.expect("(");
    const std::string_view held = scanner_.word();
    const Type type = is_optional && held == "sequence"
                          ? Type::without_rank(container(false).element(), ValueKind::OptionalSequence)
                          : Type::without_rank(element_named(held),
                                               is_optional ? ValueKind::OptionalTensor : ValueKind::Sequence);
    scanner_.expect(")");
    return type;
  }

  Type map() {
    scanner_.expect("(");
    const ElementType key = element_named(scanner_.word());
    scanner_.expect(",");
    const ElementType element = element_named(scanner_.word());
    scanner_.expect(")");
    return Type::map(key, element);
  }

  Type type(std::string_view head) {
    if (head == "optional" || head == "sequence") return container(head == "optional");
    if (head == "map") return map();
    const ElementType element = element_named(head);
    if (scanner_.accept("[*]")) return {element, std::nullopt};
    Dims dims;
    list("[", "]", [&] { dims.push_back(dim()); });
    check_dims(dims);
    return {element, std::move(dims)};
  }

  Dim dim() {
    if (scanner_.accept("?")) return Dim::unknown();
    if (is_digit(scanner_.peek())) return to_number<int64_t>(scanner_.word());
    return Dim::symbol(scanner_.name(is_word_character));
  }

  void placement(Result& result) {
    const std::string_view name = scanner_.word();
    const auto is_named = [&](auto candidate) { return to_string(candidate) == name; };
    if (const auto* layout = std::ranges::find_if(kLayouts, is_named); layout != std::end(kLayouts)) {
      result.layout = *layout;
    } else if (const auto* storage = std::ranges::find_if(kStorages, is_named);
               storage != std::end(kStorages)) {
      result.storage = *storage;
    } else if (name == "strides") {
      list("[", "]", [&] { result.strides.push_back(to_number<int64_t>(scanner_.number())); });
    } else {
      fail(ErrorCode::InvalidModel, "{} is no layout or storage", quote(name));
    }
  }

  void list(std::string_view open, std::string_view close, absl::FunctionRef<void()> item) {
    scanner_.expect(open);
    if (scanner_.accept(close)) return;
    do {
      item();
    } while (scanner_.accept(","));
    scanner_.expect(close);
  }

  std::string value_name() {
    scanner_.expect("%");
    return scanner_.name(is_value_name_character);
  }

  void define(const std::string& name, Value* value) {
    if (!values_.emplace(name, value).second)
      fail(ErrorCode::InvalidModel, "{} is defined twice", quote(name));
  }

  Value* lookup(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) fail(ErrorCode::InvalidModel, "{} is not defined", quote(name));
    return found->second;
  }

  Scanner& scanner_;
  const ParseContext& context_;
  size_t depth_;
  Graph graph_;
  std::unordered_map<std::string, Value*> values_;
};

}  // namespace

Graph parse(std::string_view source, const ParseContext& context) {
  Scanner scanner(source);
  return Parser(scanner, context).run();
}

}  // namespace graphopt::ir
