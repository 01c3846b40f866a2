#include "ir/builder.h"

#include "tensor/elements.h"

namespace graphopt::ir {

Value* Builder::list(const Ints& values) { return constant(make_list(values)); }

Value* Builder::scalar_like(const Value* model, double number) {
  return constant(make_scalar(model->type().element(), number));
}

}  // namespace graphopt::ir
