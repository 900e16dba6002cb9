#include "verify/regions.h"

#include "graph/clone.h"
#include "graph/numbers.h"
#include "graph/op_traits.h"

namespace onnxopt {
namespace {

constexpr size_t kMaxNodes = 200;

// Null unless the value is a weight, or inference knows its elements.
std::optional<Weight> ConstantOf(const Value& value) {
  if (value.constant()) return *value.constant();
  if (!value.type.contents || !value.type.shape || value.is_input()) return std::nullopt;
  const std::optional<Ints> elements = ConstantsOf(*value.type.contents),
                            shape = ConstantsOf(*value.type.shape);
  if (!elements || !shape) return std::nullopt;
  const absl::StatusOr<Tensor> tensor = FromInts(value.type.element, *shape, *elements);
  return tensor.ok() ? std::optional<Weight>(*tensor) : std::nullopt;
}

// Takes the nodes that compute `value` into the side.
void Absorb(const Value* value, Region::Side& side) {
  const Node* node = value->producer();
  side.nodes.push_back(node);
  std::erase_if(side.borders, [&](const Value* border) { return border->producer() == node; });
  for (const Value* read : ReadValues(*node)) {
    const bool is_inside = read->producer() && std::ranges::count(side.nodes, read->producer()) > 0;
    if (!is_inside && !ConstantOf(*read) && std::ranges::count(side.borders, read) == 0)
      side.borders.push_back(read);
  }
}

void AddSide(const Region::Side& side, const Value* root, Cloner& cloner, Graph& graph) {
  const auto add_if_constant = [&](const Value* value) {
    const bool is_inside = std::ranges::count(side.nodes, value->producer()) > 0;
    if (const std::optional<Weight> weight =
            cloner.Has(value) || is_inside ? std::nullopt : ConstantOf(*value)) {
      // A weight that is a recipe would be computed again in every run.
      const absl::StatusOr<Tensor> tensor = weight->Load();
      Value* copy = graph.AddInitializer(value->name, tensor.ok() ? *tensor : *weight);
      copy->type = value->type;
      cloner.Map(value, copy);
    }
  };
  for (const Node* node : side.nodes) {
    std::ranges::for_each(ReadValues(*node), add_if_constant);
    cloner.CloneNode(*node, graph);
  }
  add_if_constant(root);
  graph.AddOutput(cloner.CopyOf(const_cast<Value*>(root)));
}

}  // namespace

// Moves the borders back until the two sides have the same ones.
class RegionCutter::Growth {
 public:
  Growth(const RegionCutter& cutter, const ValuePair& root) : cutter_(cutter), region_{root} {
    for (const auto& [value, side] :
         {std::pair(root.first, &region_.first), {root.second, &region_.second}}) {
      if (ConstantOf(*value)) continue;
      side->borders = {value};
      if (CanAbsorb(value)) Absorb(value, *side);
    }
  }

  bool Settle() {
    while (region_.first.nodes.size() <= kMaxNodes && region_.second.nodes.size() <= kMaxNodes) {
      // Values without a partner go first. Then the latest does, since it may be computed from the others.
      const Value* latest = nullptr;
      Region::Side* its_side = nullptr;
      int its_position = -1;
      for (const auto& [side, other] :
           {std::pair(&region_.first, &region_.second), {&region_.second, &region_.first}}) {
        for (const Value* border : side->borders) {
          if (!CanAbsorb(border) || IsShared(border, *other)) continue;
          const int position = PositionOf(border, side == &region_.first);
          if (position > its_position)
            std::tie(latest, its_side, its_position) = std::tuple(border, side, position);
        }
      }
      if (!latest) return true;
      Absorb(latest, *its_side);
    }
    return false;
  }

  void Widen() {
    for (const Value* border : std::vector(region_.first.borders)) {
      if (CanAbsorb(border) && std::ranges::count(region_.first.borders, border) > 0)
        Absorb(border, region_.first);
    }
  }

  Region Finish() && {
    for (Region::Side* side : {&region_.first, &region_.second})
      std::ranges::sort(side->nodes, {}, [&](const Node* node) { return cutter_.positions_.at(node); });
    return std::move(region_);
  }

 private:
  // Sizes are fed as they are, so that the tensor which they are taken from can stay outside.
  bool CanAbsorb(const Value* value) const {
    const Node* node = value->producer();
    return node && !(HasTrait(*node, kReadsSizes) && cutter_.HasKnownContents(*value));
  }

