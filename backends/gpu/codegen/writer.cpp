#include "gpu/codegen/writer.h"

#include <algorithm>

#include "base/overloaded.h"
#include "gpu/codegen/group_limits.h"
#include "gpu/codegen/scalars.h"
#include "tensor/sizes.h"

namespace graphopt::gpu::codegen {
namespace {

bool is_same(const Operand& a, const Operand& b) {
  return std::visit(
      Overloaded{
          [](const Input& x, const Input& y) { return x.index == y.index; },
          [](const Output& x, const Output& y) { return x.index == y.index; },
          [](const Scratch& x, const Scratch& y) { return x.offset == y.offset && x.bytes == y.bytes; },
          [](const Weight& x, const Weight& y) { return x.constant == y.constant && x.form == y.form; },
          [](const Fault&, const Fault&) { return true; }, [](const auto&, const auto&) { return false; }},
      a, b);
}

/// The offset is summed first: it may pass through negative numbers, which wrap only in 32 bits.
std::string address(std::string_view pointer, const Index& offset) {
  return text("{} + ({})", pointer, offset);
}

std::string_view precision_of(const TensorView& view) {
  if (view.element == ElementType::BFloat16) return "bfloat";
  return view.element == ElementType::Float16 ? "half" : "float";
}

bool is_narrow_real(const TensorView& view) {
  return is_stored_real(view.element) && width_of(view.element) == 2;
}

/// The work-items in a group, for this many that work by themselves.
int64_t group_size_for(int64_t items) {
  constexpr int64_t kWarp = 32;
  return std::min(round_up(items, kWarp), max_group_size());
}

}  // namespace

void Writer::set_grid(const Extent& groups, int64_t group_size) {
  kernel_.grid.groups[0] = groups.value();
  kernel_.grid.group_size[0] = group_size;
}

Launch Writer::finish() {
  // OpenCL wants local memory declared in the kernel's outermost block.
  kernel_.body.insert(0, shared_arrays_);
  kernel_.sizes = bind_arguments(kernel_.body);
  spill_sizes();
  launch_.kernel = std::move(kernel_);
  return std::move(launch_);
}

// Those that do not fit among the arguments are read from a table.
void Writer::spill_sizes() {
  const size_t pointer_bytes = (launch_.parameters.size() + 1) * kPointerArgumentBytes;
  const size_t room = (kMaxArgumentBytes - std::min(pointer_bytes, kMaxArgumentBytes)) / sizeof(uint32_t);
  if (kernel_.sizes.size() <= room) return;
  const std::vector<uint32_t> rest(kernel_.sizes.begin() + static_cast<ptrdiff_t>(room), kernel_.sizes.end());
  kernel_.sizes.resize(room);
  const std::string table = pointer(table_view(Tensor::copy_of(rest, {std::ssize(rest)})), Access::Read);
  std::string loads;
  for (size_t i = 0; i < rest.size(); ++i) loads += text("  const u32 n{} = {}[{}];\n", room + i, table, i);
  kernel_.body.insert(0, loads);
}

std::string Writer::fresh_name(std::string_view stem) { return text("{}_{}", stem, names_++); }

Index Writer::let(std::string_view stem, const Index& value) {
  return value.is_constant() ? value : Index(define("u32", stem, to_string(value)));
}

std::string Writer::define(std::string_view type, std::string_view stem, std::string_view value) {
  return variable(text("const {}", type), stem, value);
}

std::string Writer::variable(std::string_view type, std::string_view stem, std::string_view value) {
  std::string name = fresh_name(stem);
  line("{} {} = {};", type, name, value);
  return name;
}

Values Writer::floats(std::string_view stem, int64_t lanes, std::string_view value) {
  Values names(lanes);
  for (std::string& name : names) name = variable("float", stem, value);
  return names;
}

std::string Writer::shared(std::string_view type, std::string_view stem, int64_t count) {
  std::string name = fresh_name(stem);
  shared_arrays_ += text("  SHARED {} {}[{}];\n", type, name, count);
  return name;
}

void Writer::block(std::string_view head, Body body) {
  line("{} {{", head);
  ++depth_;
  body();
  --depth_;
  line("}}");
}

void Writer::when(std::string_view condition, Body body) {
  if (condition.empty()) return body();
  block(text("if ({})", condition), body);
}

void Writer::loop(const Index& first, const Extent& end, int64_t step,
                  absl::FunctionRef<void(const Index&)> body) {
  const Index counter(fresh_name("k"));
  block(text("for (u32 {0} = {1}; {2}; {0} += {3})", counter, first, below(counter, end), Index(step)),
        [&] { body(counter); });
}

void Writer::for_each(const Position& at, const Walk& walk, absl::FunctionRef<void(const Position&)> body) {
  loop(0, walk.count(), 1, [&](const Index& step) { body(at.with(step, walk)); });
}

Position Writer::spread(const Walk& walk, int64_t lanes) {
  const Extent items = walk.count() / lanes;
  const int64_t size = group_size_for(items.ceiling());
  set_grid(parts_of(items, size), size);
  const Index first = let("i", (group() * size + item()) * lanes);
  if (!items.is_multiple_of(size)) line("if ({} >= {}) return;", first, Index(walk.count()));
  return Position().with(first, walk, lanes);
}

std::string Writer::pointer(const TensorView& view, Access access) {
  std::vector<Parameter>& parameters = launch_.parameters;
  const auto holds_view = [&](const Parameter& parameter) {
    return parameter.element == view.element && is_same(parameter.operand, view.operand);
  };
  const size_t index = std::ranges::find_if(parameters, holds_view) - parameters.begin();
  if (index == parameters.size()) parameters.push_back({view.operand, access, view.element});
  if (parameters[index].access != access) parameters[index].access = Access::Update;
  return text("p{}", index);
}

Values Writer::load(const Source& source, const Position& at, std::string_view outside) {
  if (source.decode) return Values(at.lanes(), source.decode(*this, at));
  const TensorView& view = source.view;
  const std::string base = pointer(view, Access::Read);
  const Index offset = at.offset(view);
  const auto guarded = [inside = at.inside(source.bounds)](const std::string& value,
                                                           std::string_view otherwise) {
    return inside.empty() ? value : text("{} ? {} : {}", inside, value, otherwise);
  };

  if (at.lanes_coincide(view.strides)) {
    const std::string value =
        is_narrow_real(view)
            ? text("load_{}({})", precision_of(view), address(base, offset))
            : text("{}[{}]{}", base, offset, view.element == ElementType::Bool ? " != 0" : "");
    return Values(at.lanes(), define(value_type(view.element), "x", guarded(value, outside)));
  }
  const std::string quad = define("float4", "x",
                                  guarded(text("load_{}4({})", precision_of(view), address(base, offset)),
                                          text("quad({0}, {0}, {0}, {0})", outside)));
  return {quad + ".x", quad + ".y", quad + ".z", quad + ".w"};
}

void Writer::store(const TensorView& view, const Position& at, const Values& values) {
  const std::string base = pointer(view, Access::Write);
  const Index offset = at.offset(view);
  if (values.size() > 1) {
    line("store_{}4({}, quad({}));", precision_of(view), address(base, offset), join(values, ", "));
  } else if (is_narrow_real(view)) {
    line("store_{}({}, {});", precision_of(view), address(base, offset), values[0]);
  } else {
    line("{}[{}] = {};", base, offset, values[0]);
  }
}

void Writer::raise_fault() { line("RAISE({});", pointer({Fault{}, ElementType::Int32}, Access::Update)); }

}  // namespace graphopt::gpu::codegen
