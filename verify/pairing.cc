#include "verify/pairing.h"

#include <cmath>
#include <cstring>
#include <map>
#include <numeric>

#include "graph/io/schema.h"
#include "graph/numbers.h"
#include "graph/operator_table.h"

namespace onnxopt {
namespace {

using Print = Fingerprints::Print;

constexpr int64_t kSamples = 12;
// These keep the time linear in the size of the graphs.
constexpr int kMaxCandidates = 48, kMaxDepth = 64;

std::vector<double> SamplesOf(const Tensor& tensor) {
  if (!IsPlainNumber(tensor.type()) || tensor.size() == 0) return {};
  const int64_t width = BitsOf(tensor.type()) / 8;
  const auto bytes = std::make_shared<double[]>(kSamples);
  for (int64_t i = 0; i < kSamples; ++i) {
    // A large prime spreads them over all axes.
    const int64_t at = i * 2'654'435'761 % tensor.size();
    std::memcpy(reinterpret_cast<std::byte*>(bytes.get()) + i * width, &tensor.bytes()[at * width], width);
  }
  std::vector<double> samples =
      ToDoubles(Tensor(tensor.type(), {kSamples}, bytes)).value_or(std::vector<double>());
  for (double& sample : samples) sample = std::isnan(sample) ? 0 : std::clamp(sample, -1e300, 1e300);
  return samples;
}

double WeightOf(const Print& print) {
  return std::accumulate(print.samples.begin(), print.samples.end(), 0.0,
                         [](double sum, double sample) { return sum + std::abs(sample); });
}

double ToleranceOf(const Print& print) {
  return IsFloat(print.type) ? std::max(1e-4, 2 * EpsilonOf(print.type)) * WeightOf(print) : 0;
}

bool Near(const Print* a, const Print* b) {
  if (!a || !b || a->type != b->type || a->shape != b->shape) return false;
  const double tolerance = ToleranceOf(*a);
  return std::ranges::equal(a->samples, b->samples,
                            [&](double x, double y) { return std::abs(x - y) <= tolerance; });
}

// Keys and scores may differ by what the Softmax cancels, and a small bias or a mask hides that in a print.
bool OnlyFeedsSoftmax(const Value* value) {
  constexpr int kMaxSteps = 8;
  for (int step = 0; step < kMaxSteps && value && value->uses().size() == 1; ++step) {
    if (HasTrait(*value->uses()[0].node, kSoftmax)) return true;
    value = value->uses()[0].node->output();
  }
  return false;
}

class Matcher {
 public:
  Matcher(const Model& first, const Model& second, const Fingerprints& fingerprints)
      : first_(first), second_(second), fingerprints_(fingerprints), in_first_(first), in_second_(second) {}

  Pairing Match() && {
    IndexFirst();
    for (const Value* input : second_.graph->inputs()) {
      const Value* other = Named(*input);
      if (other && other->is_input()) Pair(other, input);
      const bool same_default = other && other->weight.has_value() == input->weight.has_value() &&
                                (!input->weight || Identical(*other->weight, *input->weight));
      if (other && !same_default) pairing_.changed.push_back({other, input});
    }
    for (const Node& node : second_.graph->nodes()) {
      if (PairByNode(node)) {
        for (const Value* value : ReadValues(node)) doubtful_.erase(value);
        continue;
      }
      for (const Value* output : node.outputs()) {
        const Value* other = output && !in_second_.IsFixed(output) ? WithLikePrint(*output) : nullptr;
        if (!other) continue;
        Pair(other, output);
        pairing_.changed.push_back({other, output});
        if (other->name != output->name && !output->is_output()) doubtful_.insert(output);
      }
    }
    for (size_t i = 0; i < first_.graph->outputs().size(); ++i) {
      const ValuePair outputs = {first_.graph->outputs()[i], second_.graph->outputs()[i]};
      if (!Same(outputs.first, outputs.second, 0)) pairing_.changed.push_back(outputs);
    }
    std::erase_if(pairing_.changed, [&](const ValuePair& pair) {
      if (!doubtful_.contains(pair.second)) return false;
      pairing_.partners.erase(pair.second);
      if (pairing_.PartnerOf(pair.first) == pair.second) pairing_.partners.erase(pair.first);
      return true;
    });
    return std::move(pairing_);
  }

 private:
  void IndexFirst() {
    for (const Value* input : first_.graph->inputs()) by_name_[input->name] = input;
    for (const Node& node : first_.graph->nodes()) {
      for (const Value* output : node.outputs()) {
        if (!output) continue;
        by_name_[output->name] = output;
        const Print* print = fingerprints_.Find(output);
        if (print && !in_first_.IsFixed(output)) by_weight_.emplace(WeightOf(*print), output);
      }
    }
  }

