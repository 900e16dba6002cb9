// Compares a value with the one that was expected, within the rounding noise that was measured for it.
#pragma once

#include <string>
#include <vector>

#include "runtime/datum.h"

namespace onnxopt {

// How far rounding alone moves a value.
struct Noise {
  // The largest distance of any element.
  double floor = 0;
  // Elements that rounding can turn into NaN, or out of it, or across a step. Empty where there are none.
  std::vector<bool> unstable;
  // Multiplies the tolerance.
  double margin = 1;
  // Whether an infinity that other rounding makes finite is unstable too. A search for extremes ends on
  // poles.
  bool excuses_poles = false;

  // `other` is the same value from a run that rounded differently.
  void Include(const Datum& want, const Datum& other);
  // The elements in which they differ become unstable. False where their shapes differ.
  bool Exempt(const Datum& want, const Datum& other);
};

// How far a float may be from `expected`.
double ToleranceOf(double expected, DataType type, const Noise& noise);

struct Comparison {
  bool agrees = true;
  // The largest absolute error, and the largest finite element that was expected.
  double error = 0;
  double magnitude = 0;
  // Where they do not agree: "element [0,3] is 1.5, not 1.25 (tolerance 1e-06)".
  std::string detail;
  // Whether floats are what differs, and how many times its tolerance the worst finite one is off.
  bool may_be_noise = false;
  double excess = 0;
};

// Types and shapes must be equal, integers too, and NaN must match NaN. A float may be off by a small
// multiple of the noise and of its own last place.
Comparison Compare(const Datum& want, const Datum& got, const Noise& noise = {});

// Whether the tolerance that this comparison needed is a large part of the value.
bool IsDrowned(const Comparison& comparison, const Noise& noise);

// Whether it has no element other than 0, NaN and infinity. Agreeing on such a value proves little.
bool IsUninformative(const Datum& datum);

}  // namespace onnxopt
