#include "passes/pipeline/einsum_ledger.h"

namespace onnxopt {
namespace {

EinsumRow NewRow(const Node& einsum) {
  return {einsum.name.empty() && einsum.output() ? einsum.output()->name : einsum.name,
          einsum.attributes.String("equation")};
}

}  // namespace

void EinsumLedger::Open(Model& model) {
  ForEachMutableNode(*model.graph, [&](Node& node) {
    node.tag = node.Is("Einsum") ? static_cast<int>(rows_.size()) : -1;
    if (node.Is("Einsum")) rows_.push_back(NewRow(node));
  });
}

std::vector<EinsumRow> EinsumLedger::Close(const Model& model, const std::string& reason) && {
  ForEachNode(*model.graph, [&](const Node& node) {
    EinsumRow* row = node.Is("Einsum") ? RowOf(node) : nullptr;
    if (row) row->status = EinsumRow::Status::kKept;
  });
  for (const auto& function : model.functions) {
    ForEachNode(function->body, [&](const Node& node) {
      if (!node.Is("Einsum")) return;
      EinsumRow& row = rows_.emplace_back(NewRow(node));
      row.name = absl::StrCat(function->name, "/", row.name);
      row.status = EinsumRow::Status::kKept;
      if (const auto why = kept_functions_.find(function.get()); why != kept_functions_.end())
        row.reason = why->second;
    });
  }
  for (EinsumRow& row : rows_) {
    if (row.status == EinsumRow::Status::kKept && row.reason.empty()) row.reason = reason;
    if (row.status == EinsumRow::Status::kRemoved)
      row.reason = "nothing reads its result, or an equal node computes it";
  }
  return std::move(rows_);
}

}  // namespace onnxopt
