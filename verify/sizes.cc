#include "verify/sizes.h"

#include <algorithm>
#include <set>

namespace onnxopt {
namespace {

using Kind = Constraint::Kind;

constexpr int64_t kMaxEvaluations = 50'000;
// Each preference that cannot be met costs a whole search.
constexpr int kMaxUnmetPreferences = 12;

bool Holds(const Constraint& constraint, const SizeChoice& sizes) {
  const std::optional<int64_t> a = Evaluate(constraint.a, sizes), b = Evaluate(constraint.b, sizes);
  if (!a || !b) return false;
  if (constraint.kind == Kind::kAtMost || constraint.kind == Kind::kWindow) return *a <= *b;
  return *a == *b || (constraint.kind == Kind::kBroadcasts && (*a == 1 || *b == 1));
}

std::set<int> SymbolIds(const Constraint& constraint) {
  std::set<int> ids;
  for (const Dim* side : {&constraint.a, &constraint.b}) {
    for (const Symbol* symbol : side->symbols()) ids.insert(symbol->id);
  }
  return ids;
}

// Backtracking in the order of the wishes. A dead end jumps back to the latest symbol that had a part in it.
class Search {
 public:
  // The constraints involve only the wishes' symbols, and at least one.
  Search(const std::vector<Constraint>& constraints, const std::vector<Wish>& wishes, Aim aim)
      : wishes_(wishes), aim_(aim), checks_(wishes.size()) {
    std::map<int, int> position;
    for (const Wish& wish : wishes) position.emplace(wish.symbol.id, position.size());
    for (const Constraint& constraint : constraints) {
      std::set<int> involved;
      for (const int id : SymbolIds(constraint)) involved.insert(position[id]);
      checks_[*involved.rbegin()].push_back({&constraint, involved});
    }
  }

  std::optional<SizeChoice> Run() {
    std::set<int> culprits;
    return Assign(0, culprits) ? std::optional(choice_) : std::nullopt;
  }

 private:
  struct Check {
    const Constraint* constraint;
    std::set<int> involved;
  };

  std::vector<int64_t> Candidates(int index) const {
    const int64_t wished = wishes_[index].size;
    std::vector<int64_t> sizes;
    for (int64_t size = wished; size < wished + 80; ++size) sizes.push_back(size);
    for (int64_t size = wished - 1; size >= 2; --size) sizes.push_back(size);
    if (aim_ == Aim::kRevealing) {
      std::ranges::stable_partition(sizes, [&](int64_t size) {
        return std::ranges::none_of(choice_, [&](const auto& entry) { return entry.second == size; });
      });
    }
    for (int64_t size = 96; size <= 8192; size += size < 1024 ? 16 : 256) sizes.push_back(size);
    for (const Check& check : checks_[index]) {
      for (const Dim* side : {&check.constraint->a, &check.constraint->b}) {
        if (const std::optional<int64_t> size = Evaluate(*side, choice_); size && *size >= 0)
          sizes.push_back(*size);
      }
    }
    sizes.push_back(1);
    return sizes;
  }

  bool Assign(int index, std::set<int>& culprits) {
    if (index == std::ssize(wishes_)) return true;
    const int id = wishes_[index].symbol.id;
    for (int64_t size : Candidates(index)) {
      if (evaluations_ > kMaxEvaluations) break;
      choice_[id] = size;
      const auto broken = std::ranges::find_if(checks_[index], [&](const Check& check) {
        ++evaluations_;
        return !Holds(*check.constraint, choice_);
      });
      std::set<int> blamed;
      if (broken != checks_[index].end()) {
        blamed = broken->involved;
      } else if (Assign(index + 1, blamed)) {
        return true;
      }
      if (!blamed.contains(index)) {
        culprits = blamed;
        break;
      }
      culprits.merge(blamed);
    }
    culprits.erase(index);
    choice_.erase(id);
    return false;
  }

