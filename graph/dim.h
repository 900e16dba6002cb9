// Sizes, and the elements of small integer tensors, as symbolic expressions.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace onnxopt {

struct Symbol {
  enum class Kind {
    kInputSize,  // a dynamic size of a graph input
    kSize,       // any other size that the analysis cannot express
    kInteger,    // an unknown element, which may be negative
  };
  int id = 0;  // unique within a model
  Kind kind = Kind::kSize;
  std::string name;  // empty when unnamed
};

// No tensor has an axis this long. It lets "to the end" in a Slice be told from a real position.
inline constexpr int64_t kMaxSize = (int64_t{1} << 31) - 2;

// A polynomial with integer coefficients over symbols and a few opaque functions, in a normal form. Equal
// Dims are equal in every run; unequal Dims may still be equal in some.
class Dim {
 public:
  Dim(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  explicit Dim(Symbol symbol);

  bool is_constant() const { return terms_ == nullptr; }
  std::optional<int64_t> constant() const { return is_constant() ? std::optional(constant_) : std::nullopt; }
  // Null unless this is a bare symbol.
  const Symbol* symbol() const;
  // Every symbol that occurs, once each, by id.
  std::vector<const Symbol*> symbols() const;

  // Bounds that hold in every run. They saturate at the limits of int64_t.
  int64_t lower_bound() const;
  int64_t upper_bound() const;

  // Null where a symbol has no value, on division by zero, and on overflow.
  using Binding = std::function<std::optional<int64_t>(const Symbol&)>;
  std::optional<int64_t> Evaluate(const Binding& binding) const;

  std::string ToString() const;
  size_t hash() const;
  // The number of symbols and functions in it. The cost of using it grows with this.
  int64_t complexity() const;

  friend bool operator==(const Dim& a, const Dim& b);
  // An arbitrary but repeatable order.
  friend std::strong_ordering operator<=>(const Dim& a, const Dim& b);
  template <typename H>
  friend H AbslHashValue(H state, const Dim& dim) {
    return H::combine(std::move(state), dim.hash());
  }

  struct Terms;  // defined in dim_terms.h

 private:
  friend struct DimAccess;
  int64_t constant_ = 0;
  std::shared_ptr<const Terms> terms_;
};

// Arithmetic wraps, as int64 tensors do.
Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);
Dim Product(std::span<const Dim> dims);
// The quotient, where `b` divides `a` term by term. It holds in the runs where `b` is not 0.
std::optional<Dim> ExactDiv(const Dim& a, const Dim& b);
// Rounds toward minus infinity.
Dim FloorDiv(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);
// The size that results when two sizes broadcast, in the runs where they can.
Dim Broadcast(const Dim& a, const Dim& b);
// `when_zero` in the runs where `test` is 0, and `otherwise` in the rest.
Dim IfZero(const Dim& test, const Dim& when_zero, const Dim& otherwise);
// Equal to Dim(symbol), with 1 as its lower bound.
Dim NonzeroSize(const Symbol& symbol);
// Puts other expressions in the place of symbols and functions, from the inside out. `replacement` sees each
// of those alone, and gives null to keep it.
Dim Substitute(const Dim& dim, const std::function<std::optional<Dim>(const Dim&)>& replacement);
// Whether the two would be equal if the input sizes that share a name were.
bool EqualByName(const Dim& a, const Dim& b);
// Whether a <= b is certain.
bool AlwaysAtMost(const Dim& a, const Dim& b);
// Of two expressions for one size, whether `a` is the better one to keep: it leans less on sizes that the
// inputs do not decide, or it is shorter.
bool IsPlainer(const Dim& a, const Dim& b);

using Shape = std::vector<Dim>;

// Null unless all are constants.
std::optional<std::vector<int64_t>> ConstantsOf(std::span<const Dim> dims);
inline Shape DimsOf(std::span<const int64_t> sizes) { return Shape(sizes.begin(), sizes.end()); }
// "[batch,128]"
std::string ToString(std::span<const Dim> dims);

}  // namespace onnxopt
