// y = Op(constants)  ->  a constant, and likewise for any value whose elements inference has worked out.
// The bytes that results add to the file, less those of the inputs that go, count against a limit.
#include <algorithm>

#include "graph/disputes/disputes.h"
#include "graph/node_arguments.h"
#include "graph/numbers.h"
#include "graph/op_traits.h"
#include "passes/pipeline/session.h"

namespace onnxopt {
namespace {

// A result this small takes about the room of the node that computes it.
constexpr int64_t kNegligibleBytes = 256;

int64_t BytesFreed(const Node& node) {
  int64_t freed = 0;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.input(i);
    if (!input || std::ranges::count(node.inputs().first(i), input) > 0) continue;
    if (std::ssize(input->uses()) == std::ranges::count(node.inputs(), input))
      freed += input->constant()->byte_size();
  }
  return freed;
}

Outcome FoldKnownContents(Node& node, Patch& patch) {
  for (Value* output : node.outputs()) {
    const std::optional<Ints> contents = output && !output->uses().empty() ? KnownInts(output) : std::nullopt;
    if (!contents) continue;
    const absl::StatusOr<Tensor> tensor =
        FromInts(output->type.element, *ConstantsOf(*output->type.shape), *contents);
    if (tensor.ok()) patch.Replace(output, patch.Constant(*tensor));
  }
  return patch.empty() ? Decline("an input is not constant") : kRewritten;
}

Outcome Fold(Node& node, Patch& patch, Session& session) {
  if (node.Is("Constant")) return Decline("it is a constant");
  if (!Folder::IsFoldable(node)) return FoldKnownContents(node, patch);
  if (Folder::CopiesSharedWeight(node))
    return Decline("a weight that has other readers would be stored twice");
  if (session.sensitivity.LeadsToStep(node.output()) && HasDisputedLastBit(node))
    return Decline("runtimes differ in its last bit, and a rounding or a comparison follows");
  const int64_t freed = BytesFreed(node) + kNegligibleBytes;
  if (Folder::OutputBytes(node).value_or(0) > freed + session.growth_left)
    session.too_large_to_fold.insert(&node);
  const auto results = session.folder.Fold(node, freed + session.growth_left);
  if (!results.ok()) {
    return Decline(absl::IsResourceExhausted(results.status()) ? "the result is too large"
                                                               : "the runtime cannot compute it");
  }
  int64_t added = 0;
  for (size_t i = 0; i < results->size(); ++i) {
    if (!(*results)[i] || node.output(i)->uses().empty()) continue;
    added += (*results)[i]->byte_size();
    patch.Replace(node.output(i), patch.Constant(*(*results)[i]));
  }
  if (patch.empty()) return Decline("nothing reads it");
  if (const std::string_view objection = session.rewriter.Objection(patch); !objection.empty())
    return Decline(objection);
  session.growth_left -=
      added > freed ? added - freed : std::min<int64_t>(added + kNegligibleBytes - freed, 0);
  if (EinsumRow* row = session.ledger.RowOf(node)) row->status = EinsumRow::Status::kFolded;
  return kRewritten;
}

}  // namespace

Pass FoldConstants() {
  return {.name = "fold-constants",
          .summary = "Computes what does not depend on the inputs, within a limit on growth",
          .rule = Fold};
}

}  // namespace onnxopt
