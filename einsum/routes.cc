#include "einsum/routes.h"

#include <algorithm>

namespace onnxopt::einsum {
namespace {

// Cuts each axis wherever its labels are not neighbours in `order`.
Layout CutToFit(const Layout& layout, const Labels& order) {
  Layout pieces;
  for (const Labels& axis : layout) {
    pieces.emplace_back();
    for (Label label : axis) {
      if (!pieces.back().empty() && order.find(label) != order.find(pieces.back().back()) + 1)
        pieces.emplace_back();
      pieces.back() += label;
    }
  }
  return pieces;
}

// The pieces in the order of `like`. Axes of size 1 stand where `like` has them, and any others in front.
Layout Arrange(Layout pieces, const Layout& like) {
  ptrdiff_t units = std::erase(pieces, "");
  Layout arranged;
  for (const Labels& axis : like) {
    if (axis.empty() && units > 0) {
      arranged.emplace_back();
      --units;
    }
    for (Label label : axis) {
      const auto piece = std::ranges::find(pieces, label, [](const Labels& labels) { return labels[0]; });
      if (piece != pieces.end()) arranged.push_back(*piece);
    }
  }
  arranged.insert(arranged.begin(), units, "");
  return arranged;
}

Ints Permutation(const Layout& from, const Layout& to) {
  Ints perm;
  for (const Labels& axis : to) {
    int64_t source = 0;
    while (from[source] != axis || std::ranges::count(perm, source) > 0) ++source;
    perm.push_back(source);
  }
  return perm;
}

}  // namespace

const Route& Router::Find(const Layout& from, const Layout& to, Destination destination) {
  const auto [entry, is_new] = known_.try_emplace({from, to, destination});
  if (is_new) entry->second = Search(from, to, destination);
  return entry->second;
}

void Router::AddReshape(Route& route, const Layout& from, const Layout& to) const {
  if (from == to) return;
  route.steps.push_back({Step::Kind::kReshape, to});
  route.cost += costs_.Reshape(from, to);
}

// Reshapes to `pieces`, permutes those, and reshapes again.
Route Router::Through(const Layout& from, const Layout& pieces, const Layout& to,
                      Destination destination) const {
  Route route;
  const Layout permuted = Arrange(pieces, to);
  AddReshape(route, from, pieces);
  route.steps.push_back({Step::Kind::kTranspose, permuted, Permutation(pieces, permuted)});
  route.cost += costs_.Transpose(pieces, route.steps.back().axes,
                                 destination == Destination::kMatMul && permuted == to);
  AddReshape(route, permuted, to);
  if (destination == Destination::kGraphOutput && permuted != to) route.cost += costs_.Copy(to);
  return route;
}

Route Router::Search(const Layout& from, const Layout& to, Destination destination) const {
  const Labels source = Flatten(from), target = Flatten(to);
  Route best;
  if (source == target) {
    AddReshape(best, from, to);
    if (destination == Destination::kGraphOutput && from != to) best.cost += costs_.Copy(to);
    return best;
  }
  // Permute the axes as they come, as they are wanted, or as few as can be.
  best = Through(from, CutToFit(from, target), to, destination);
  for (const Layout& pieces : {Arrange(CutToFit(to, source), from), CutToFit({source}, target)}) {
    Route route = Through(from, pieces, to, destination);
    if (route.cost < best.cost) best = std::move(route);
  }
  return best;
}

}  // namespace onnxopt::einsum
