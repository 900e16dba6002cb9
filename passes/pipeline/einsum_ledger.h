// The account of every Einsum: none goes, or stays, without a row that says what became of it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/model.h"

namespace onnxopt {

struct EinsumRow {
  enum class Status { kDecomposed, kFolded, kRemoved, kKept };
  std::string name;  // the node's, or else its output's
  std::string equation;
  Status status = Status::kRemoved;
  // Why it was kept, with the remedy, or what its decomposition assumes.
  std::string reason;
  // Of a decomposed node: the operators that took its place, apart from arithmetic on sizes, and the result
  // of checking its plan exactly.
  std::vector<std::string> ops;
  std::string exact_check;
};

class EinsumLedger {
 public:
  // Tags each Einsum in the graph and its subgraphs with a new row.
  void Open(Model& model);
  // Null for any other node.
  EinsumRow* RowOf(const Node& node) { return node.tag >= 0 ? &rows_[node.tag] : nullptr; }
  // Gives the reason for the Einsums in a function that cannot be inlined.
  void KeepFunction(const Function& function, std::string reason) {
    kept_functions_[&function] = std::move(reason);
  }
  // Those still in the model, its functions included, are kept: for `reason`, unless they have one.
  std::vector<EinsumRow> Close(const Model& model, const std::string& reason) &&;

 private:
  std::vector<EinsumRow> rows_;
  std::map<const Function*, std::string> kept_functions_;
};

}  // namespace onnxopt
