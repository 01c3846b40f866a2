#include <memory>

#include "c/errors.h"
#include "c/options.h"
#include "c/tensors.h"

using namespace graphopt;
using namespace graphopt::c;

struct graphopt_session {
  explicit graphopt_session(Session loaded) : session(std::move(loaded)) {
    for (const TensorInfo& info : session.inputs()) inputs.push_back(describe(info));
    for (const TensorInfo& info : session.overridable_inputs()) overridable_inputs.push_back(describe(info));
    for (const TensorInfo& info : session.outputs()) outputs.push_back(describe(info));
  }

  Session session;
  std::vector<graphopt_tensor> inputs;
  std::vector<graphopt_tensor> overridable_inputs;
  std::vector<graphopt_tensor> outputs;
};

struct graphopt_result {
  graphopt_result(const std::vector<TensorInfo>& declared, std::vector<Tensor> results) {
    for (size_t i = 0; i < results.size(); ++i) owned.emplace_back(declared[i].name, std::move(results[i]));
    for (auto& [name, tensor] : owned) outputs.push_back(lend(name, tensor));
  }

  NamedTensors owned;
  std::vector<graphopt_tensor> outputs;
};

namespace {

SessionOptions or_default(const graphopt_options* options) {
  return options != nullptr ? options->session : SessionOptions();
}

RunOptions within(uint32_t milliseconds) {
  if (milliseconds == 0) return {};
  return {.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds)};
}

template <class Owner>
const graphopt_tensor* listed(const Owner* owner, std::vector<graphopt_tensor> Owner::* list, size_t* count) {
  if (count != nullptr) *count = owner != nullptr ? (owner->*list).size() : 0;
  return owner != nullptr ? (owner->*list).data() : nullptr;
}

}  // namespace

graphopt_error* graphopt_session_open(const char* path, const graphopt_options* options,
                                      graphopt_session** session) {
  return hand_out(session, "session",
                  [&] { return new graphopt_session(Session(required(path, "path"), or_default(options))); });
}

graphopt_error* graphopt_session_from_memory(const void* bytes, size_t size, const graphopt_options* options,
                                             graphopt_session** session) {
  return hand_out(session, "session", [&] {
    return new graphopt_session(Session::from_memory(bytes, size, or_default(options)));
  });
}

void graphopt_session_free(graphopt_session* session) { delete session; }

const graphopt_tensor* graphopt_session_inputs(const graphopt_session* session, size_t* count) {
  return listed(session, &graphopt_session::inputs, count);
}

const graphopt_tensor* graphopt_session_outputs(const graphopt_session* session, size_t* count) {
  return listed(session, &graphopt_session::outputs, count);
}

const graphopt_tensor* graphopt_session_overridable_inputs(const graphopt_session* session, size_t* count) {
  return listed(session, &graphopt_session::overridable_inputs, count);
}

graphopt_error* graphopt_session_prepare(const graphopt_session* session, const graphopt_tensor* inputs,
                                         size_t input_count) {
  return attempt([&] {
    const Session& model = required(session, "session")->session;
    model.prepare(shapes_of(list_of(inputs, input_count), model.inputs()));
  });
}

graphopt_error* graphopt_session_run(const graphopt_session* session, const graphopt_tensor* inputs,
                                     size_t input_count, uint32_t timeout_ms, graphopt_result** result) {
  return hand_out(result, "result", [&] {
    const Session& model = required(session, "session")->session;
    const NamedTensors given = borrow_inputs(list_of(inputs, input_count), model.inputs());
    return new graphopt_result(model.outputs(), model.run(given, within(timeout_ms)));
  });
}

graphopt_error* graphopt_session_run_into(const graphopt_session* session, const graphopt_tensor* inputs,
                                          size_t input_count, const graphopt_tensor* outputs,
                                          size_t output_count, uint32_t timeout_ms) {
  return attempt([&] {
    const Session& model = required(session, "session")->session;
    std::vector<Tensor> places = borrow_outputs(list_of(outputs, output_count), model.outputs());
    model.run(borrow_inputs(list_of(inputs, input_count), model.inputs()), places, within(timeout_ms));
  });
}

const graphopt_tensor* graphopt_result_outputs(const graphopt_result* result, size_t* count) {
  return listed(result, &graphopt_result::outputs, count);
}

void graphopt_result_free(graphopt_result* result) { delete result; }
