#pragma once

#include "bindings.h"

// The conversions of the usual run. graphopt/_arrays.py has those for all other values.

namespace graphopt::python {

/// Of a NumPy array that can be read in place, or that holds `str`s. An empty handle for any other.
Tensor from_plain_array(nb::handle array);

/// For strings, and for NumPy's own numeric types. `array_type` is numpy.ndarray.
nb::object to_plain_array(Tensor tensor, nb::handle array_type);

/// A dict for each row of float32 values.
nb::list to_dicts(const MapValue& maps);

}  // namespace graphopt::python
