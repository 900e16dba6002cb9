#include "graph/model.h"

#include <algorithm>

namespace onnxopt {

int VersionOf(const std::vector<OpsetImport>& imports, std::string_view domain) {
  const auto found = std::ranges::find(imports, domain, &OpsetImport::domain);
  return found == imports.end() ? 0 : found->version;
}

bool Functions::Add(std::shared_ptr<const Function> function) {
  if (!index_.emplace(Key(function->domain, function->name, function->overload), function.get()).second)
    return false;
  all_.push_back(std::move(function));
  return true;
}

void Functions::RemoveIf(const std::function<bool(const Function&)>& unwanted) {
  Functions kept;
  for (const auto& function : all_) {
    if (!unwanted(*function)) kept.Add(function);
  }
  *this = std::move(kept);
}

const Function* Functions::Find(const Operation& call) const {
  const auto found = index_.find(Key(call.domain, call.op, call.overload));
  return found == index_.end() ? nullptr : found->second;
}

}  // namespace onnxopt
