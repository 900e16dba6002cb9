// The steps of which random graphs are made.
#pragma once

#include "tests/random_graphs/draft.h"

namespace onnxopt::random_graphs {

// Adds nodes that start from x, whose rank is known, and returns their result. It throws Rejected where x or
// the opset does not suit it.
using Recipe = Value* (*)(Draft & d, Value* x);
// Each with its odds against all the others.
using Recipes = std::vector<std::pair<Recipe, int>>;

Recipes ElementwiseRecipes();
Recipes LayoutRecipes();
Recipes SizeRecipes();
Recipes ProductRecipes();
Recipes LinearRecipes();
Recipes WastefulRecipes();
Recipes SpelledOutRecipes();
Recipes NestingRecipes();

// Those that other recipes put around their own nodes.
Value* Elementwise(Draft& d, Value* x);
Value* AnyTranspose(Draft& d, Value* x);
Value* AnyReduction(Draft& d, Value* x);
// Scales and shifts, mostly along the given axis.
Value* Affine(Draft& d, Value* x, int64_t axis);

}  // namespace onnxopt::random_graphs