  // Where the border, or its partner, is computed in the first model.
  int PositionOf(const Value* border, bool is_in_first) const {
    const Value* partner = cutter_.pairing_.PartnerOf(border);
    if (!partner) return std::numeric_limits<int>::max();
    const Node* producer = (is_in_first ? border : partner)->producer();
    return producer ? cutter_.positions_.at(producer) : 0;
  }

  bool IsShared(const Value* border, const Region::Side& other) const {
    // What comes of weights alone would be replaced by random numbers.
    if (cutter_.constant_values_.contains(border)) return false;
    return std::ranges::any_of(other.borders, [&](const Value* value) {
      return cutter_.pairing_.PartnerOf(border) == value || cutter_.pairing_.PartnerOf(value) == border;
    });
  }

  const RegionCutter& cutter_;
  Region region_;
};

RegionCutter::RegionCutter(const Model& first, const Model& second, const Pairing& pairing,
                           const Fingerprints& fingerprints, SizeChoice sizes)
    : first_(first),
      second_(second),
      pairing_(pairing),
      fingerprints_(fingerprints),
      sizes_(std::move(sizes)) {
  for (const Model* model : {&first, &second}) {
    const Dependencies dependencies(*model);
    for (const Node& node : model->graph->nodes()) {
      positions_.emplace(&node, positions_.size());
      for (const Value* output : node.outputs()) {
        if (output && dependencies.IsFixed(output)) constant_values_.insert(output);
      }
    }
  }
}

bool RegionCutter::HasKnownContents(const Value& value) const {
  const auto is_known = [&](const Dim& dim) { return CanEvaluate(dim); };
  return value.type.contents && std::ranges::all_of(*value.type.contents, is_known);
}

std::optional<Region> RegionCutter::Find(const ValuePair& root, int context) const {
  Growth growth(*this, root);
  if (!growth.Settle()) return std::nullopt;
  for (int layer = 0; layer < context; ++layer) {
    growth.Widen();
    if (!growth.Settle()) return std::nullopt;
  }
  return std::move(growth).Finish();
}

// What the input sizes do not decide stays as it was in the run.
absl::StatusOr<Type> RegionCutter::BorderType(const Value& border) const {
  if (border.is_input()) return border.type;
  const Fingerprints::Print* print = fingerprints_.Find(&border);
  if (!print) return Unsupported("'", border.name, "' is no tensor");
  Type type{.element = print->type, .shape = DimsOf(print->shape)};
  for (int axis = 0; border.rank() == std::ssize(print->shape) && axis < border.rank(); ++axis) {
    if (const Dim& dim = (*border.type.shape)[axis]; CanEvaluate(dim)) (*type.shape)[axis] = dim;
  }
  if (HasKnownContents(border)) type.contents = border.type.contents;
  return type;
}

absl::StatusOr<std::pair<Model, Model>> RegionCutter::CutOut(const Region& region) const {
  std::pair<Model, Model> models = {
      Model{.ir_version = first_.ir_version,
            .opsets = first_.opsets,
            .functions = first_.functions,
            .sizes = first_.sizes},
      Model{.ir_version = second_.ir_version, .opsets = second_.opsets, .functions = second_.functions}};
  Cloner into_first, into_second;
  const auto add_input = [&](const Value* border) -> absl::StatusOr<Value*> {
    ABSL_ASSIGN_OR_RETURN(const Type type, BorderType(*border));
    // The name may tell a mask.
    const std::string name = absl::StrCat(models.first.graph->inputs().size(), " ", border->name);
    Value *a = models.first.graph->AddInput(name), *b = models.second.graph->AddInput(name);
    a->type = b->type = type;
    if (border->is_input()) a->weight = b->weight = border->weight;
    into_first.Map(border, a);
    return b;
  };
  absl::flat_hash_map<const Value*, Value*> shared;
  for (const Value* border : region.first.borders) {
    ABSL_ASSIGN_OR_RETURN(Value * input, add_input(border));
    shared[border] = shared[pairing_.PartnerOf(border)] = input;
  }
  for (const Value* border : region.second.borders) {
    const Value* partner = pairing_.PartnerOf(border);
    Value* input = partner && !shared.contains(border) ? shared[partner] : shared[border];
    if (!input) {
      ABSL_ASSIGN_OR_RETURN(input, add_input(partner && partner->is_input() ? partner : border));
    }
    into_second.Map(border, input);
  }
  AddSide(region.first, region.root.first, into_first, *models.first.graph);
  AddSide(region.second, region.root.second, into_second, *models.second.graph);
  return models;
}

}  // namespace onnxopt
