#include "custom/plugin.h"

#include <exception>
#include <new>

#include "base/fail.h"
#include "tensor/elements.h"

namespace graphopt::custom {
namespace {

/// An Error keeps its code. Anything else that the user's code throws gets `code`.
template <class Body>
decltype(auto) call_user(std::string_view backend, std::string_view failure, ErrorCode code, Body&& body) {
  const auto context = [&] { return text("the {} backend {}", backend, failure); };
  try {
    return body();
  } catch (const Error&) {
    rethrow_as_error(context());
  } catch (const std::bad_alloc&) {
    rethrow_as_error(context());
  } catch (const std::exception& error) {
    fail(code, "{}: {}", context(), error.what());
  } catch (...) {
    fail(code, "{}: it threw something that is not a std::exception", context());
  }
}

std::vector<Operand> operands_of(std::span<ir::Value* const> values) {
  std::vector<Operand> operands(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == nullptr) continue;
    operands[i] = {values[i]->type().element(), values[i]->type().shape(), values[i]->constant() != nullptr};
  }
  return operands;
}

class View final : public NodeView {
 public:
  explicit View(const ir::Node& node)
      : node_(node), inputs_(operands_of(node.inputs())), outputs_(operands_of(node.outputs())) {
    for (auto& [name, value] : node.op().attributes()) {
      if (Tensor* tensor = std::get_if<Tensor>(&value)) *tensor = read_only(*tensor);
      attributes_.emplace(name, std::move(value));
    }
  }

  std::string_view op() const override { return node_.op().name(); }
  const std::map<std::string, AttributeValue>& attributes() const override { return attributes_; }
  const std::vector<Operand>& inputs() const override { return inputs_; }
  const std::vector<Operand>& outputs() const override { return outputs_; }

  // Fetched on demand, because a weight whose original was released must be unpacked.
  Tensor constant(size_t input) const override {
    const ir::Value* value = node_.input(input);
    return value != nullptr && value->constant() ? read_only(value->constant()->tensor()) : Tensor();
  }

 private:
  const ir::Node& node_;
  std::map<std::string, AttributeValue> attributes_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
};

class Arguments final : public KernelArguments {
 public:
  Arguments(const target::KernelCall& call, std::span<const Operand> inputs, std::span<const Operand> outputs)
      : call_(call), inputs_(inputs), outputs_(outputs) {}

  const void* raw_input(size_t index, ElementType type) const override {
    if (index >= inputs_.size() || inputs_[index].type == ElementType::Undefined) return nullptr;
    check_type("input", index, inputs_[index].type, type);
    return call_.inputs[index];
  }

  void* raw_output(size_t index, ElementType type) const override {
    if (index >= outputs_.size()) fail(ErrorCode::InvalidArgument, "there is no output {}", index);
    check_type("output", index, outputs_[index].type, type);
    return call_.outputs[index];
  }

 private:
  static void check_type(std::string_view role, size_t index, ElementType actual, ElementType requested) {
    if (actual != requested)
      fail(ErrorCode::InvalidArgument, "{} {} holds {}, not {}", role, index, actual, requested);
  }

  const target::KernelCall& call_;
  std::span<const Operand> inputs_;
  std::span<const Operand> outputs_;
};

class PluginKernel final : public target::Kernel {
 public:
  PluginKernel(const std::string& backend_name, std::shared_ptr<const CustomBackend> backend,
               const NodeView& node)
      : backend_name_(backend_name),
        backend_(std::move(backend)),
        kernel_(backend_->compile(node)),
        inputs_(node.inputs()),
        outputs_(node.outputs()) {
    if (!kernel_.run) fail(ErrorCode::InvalidArgument, "its kernel has nothing to run");
    info_.name = text("{}:{}", backend_name, kernel_.name.empty() ? node.op() : kernel_.name);
  }

  std::optional<target::BoundKernel> bind(const target::Operands& /*operands*/) const override {
    return target::opaque_phase([this](const target::KernelCall& call) {
      call_user(backend_name_, "failed to run it", ErrorCode::Internal,
                [&] { kernel_.run(Arguments(call, inputs_, outputs_)); });
    });
  }

 private:
  std::string backend_name_;
  std::shared_ptr<const CustomBackend> backend_;  // First, so that it outlives the kernel.
  CustomKernel kernel_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
};

}  // namespace

Plugin::Plugin(std::string name, const BackendFactory& factory, const SessionOptions& options)
    : name_(std::move(name)) {
  call_user(name_, "cannot start", ErrorCode::BackendUnavailable, [&] {
    backend_ = factory(options);
    if (!backend_) fail(ErrorCode::BackendUnavailable, "its factory returned null");
  });
}

bool Plugin::claims(const ir::Node& node) const {
  return call_user(name_, "failed to say whether it claims it", ErrorCode::Internal,
                   [&] { return backend_->claims(View(node)); });
}

target::KernelPtr Plugin::lower(const ir::Node& node) const {
  return call_user(name_, "failed to compile it", ErrorCode::Internal,
                   [&] { return std::make_unique<PluginKernel>(name_, backend_, View(node)); });
}

}  // namespace graphopt::custom