  const std::vector<Wish>& wishes_;
  Aim aim_;
  // Under the last symbol that they involve.
  std::vector<std::vector<Check>> checks_;
  SizeChoice choice_;
  int64_t evaluations_ = 0;
};

}  // namespace

std::optional<int64_t> Evaluate(const Dim& dim, const SizeChoice& sizes) {
  return dim.Evaluate([&](const Symbol& symbol) {
    const auto found = sizes.find(symbol.id);
    return found == sizes.end() ? std::nullopt : std::optional(found->second);
  });
}

SizeChoice ChooseSizes(const SizeFacts& facts, const std::vector<Wish>& wishes, Aim aim) {
  SizeChoice wished;
  for (const Wish& wish : wishes) wished[wish.symbol.id] = wish.size;
  std::vector<Constraint> required, preferred;
  for (const Constraint& constraint : facts.constraints()) {
    if (!std::ranges::all_of(SymbolIds(constraint), [&](int id) { return wished.contains(id); })) continue;
    (constraint.conditional ? preferred : required).push_back(constraint);
    if (constraint.kind == Kind::kBroadcasts) preferred.push_back({Kind::kEqual, constraint.a, constraint.b});
    if (constraint.kind == Kind::kWindow)
      preferred.push_back({Kind::kWindow, constraint.a + 1, constraint.b});
  }
  // Windows come first: a broadcast may be equal only while a whole image is one position.
  std::ranges::stable_partition(
      preferred, [](const Constraint& constraint) { return constraint.kind == Kind::kWindow; });
  std::optional<SizeChoice> choice = Search(required, wishes, aim).Run();
  if (!choice || aim == Aim::kNearest) return choice.value_or(wished);

  int unmet = 0;
  for (const Constraint& preference : preferred) {
    required.push_back(preference);
    if (Holds(preference, *choice)) continue;
    if (std::optional<SizeChoice> better = Search(required, wishes, aim).Run()) {
      choice = std::move(better);
    } else {
      required.pop_back();
      if (++unmet == kMaxUnmetPreferences) break;
    }
  }
  return *choice;
}

std::vector<Wish> InputWishes(const Model& model, int64_t batch, int64_t other) {
  std::map<int, Wish> by_id;
  for (const Value* input : model.graph->inputs()) {
    for (int axis = 0; axis < input->rank(); ++axis) {
      const Symbol* symbol = (*input->type.shape)[axis].symbol();
      if (!symbol) continue;
      Wish& wish = by_id.try_emplace(symbol->id, *symbol, other).first->second;
      if (axis == 0 && input->rank() > 1) wish.size = batch;
    }
  }
  std::vector<Wish> wishes;
  for (const auto& [id, wish] : by_id) wishes.push_back(wish);
  return wishes;
}

SizeChoice LeastSizes(const Model& model) {
  return ChooseSizes(model.sizes, InputWishes(model, 1, 1), Aim::kNearest);
}

SizeChoice LeastSizesWithZeros(const Model& model) {
  const auto outputs_have_elements = [&](const SizeChoice& sizes) {
    return std::ranges::all_of(model.graph->outputs(), [&](const Value* output) {
      return output->type.shape && Evaluate(Product(*output->type.shape), sizes).value_or(0) > 0;
    });
  };
  // Each try is a search of its own, and a model may have hundreds of unnamed sizes.
  constexpr size_t kMaxTries = 16;
  std::vector<Wish> wishes = InputWishes(model, 1, 1);
  SizeChoice least = LeastSizes(model);
  for (Wish& wish : std::span(wishes).first(std::min(wishes.size(), kMaxTries))) {
    wish.size = 0;
    const SizeChoice sizes = ChooseSizes(model.sizes, wishes, Aim::kNearest);
    if (outputs_have_elements(sizes)) {
      least = sizes;
    } else {
      wish.size = 1;
    }
  }
  return least;
}

SizeChoice BroadcastingSizes(const Model& model) {
  std::vector<Wish> wishes = InputWishes(model, 2, 3);
  bool any = false;
  for (const Constraint& constraint : model.sizes.constraints()) {
    if (constraint.kind != Kind::kBroadcasts || !constraint.a.symbol() || !constraint.b.symbol()) continue;
    const auto wish =
        std::ranges::find(wishes, constraint.b.symbol()->id, [](const Wish& w) { return w.symbol.id; });
    if (wish == wishes.end()) continue;
    wish->size = 1;
    any = true;
  }
  return any ? ChooseSizes(model.sizes, wishes, Aim::kNearest) : SizeChoice();
}

}  // namespace onnxopt
