#include "einsum/product_forms.h"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

namespace onnxopt::einsum {
namespace {

constexpr double kMaxRepeats = 64;

// What each label does in the product.
struct Roles {
  Roles(const Contraction& c, const CostModel& costs)
      : left_order(Flatten(c.left)),
        right_order(Flatten(c.right)),
        wanted(Flatten(c.output)),
        left(SetOf(left_order)),
        right(SetOf(right_order)),
        summed(left & right & ~c.kept),
        equal(left & right & c.kept & costs.equal_everywhere()) {}

  // Whether these labels may share an axis that is broadcast. A kept label that both hold may turn out to be
  // 1 on one side only, so it stands alone unless its sizes are known to be equal.
  bool CanMerge(const Labels& labels) const {
    const LabelSet set = SetOf(labels);
    const auto within = [&](const LabelSet& role) { return (set & ~role).none(); };
    return labels.size() <= 1 || within(summed) || within(equal) || within(~left) || within(~right);
  }

  Labels left_order, right_order, wanted;
  LabelSet left, right, summed, equal;
};

// `first`, with the other labels of `second` put right after the label that they follow there.
Labels Interleave(Labels first, const Labels& second) {
  size_t position = 0;
  for (Label label : second) {
    const size_t found = first.find(label);
    if (found == Labels::npos) first.insert(position, 1, label);
    position = (found == Labels::npos ? position : found) + 1;
  }
  return first;
}

// `first`, and then the other labels of `second`.
Labels Extend(const Labels& first, const Labels& second) { return first + Only(second, ~SetOf(first)); }

// An axis for each label or, with `merge`, for each run of labels that can share one.
Layout Axes(const Labels& order, const Roles& roles, bool merge) {
  Layout axes;
  for (Label label : order) {
    if (!merge || axes.empty() || !roles.CanMerge(axes.back() + label)) axes.emplace_back();
    axes.back() += label;
  }
  return axes;
}

// Those axes, of size 1 where the labels are not held. Broadcasting supplies the leading ones.
Layout Aligned(const Layout& axes, const LabelSet& held) {
  Layout layout;
  for (const Labels& axis : axes) {
    if (held[axis[0]] || !layout.empty()) layout.push_back(held[axis[0]] ? axis : "");
  }
  return layout;
}

// Null unless broadcasting pairs exactly the labels that both hold.
std::optional<Layout> BroadcastAxes(std::span<const Labels> left, std::span<const Labels> right,
                                    const Roles& roles) {
  Layout result(std::max(left.size(), right.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const Labels a = back <= left.size() ? left[left.size() - back] : "";
    const Labels b = back <= right.size() ? right[right.size() - back] : "";
    const Labels& axis = result[result.size() - back] = a.empty() ? b : a;
    const LabelSet shared = SetOf(axis) & roles.left & roles.right;
    const bool paired = a == b && roles.CanMerge(axis);
    if (!paired && (shared.any() || (!a.empty() && !b.empty()))) return std::nullopt;
  }
  return result;
}

std::optional<Layout> MatMulResult(const Layout& left, const Layout& right, const Roles& roles,
                                   const CostModel& costs) {
  if (left.size() < 2 || right.size() < 2) return std::nullopt;
  const Labels &rows = left[left.size() - 2], &depth = left.back(), &columns = right.back();
  if (depth != right[right.size() - 2] || SetOf(depth) != roles.summed || (SetOf(rows) & roles.right).any() ||
      (SetOf(columns) & roles.left).any()) {
    return std::nullopt;
  }
  const auto left_batch = std::span(left).first(left.size() - 2),
             right_batch = std::span(right).first(right.size() - 2);
  std::optional<Layout> result = BroadcastAxes(left_batch, right_batch, roles);
  if (!result) return std::nullopt;
  const bool broadcasts = !right_batch.empty() && !std::ranges::equal(left_batch, right_batch);
  if (broadcasts && !costs.CanBroadcastBatch(Flatten(*result) + depth)) return std::nullopt;
  result->insert(result->end(), {rows, columns});
  return result;
}

// Which of an operand's own labels merge into the rows or columns. The others become batch axes.
std::set<Labels> MatrixAxes(const Labels& order, const LabelSet& own, const Labels& wanted) {
  const Labels all = Only(order, own);
  std::set<Labels> choices = {all, Extend(Only(wanted, own), all)};
  if (all.size() > 1) {
    size_t run = 1;
    while (run < all.size() && order.find(all.substr(all.size() - run - 1)) != Labels::npos) ++run;
    choices.insert({all.substr(all.size() - run), all.substr(all.size() - 1)});
    if (const Labels last = Only(wanted, own); !last.empty()) choices.insert(last.substr(last.size() - 1));
  }
  return choices;
}

// The layout as it comes, and with one axis moved to either of the last two places. Unlike the layouts that
// are built from labels, these keep the axes of size 1, and so need no Reshape.
std::set<Layout> NearbyLayouts(const Layout& layout) {
  std::set<Layout> nearby = {layout};
  if (std::ranges::count(layout, "") == 0) return nearby;
  for (size_t axis = 0; axis + 1 < layout.size(); ++axis) {
    for (const int from_end : {0, 1}) {
      Layout moved = layout;
      std::rotate(moved.begin() + static_cast<ptrdiff_t>(axis),
                  moved.begin() + static_cast<ptrdiff_t>(axis) + 1, moved.end() - from_end);
      nearby.insert(std::move(moved));
    }
  }
  return nearby;
}

// Whether `output` is `result` behind some axes of size 1.
bool LacksLeadingUnitAxes(const Layout& result, const Layout& output) {
  if (output.size() <= result.size()) return false;
  const auto rest = output.end() - std::ssize(result);
  return std::equal(rest, output.end(), result.begin()) && Flatten({output.begin(), rest}).empty();
}

// Visits the pairs that were built, and the nearby layouts with each other and with the built ones.
template <typename ResultOf>
void VisitPairs(const Contraction& c, Step::Kind kind, std::set<std::pair<Layout, Layout>> pairs,
                ResultOf result_of, const FormVisitor& visit) {
  const std::set<Layout> near_left = NearbyLayouts(c.left), near_right = NearbyLayouts(c.right);
  const auto visit_pair = [&](const Layout& left, const Layout& right) {
    const std::optional<Layout> result = result_of(left, right);
    if (!result) return;
    visit({kind, left, right, *result});
    if (!LacksLeadingUnitAxes(*result, c.output)) return;
    // Adding them to an operand saves the Reshape of the result.
    Layout padded = left;
    padded.insert(padded.begin(), c.output.size() - left.size(), "");
    if (result_of(padded, right) == c.output) visit({kind, padded, right, c.output});
  };
  std::set<Layout> lefts = near_left, rights;
  for (const auto& [left, right] : pairs) {
    visit_pair(left, right);
    lefts.insert(left);
    rights.insert(right);
  }
  const auto visit_all = [&](const std::set<Layout>& some_lefts, const std::set<Layout>& some_rights) {
    for (const Layout& left : some_lefts) {
      for (const Layout& right : some_rights) visit_pair(left, right);
    }
  };
  visit_all(lefts, near_right);
  visit_all(near_left, rights);
}

// Summed labels that stand apart would take a Transpose to merge. The outermost can be a batch axis instead.
void ForEachFormThatSumsLater(const Contraction& c, const Roles& roles, const CostModel& costs,
                              const FormVisitor& visit) {
  std::set<Label> outermost;
  for (const Labels& order : {roles.left_order, roles.right_order}) {
    const Labels summed = Only(order, roles.summed);
    if (order.find(summed) == Labels::npos) outermost.insert(summed[0]);
  }
  for (const Label label : outermost) {
    Contraction partial = c;
    partial.kept[label] = true;
    partial.may_sum_later = false;
    ForEachMatMulForm(partial, costs, [&](const ProductForm& form) {
      if (std::ranges::count(form.result, Labels(1, label)) > 0) visit(form);
    });
  }
}

}  // namespace

void ForEachMatMulForm(const Contraction& c, const CostModel& costs, const FormVisitor& visit) {
  const Roles roles(c, costs);
  if (roles.summed.none() && !c.matmul_without_sum) return;
  const Labels left_first = Interleave(roles.left_order, roles.right_order);
  const std::set<Labels> orders = {left_first, Interleave(roles.right_order, roles.left_order),
                                   Extend(roles.wanted, left_first)};
  const std::set<Labels> depths = {Only(roles.left_order, roles.summed),
                                   Only(roles.right_order, roles.summed)};

  std::set<std::pair<Layout, Layout>> pairs;
  for (const Labels& rows : MatrixAxes(roles.left_order, roles.left & ~roles.right, roles.wanted)) {
    for (const Labels& columns : MatrixAxes(roles.right_order, roles.right & ~roles.left, roles.wanted)) {
      const LabelSet batch = (roles.left | roles.right) & ~roles.summed & ~SetOf(rows + columns);
      for (const Labels& order : orders) {
        Layout axes = Axes(Only(order, batch), roles, /*merge=*/false);
        if (costs.ExceedsRank(Layout(axes.size() + 2)))
          axes = Axes(Only(order, batch), roles, /*merge=*/true);
        for (const Labels& depth : depths) {
          Layout left = Aligned(axes, roles.left), right = Aligned(axes, roles.right);
          left.insert(left.end(), {rows, depth});
          right.insert(right.end(), {depth, columns});
          pairs.emplace(std::move(left), std::move(right));
        }
      }
    }
  }
  const auto result_of = [&](const Layout& left, const Layout& right) {
    return MatMulResult(left, right, roles, costs);
  };
  VisitPairs(c, Step::Kind::kMatMul, std::move(pairs), result_of, visit);
  if (c.may_sum_later) ForEachFormThatSumsLater(c, roles, costs, visit);
}

void ForEachMulForm(const Contraction& c, const CostModel& costs, const FormVisitor& visit) {
  const Roles roles(c, costs);
  const Labels left_first = Interleave(roles.left_order, roles.right_order);
  std::set<std::pair<Layout, Layout>> pairs;
  for (const Labels& order : {left_first, Extend(roles.left_order, roles.right_order),
                              Extend(Only(roles.wanted, roles.left | roles.right), left_first)}) {
    const Layout axes = Axes(order, roles, /*merge=*/costs.ExceedsRank(Layout(order.size())));
    pairs.emplace(Aligned(axes, roles.left), Aligned(axes, roles.right));
  }
  if (costs.ExceedsRank(Layout(left_first.size()))) {
    Labels by_role;
    for (const LabelSet& role :
         {roles.equal, roles.left & roles.right & c.kept, ~roles.right, ~roles.left, roles.summed}) {
      by_role = Extend(by_role, Only(left_first, role));
    }
    const Layout axes = Axes(by_role, roles, /*merge=*/true);
    pairs.emplace(Aligned(axes, roles.left), Aligned(axes, roles.right));
  }
  const auto result_of = [&](const Layout& left, const Layout& right) {
    return BroadcastAxes(left, right, roles);
  };
  VisitPairs(c, Step::Kind::kMul, std::move(pairs), result_of, [&](const ProductForm& form) {
    visit(form);
    if (!c.may_repeat_left || form.left.size() < 2 || !form.left.back().empty()) return;
    const Labels& last = form.result.back();
    if (last.empty() || !costs.IsStatic(last) || costs.Count(last) > kMaxRepeats) return;
    ProductForm repeating = form;
    (repeating.repeated = form.left).back() = last;
    visit(repeating);
  });
}

}  // namespace onnxopt::einsum
