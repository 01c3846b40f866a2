#include "c/options.h"

#include <graphopt/option_table.h>
#include <graphopt/printable.h>

#include "c/errors.h"

using namespace graphopt::c;

graphopt_error* graphopt_options_create(graphopt_options** options) {
  return hand_out(options, "options", [] { return new graphopt_options; });
}

graphopt_error* graphopt_options_set(graphopt_options* options, const char* key, const char* value) {
  return attempt([&] {
    required(key, "key");
    try {
      graphopt::parse_option(required(options, "options")->session, key, required(value, "value"));
    } catch (const graphopt::Error& error) {
      throw graphopt::Error(error.code(), graphopt::printable(key) + ": " + error.what());
    }
  });
}

graphopt_error* graphopt_options_load(graphopt_options* options, const char* path) {
  return attempt([&] { required(options, "options")->session.load(required(path, "path")); });
}

void graphopt_options_free(graphopt_options* options) { delete options; }
