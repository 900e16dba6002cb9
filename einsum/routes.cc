#include "einsum/routes.h"

#include <algorithm>
#include <limits>
#include <set>
#include <span>

namespace onnxopt::einsum {
namespace {

// A split permutation suits some runtimes only, so it has to win clearly. Most of all where the innermost
// axis stays, as in attention, whose usual Transposes runtimes recognize.
constexpr double kSplitMargin = 1.1, kSplitMarginForRuns = 2.5;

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

Route Impossible() { return {.cost = std::numeric_limits<double>::infinity()}; }

void KeepCheaper(Route& best, Route other) {
  if (other.cost < best.cost) best = std::move(other);
}

void Append(Route& route, const Route& rest) {
  route.steps.insert(route.steps.end(), rest.steps.begin(), rest.steps.end());
  route.cost += rest.cost;
}

}  // namespace

const Route& Router::Find(const Layout& from, const Layout& to, Reader reader) {
  std::string key(1, static_cast<char>(reader));
  for (const Layout* layout : {&from, &to}) {
    for (const Labels& axis : *layout) (key += axis) += '|';
    key += '~';
  }
  const auto [entry, is_new] = known_.try_emplace(std::move(key));
  if (is_new) entry->second = Search(from, to, reader);
  return entry->second;
}

void Router::AddReshape(Route& route, const Layout& from, const Layout& to, Reader reader) const {
  if (from != to) Append(route, {{{Step::Kind::kReshape, to}}, costs_.Reshape(from, to, reader)});
}

// Reshapes to `pieces`, permutes those, and reshapes again.
Route Router::Through(const Layout& from, const Layout& pieces, const Layout& to, Reader reader) const {
  Route route;
  const Layout permuted = Arrange(pieces, to);
  AddReshape(route, from, pieces, Reader::kAnyStep);
  route.steps.push_back({Step::Kind::kTranspose, permuted, Permutation(pieces, permuted)});
  route.cost += costs_.Transpose(pieces, route.steps.back().axes, permuted == to ? reader : Reader::kAnyStep);
  AddReshape(route, permuted, to, reader);
  return route;
}

// Permutes the axes as they come, as they are wanted, or as few as can be.
Route Router::InOneMove(const Layout& from, const Layout& to, Reader reader, bool must_regroup) const {
  const Labels source = Flatten(from), target = Flatten(to);
  Route best = Impossible();
  for (const Layout& pieces :
       {CutToFit(from, target), Arrange(CutToFit(to, source), from), CutToFit({source}, target)}) {
    if (!must_regroup || WithoutUnitAxes(pieces) != WithoutUnitAxes(from))
      KeepCheaper(best, Through(from, pieces, to, reader));
  }
  return best;
}

// Two fast Transposes can beat a slow one. A Reshape has to stand between them, or runtimes merge them again.
Route Router::InTwoMoves(const Layout& from, const Layout& to, Reader reader) const {
  constexpr size_t kMaxBlocks = 5;
  const Labels source = Flatten(from), target = Flatten(to);
  std::set<Labels> halfway;
  const Layout blocks = Arrange(CutToFit({source}, target), to);
  for (size_t taken = 0; blocks.size() <= kMaxBlocks && taken < blocks.size(); ++taken) {
    for (size_t place = 0; place < blocks.size(); ++place) {
      Layout moved = blocks;
      moved.erase(moved.begin() + static_cast<ptrdiff_t>(taken));
      moved.insert(moved.begin() + static_cast<ptrdiff_t>(place), blocks[taken]);
      if (const Labels order = Flatten(moved); CutToFit({source}, order).size() <= 4) halfway.insert(order);
    }
  }
  if (to.size() >= 2) halfway.insert(Flatten({to.begin(), to.end() - 2}) + to.back() + to[to.size() - 2]);

  Route best = Impossible();
  for (const Labels& order : halfway) {
    if (order == source || order == target) continue;
    for (const Layout& pieces : {CutToFit(from, order), CutToFit({source}, order)}) {
      const Layout middle = Arrange(pieces, {order});
      Route route = Through(from, pieces, middle, Reader::kAnyStep);
      if (route.cost >= best.cost) continue;
      Append(route, InOneMove(middle, to, reader, /*must_regroup=*/true));
      KeepCheaper(best, std::move(route));
    }
  }
  return best;
}

// A MatMul reads a batch of matrices by strides where their rows or columns come first, and reaching that
// layout may move less far. A last axis of size 1 gives the Reshape that has to stand between the Transposes.
Route Router::InOneMoveAndStrides(const Layout& from, const Layout& to, Reader reader) const {
  Route best = Impossible();
  if (reader < Reader::kBatchedLeft || to.size() < 3 || WithoutUnitAxes(to) != to) return best;
  for (const bool columns_first : {false, true}) {
    Layout strided = to;
    if (columns_first) std::swap(strided.back(), strided.end()[-2]);
    std::rotate(strided.begin(), strided.end() - 2, strided.end() - 1);
    if (costs_.MayBeEmpty(strided[0])) continue;
    // Where the innermost axis stays, one move is about as fast, and leaner.
    if (strided.back().back() == Flatten(from).back()) continue;
    Layout pieces = CutToFit({Flatten(from)}, Flatten(strided));
    if (Arrange(pieces, strided) == strided) pieces.emplace_back();
    Layout middle = strided;
    middle.emplace_back();
    middle = Arrange(pieces, middle);
    Route route = Through(from, pieces, middle, Reader::kAnyStep);
    Append(route, Through(middle, strided, to, reader));
    KeepCheaper(best, std::move(route));
  }
  return best;
}

// Moves one block after another to the end.
Route Router::WithinThreeAxes(const Layout& from, const Layout& to, Reader reader) const {
  Route route;
  Layout current = from;
  const Layout blocks = Arrange(CutToFit({Flatten(from)}, Flatten(to)), to);
  for (const Labels& block : std::span(blocks).subspan(1)) {
    const Labels order = Flatten(current);
    const size_t start = order.find(block);
    const Labels before = order.substr(0, start), after = order.substr(start + block.size());
    if (after.empty()) continue;
    const Layout next = WithoutUnitAxes({before, after, block});
    Append(route, Through(current, WithoutUnitAxes({before, block, after}), next, Reader::kAnyStep));
    current = next;
  }
  AddReshape(route, current, to, reader);
  return route;
}

Route Router::Search(const Layout& from, const Layout& to, Reader reader) const {
  Route best;
  if (Flatten(from) == Flatten(to)) {
    AddReshape(best, from, to, reader);
    return best;
  }
  best = InOneMove(from, to, reader);
  if (best.cost > 3 * costs_.TwoCopies(to)) {
    Route split = InTwoMoves(from, to, reader);
    KeepCheaper(split, InOneMoveAndStrides(from, to, reader));
    split.cost *= Flatten(from).back() == Flatten(to).back() ? kSplitMarginForRuns : kSplitMargin;
    KeepCheaper(best, std::move(split));
  }
  if (best.cost >= CostModel::kOverRank) KeepCheaper(best, WithinThreeAxes(from, to, reader));
  return best;
}

}  // namespace onnxopt::einsum
