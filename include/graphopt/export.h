#pragma once

/// Marks what libgraphopt exports. Every other symbol is hidden.
#define GRAPHOPT_API __attribute__((visibility("default")))
