#pragma once

#include <graphopt/c_api.h>
#include <graphopt/options.h>

struct graphopt_options {
  graphopt::SessionOptions session;
};