  const Value* Named(const Value& like) const {
    const auto found = by_name_.find(like.name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  void Pair(const Value* a, const Value* b) {
    pairing_.partners[b] = a;
    pairing_.partners.emplace(a, b);
  }

  void PairOutputs(const Node& a, const Node& b) {
    for (size_t i = 0; i < a.outputs().size(); ++i) {
      if (a.output(i) && b.output(i)) Pair(a.output(i), b.output(i));
    }
  }

  bool Same(const Value* a, const Value* b, int depth) {
    if (!a || !b) return a == b;
    if (pairing_.PartnerOf(b) == a) return true;
    if (!in_first_.IsFixed(a) || !in_second_.IsFixed(b)) return false;
    if (a->type.contents && b->type.contents) return a->type == b->type;
    if (a->constant() && b->constant()) return Identical(*a->constant(), *b->constant());
    if (!a->producer() || !b->producer() || !Same(*a->producer(), *b->producer(), depth + 1)) return false;
    PairOutputs(*a->producer(), *b->producer());
    return pairing_.PartnerOf(b) == a;
  }

  bool Same(const Node& a, const Node& b, int depth) {
    // What a function does is not looked into.
    if (depth > kMaxDepth || a.op != b.op || a.domain != b.domain || first_.functions.Find(a) ||
        second_.functions.Find(b) || a.outputs().size() != b.outputs().size() ||
        (a.opset != b.opset && SinceVersion(a) != SinceVersion(b)) || !Identical(a.attributes, b.attributes))
      return false;
    return Same(a.inputs(), b.inputs(), depth) &&
           std::ranges::equal(a.subgraphs(), b.subgraphs(), [&](const Subgraph& x, const Subgraph& y) {
             return x.attribute == y.attribute && Same(*x.graph, *y.graph, depth + 1);
           });
  }

  bool Same(std::span<Value* const> a, std::span<Value* const> b, int depth) {
    return std::ranges::equal(a, b, [&](const Value* x, const Value* y) { return Same(x, y, depth); });
  }

  bool Same(const Graph& a, const Graph& b, int depth) {
    const auto pair_inputs = [&](const Value* x, const Value* y) {
      Pair(x, y);
      return !x->weight && !y->weight;
    };
    const auto pair_nodes = [&](const Node& x, const Node& y) {
      if (!Same(x, y, depth)) return false;
      PairOutputs(x, y);
      return true;
    };
    return std::ranges::equal(a.inputs(), b.inputs(), pair_inputs) &&
           std::ranges::equal(a.nodes(), b.nodes(), pair_nodes) && Same(a.outputs(), b.outputs(), depth);
  }

  // A like node has the same name, or reads a partner of what this one reads.
  bool PairByNode(const Node& node) {
    std::vector<const Node*> candidates;
    if (const Value* named = node.output() ? Named(*node.output()) : nullptr)
      candidates.push_back(named->producer());
    const auto paired =
        std::ranges::find_if(node.inputs(), [&](const Value* input) { return pairing_.PartnerOf(input); });
    if (paired != node.inputs().end()) {
      const std::vector<Use>& uses = pairing_.PartnerOf(*paired)->uses();
      for (size_t i = 0; i < std::min<size_t>(uses.size(), kMaxCandidates); ++i)
        candidates.push_back(uses[i].node);
    }
    const auto like = std::ranges::find_if(candidates, [&](const Node* other) {
      return other && other->graph() == first_.graph.get() && !other->is_sink() && Same(*other, node, 0);
    });
    if (like != candidates.end()) PairOutputs(**like, node);
    return like != candidates.end();
  }

  const Value* WithLikePrint(const Value& value) const {
    const Print* print = fingerprints_.Find(&value);
    if (!print) return nullptr;
    if (const Value* named = Named(value); Near(fingerprints_.Find(named), print)) return named;
    // Masks and shapes of many meanings look alike.
    if (!IsFloat(print->type) || WeightOf(*print) == 0 || OnlyFeedsSoftmax(&value)) return nullptr;
    const double reach = kSamples * ToleranceOf(*print);
    auto other = by_weight_.lower_bound(WeightOf(*print) - reach);
    for (int i = 0; i < kMaxCandidates && other != by_weight_.end(); ++i, ++other) {
      if (!pairing_.PartnerOf(other->second) && Near(fingerprints_.Find(other->second), print))
        return other->second;
    }
    return nullptr;
  }

  const Model &first_, &second_;
  const Fingerprints& fingerprints_;
  Dependencies in_first_, in_second_;
  absl::flat_hash_map<std::string_view, const Value*> by_name_;
  std::multimap<double, const Value*> by_weight_;
  Pairing pairing_;
  // Alike in one run, which may be chance until like nodes are seen to read them.
  absl::flat_hash_set<const Value*> doubtful_;
};

}  // namespace

void Fingerprints::Note(const Node& node, std::span<const Datum> inputs, std::span<const Datum> outputs) {
  const auto note = [&](const Value* value, const Datum& datum) {
    if (const Tensor* tensor = datum.tensor(); tensor && value && !value->graph()->owner())
      prints_[value] = {tensor->type(), tensor->shape(), SamplesOf(*tensor)};
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.input(i) && node.input(i)->is_input()) note(node.input(i), inputs[i]);
  }
  for (size_t i = 0; i < outputs.size(); ++i) note(node.output(i), outputs[i]);
}

const Print* Fingerprints::Find(const Value* value) const {
  const auto found = prints_.find(value);
  return found == prints_.end() ? nullptr : &found->second;
}

Pairing PairValues(const Model& first, const Model& second, const Fingerprints& fingerprints) {
  if (&first == &second) return {};
  return Matcher(first, second, fingerprints).Match();
}

}  // namespace onnxopt
