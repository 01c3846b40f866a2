#include <fmt/format.h>
#include <graphopt/error.h>
#include <graphopt/tensor_files.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <set>
#include <system_error>
#include <utility>

#include "commands.h"
#include "compare.h"
#include "files.h"
#include "json.h"
#include "stopwatch.h"
#include "text.h"

namespace graphopt::cli {
namespace {

/// The names of the folder's data sets, with test_data_set_2 before test_data_set_10.
std::vector<std::string> find_data_sets(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error); entry != end(entry);
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (name.starts_with("test_data_set_")) names.push_back(std::move(name));
  }
  if (error) {
    throw Error(ErrorCode::FileError,
                fmt::format("cannot read the folder {:?}: {}", folder, error.message()));
  }
  if (names.empty()) {
    throw Error(ErrorCode::FileError, fmt::format("{:?} holds no test_data_set_N folder", folder));
  }
  std::ranges::sort(names, {}, [](const std::string& name) { return std::pair(name.size(), name); });
  return names;
}

std::string value_path(const std::string& data_set, std::string_view role, size_t index) {
  return path_in(data_set, fmt::format("{}_{}.pb", role, index));
}

/// The input that each file is for. Files beyond the required inputs feed overridable ones: those that the
/// tensors name, or else the first of them, all in the graph's order.
std::vector<TensorInfo> inputs_in(const std::string& data_set, const Session& session) {
  std::vector<TensorInfo> all = session.inputs();
  std::ranges::copy(session.overridable_inputs(), std::back_inserter(all));
  size_t count = session.inputs().size();
  while (count < all.size() && path_exists(value_path(data_set, "input", count))) ++count;
  if (count == session.inputs().size()) return session.inputs();

  std::vector<TensorInfo> named;
  for (size_t i = 0; i < count; ++i) {
    const auto input =
        std::ranges::find(all, tensor_proto_name(value_path(data_set, "input", i)), &TensorInfo::name);
    if (input != all.end()) named.push_back(*input);
  }
  if (named.size() == count) return named;
  all.resize(count);
  const std::vector<std::string>& order = session.metadata().input_names;
  std::ranges::sort(all, {}, [&](const TensorInfo& input) { return std::ranges::find(order, input.name); });
  return all;
}

/// Loads ROLE_0.pb, ROLE_1.pb and so on, one for each of `infos`.
std::vector<AnyValue> load_values(const std::string& data_set, std::string_view role,
                                  const std::vector<TensorInfo>& infos) {
  const size_t count = infos.size();
  const auto path_of = [&](size_t index) { return value_path(data_set, role, index); };
  if (path_exists(path_of(count))) {
    throw Error(ErrorCode::InvalidInput, fmt::format("{:?} is one file too many: the model has {}",
                                                     path_of(count), counted(count, role)));
  }
  std::vector<AnyValue> values;
  values.reserve(count);
  for (size_t i = 0; i < count; ++i) values.push_back(load_value_proto(path_of(i), infos[i].kind));
  return values;
}

Tolerance tolerance_for(const std::string& folder, const TestArguments& arguments) {
  const std::string path = path_in(folder, "data.json");
  const Tolerance own = path_exists(path) ? read_tolerance(path) : Tolerance();
  return {.relative = arguments.rtol.value_or(own.relative),
          .absolute = arguments.atol.value_or(own.absolute)};
}

/// Says which output is wrong, if any is.
std::optional<std::string> check_data_set(const Model& model, const std::string& data_set,
                                          Tolerance tolerance) {
  const Session& session = model.session();
  const std::vector<TensorInfo> fed = inputs_in(data_set, session);
  NamedValues inputs;
  for (const AnyValue& value : load_values(data_set, "input", fed)) {
    const std::string& name = fed[inputs.size()].name;
    if (value.is_tensor()) model.check_requested_shape(name, value.tensor());
    inputs.emplace_back(name, value);
  }
  const std::vector<AnyValue> expected = load_values(data_set, "output", session.outputs());
  const std::vector<AnyValue> actual = session.run_values(inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (const auto difference = find_difference(actual[i], expected[i], tolerance)) {
      return fmt::format("output {:?}: {}", session.outputs()[i].name, *difference);
    }
  }
  return std::nullopt;
}

/// Each test dumps into a subfolder of its name, with a number where an earlier test has that name.
ModelOptions options_for(const std::string& folder, ModelOptions options, std::set<std::string>& dumped) {
  if (options.dump_dir.empty()) return options;
  const std::string wanted =
      path_in(options.dump_dir, std::filesystem::canonical(folder).filename().string());
  options.dump_dir = wanted;
  for (int number = 2; !dumped.insert(options.dump_dir).second; ++number)
    options.dump_dir = fmt::format("{}.{}", wanted, number);
  return options;
}

void add_inputs(const std::string& folder, const ModelOptions& options) {
  options.files->add_model(path_in(folder, "model.onnx"), options.session);
  options.files->add_input(path_in(folder, "data.json"));
  for (const std::string& data_set : find_data_sets(folder)) {
    std::error_code error;
    for (std::filesystem::directory_iterator file(path_in(folder, data_set), error); file != end(file);
         file.increment(error))
      options.files->add_input(file->path());
  }
}

std::optional<TestFailure> check_folder(const std::string& folder, const Arguments& arguments,
                                        std::set<std::string>& dumped) {
  std::string context;
  try {
    const std::vector<std::string> data_sets = find_data_sets(folder);
    const Tolerance tolerance = tolerance_for(folder, arguments.test);
    if (!arguments.model.dump_dir.empty()) add_inputs(folder, arguments.model);
    const Model model(path_in(folder, "model.onnx"), options_for(folder, arguments.model, dumped));
    for (const std::string& data_set : data_sets) {
      context = data_set + ": ";
      if (const auto mismatch = check_data_set(model, path_in(folder, data_set), tolerance)) {
        return TestFailure{.code = "mismatch", .message = context + *mismatch};
      }
    }
    return std::nullopt;
  } catch (const Error& error) {
    return TestFailure{.code = std::string(to_string(error.code())), .message = context + error.what()};
  }
}

/// Shows each verdict at once, so that a long suite can be followed.
void print_outcome(const TestOutcome& test) {
  if (test.failure) {
    fmt::println("FAIL  {}  ({})", printable(test.path), test.failure->code);
    for (const std::string_view line : split(test.failure->message, '\n'))
      fmt::println("      {}", printable(line));
  } else {
    fmt::println("ok    {}", printable(test.path));
  }
  std::fflush(stdout);
}

}  // namespace

ExitStatus test_command(const Arguments& arguments) {
  TestResult result;
  std::set<std::string> dumped;
  for (const std::string& folder : arguments.test.folders) {
    const Stopwatch stopwatch;
    TestOutcome test{.path = folder, .failure = check_folder(folder, arguments, dumped)};
    test.milliseconds = stopwatch.milliseconds();
    ++(test.failure ? result.failed : result.passed);
    if (arguments.format == Format::Tables) print_outcome(test);
    result.tests.push_back(std::move(test));
  }

  if (arguments.format == Format::Json) {
    print_json(result);
  } else {
    fmt::println("\n{} passed, {} failed", result.passed, result.failed);
  }
  return result.failed == 0 ? ExitStatus::Done : ExitStatus::Failed;
}

}  // namespace graphopt::cli
