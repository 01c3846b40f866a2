#include "ops/custom.h"

#include <graphopt/extension.h>

#include <mutex>

#include "ir/dynamic_op.h"
#include "platform/fork.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

class Factories {
 public:
  static Factories& instance() {
    static Factories& factories = *new Factories;
    return factories;
  }

  bool add(std::string name, OpFactory factory) {
    const std::scoped_lock lock(mutex_);
    return by_name_.emplace(std::move(name), std::move(factory)).second;
  }

  /// Entries are never removed, so the pointer stays good.
  const OpFactory* find(std::string_view name) const {
    const std::scoped_lock lock(mutex_);
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? &found->second : nullptr;
  }

  std::vector<std::string> names() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> all;
    all.reserve(by_name_.size());
    for (const auto& [name, factory] : by_name_) all.push_back(name);
    return all;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, OpFactory, std::less<>> by_name_;
};

/// A program may throw what it likes.
template <class Body>
auto call_outside(const Body& body) {
  try {
    return body();
  } catch (const std::exception&) {
    throw;
  } catch (...) {
    fail(ErrorCode::Internal, "the custom op threw what is no std::exception");
  }
}

class Custom final : public ir::SelfSizingOp {
 public:
  Custom(std::string_view name, ir::Attributes attributes, const OpFactory& factory)
      : name_(name), attributes_(std::move(attributes)) {
    op_ = call_outside([&] { return factory({attributes_.begin(), attributes_.end()}); });
    if (!op_.run) fail(ErrorCode::InvalidArgument, "the custom op has no function to run");
  }

  std::string_view name() const override { return name_; }
  ir::Attributes attributes() const override { return attributes_; }

  const ir::Signature& signature() const override {
    static const ir::Signature signature{.inputs = {{.is_optional = true}},
                                         .variadic = true,
                                         .max_outputs = SIZE_MAX,
                                         .traits = {.is_impure = true, .states_types = true}};
    return signature;
  }

  void infer(ir::Inference& inference) const override {
    std::vector<ElementType> inputs;
    for (const ir::Fact* input : inference.inputs())
      inputs.push_back(input != nullptr ? input->type.element() : ElementType::Undefined);
    for (size_t i = 0; const ElementType type : output_types(inputs, inference.output_count()))
      inference.set_type(ir::Type::without_rank(type), i++);
  }

  std::vector<Tensor> produce(ir::Inputs inputs, size_t output_count) const override {
    std::vector<Tensor> arguments;
    std::vector<ElementType> types;
    for (size_t i = 0; i < inputs.size(); ++i) {
      arguments.push_back(read_only(inputs[i]));
      types.push_back(inputs[i].type());
    }
    types = output_types(types, output_count);
    std::vector<Tensor> results = call_outside([&] { return op_.run(arguments); });
    results.resize(output_count);
    for (size_t i = 0; i < output_count; ++i) {
      if (results[i].type() != types[i])
        fail(ErrorCode::Internal, "the custom op gave {} for output {}, not {}", results[i].type(), i,
             types[i]);
      require_on_host(results[i]);
      if (!is_aligned(results[i])) results[i] = results[i].clone();
    }
    return results;
  }

 private:
  std::vector<ElementType> output_types(const std::vector<ElementType>& inputs, size_t count) const {
    std::vector<ElementType> types =
        op_.output_types
            ? call_outside([&] { return op_.output_types(inputs); })
            : std::vector(inputs.empty() ? 0 : count, inputs.empty() ? ElementType() : inputs[0]);
    if (types.size() < count) fail(ErrorCode::InvalidModel, "it cannot have {} outputs", count);
    types.resize(count);
    return types;
  }

  std::string name_;
  ir::Attributes attributes_;
  CustomOp op_;
};

}  // namespace

std::string custom_op_name(std::string_view domain, std::string_view name) {
  return text("{}{}{}", domain, kDomainSeparator, name);
}

std::vector<std::string> custom_op_names() { return Factories::instance().names(); }

bool is_custom_op(std::string_view name) { return Factories::instance().find(name) != nullptr; }

ir::OpPtr make_custom_op(std::string_view name, const ir::Attributes& attributes) {
  const OpFactory* factory = Factories::instance().find(name);
  if (factory == nullptr) fail(ErrorCode::Unsupported, "the op {} is not supported", quote(name));
  return std::make_shared<const Custom>(name, attributes, *factory);
}

}  // namespace graphopt::ops

void graphopt::register_op(const std::string& domain, const std::string& name, OpFactory factory) {
  const Busy busy;
  if (domain.empty() || domain == "ai.onnx" || name.empty() || !factory)
    fail(ErrorCode::InvalidArgument, "a custom op needs a domain other than ONNX's, a name and a factory");
  if (!ops::Factories::instance().add(ops::custom_op_name(domain, name), std::move(factory)))
    fail(ErrorCode::InvalidArgument, "the op {} of {} is registered already", quote(name), quote(domain));
}
