// Checks a feed against the inputs that a model declares.
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "runtime/runtime.h"

namespace onnxopt {
namespace {

std::string Spell(const Declaration& declared) {
  const auto spell_size = [](std::string* text, const Declaration::Size& size) {
    if (size.value) return absl::StrAppend(text, *size.value);
    *text += size.name.empty() ? "?" : size.name;
  };
  if (!declared.shape) return std::string(NameOf(declared.element));
  return absl::StrCat(NameOf(declared.element), "[", absl::StrJoin(*declared.shape, ",", spell_size), "]");
}

absl::Status CheckTensor(const Tensor& tensor, const Declaration& declared, bool with_shape) {
  const auto fits = [](int64_t size, const Declaration::Size& wanted) {
    return size == wanted.value.value_or(size);
  };
  if ((declared.element == DataType::kUndefined || declared.element == tensor.type()) &&
      (!with_shape || !declared.shape || std::ranges::equal(tensor.shape(), *declared.shape, fits))) {
    return absl::OkStatus();
  }
  return Invalid("the model takes ", Spell(declared), ", but the feed has ", Describe(tensor));
}

absl::Status CheckDatum(const Datum& datum, const Declaration& declared) {
  std::span<const Container> containers = declared.containers;
  if (!containers.empty() && containers[0] == Container::kOptional) {
    if (datum.is_nothing()) return absl::OkStatus();
    containers = containers.subspan(1);
  }
  if (containers.empty()) {
    if (!datum.tensor()) return Invalid("the model takes a tensor, but the feed has none");
    return CheckTensor(*datum.tensor(), declared, true);
  }
  if (containers.size() > 1 || containers[0] != Container::kSequence) {
    return Unsupported("the runtime takes only tensors, sequences of tensors, and optionals of those");
  }
  if (!datum.sequence()) return Invalid("the model takes a sequence, but the feed has none");
  for (const Tensor& tensor : datum.Tensors()) ABSL_RETURN_IF_ERROR(CheckTensor(tensor, declared, false));
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckFeed(const Model& model, const Feed& feed) {
  const std::vector<Value*>& inputs = model.graph->inputs();
  absl::flat_hash_set<std::string_view> names;
  for (const Value* input : inputs) names.insert(input->name);
  for (const auto& [name, datum] : feed) {
    if (names.contains(name)) continue;
    const auto quote = [](std::string* text, const Value* input) {
      absl::StrAppend(text, "'", input->name, "'");
    };
    return Invalid("the feed has '", name, "', which is no input of the model; its inputs are ",
                   inputs.empty() ? "none" : absl::StrJoin(inputs, ", ", quote));
  }
  for (const Value* input : inputs) {
    const auto fed = feed.find(input->name);
    if (fed == feed.end()) {
      if (!input->weight) return Invalid("the feed lacks input '", input->name, "'");
    } else if (input->declared) {
      ABSL_RETURN_IF_ERROR(
          Within(absl::StrCat("input '", input->name, "'"), CheckDatum(fed->second, *input->declared)));
    }
  }
  return absl::OkStatus();
}

}  // namespace onnxopt
