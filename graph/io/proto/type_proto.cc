#include "graph/io/proto/type_proto.h"

#include <algorithm>

#include "onnx/onnx_pb.h"

namespace onnxopt::io {
namespace {

Declaration::Size ReadSize(const onnx::TensorShapeProto::Dimension& dim) {
  if (dim.has_dim_value() && dim.dim_value() >= 0) return {.value = dim.dim_value()};
  return {.name = dim.dim_param() == "?" ? "" : dim.dim_param()};
}

void WriteShape(const std::vector<Declaration::Size>& sizes, onnx::TensorShapeProto& shape) {
  if (shape.dim_size() != std::ssize(sizes)) {
    shape.clear_dim();
    while (shape.dim_size() < std::ssize(sizes)) shape.add_dim();
  }
  for (int axis = 0; axis < shape.dim_size(); ++axis) {
    const Declaration::Size& size = sizes[axis];
    onnx::TensorShapeProto::Dimension& dim = *shape.mutable_dim(axis);
    if (ReadSize(dim) == size) continue;
    if (size.value) {
      dim.set_dim_value(*size.value);
    } else if (!size.name.empty()) {
      dim.set_dim_param(size.name);
    } else {
      dim.clear_value();
    }
  }
}

}  // namespace

Declaration ReadType(const onnx::TypeProto& proto) {
  Declaration declaration;
  const onnx::TypeProto* inner = &proto;
  while (inner->has_sequence_type() || inner->has_optional_type()) {
    const bool sequence = inner->has_sequence_type();
    declaration.containers.push_back(sequence ? Container::kSequence : Container::kOptional);
    inner = sequence ? &inner->sequence_type().elem_type() : &inner->optional_type().elem_type();
  }
  if (!inner->has_tensor_type()) {
    if (inner->value_case() != onnx::TypeProto::VALUE_NOT_SET) {
      declaration.containers.push_back(Container::kOther);
    }
    return declaration;
  }
  const onnx::TypeProto::Tensor& tensor = inner->tensor_type();
  declaration.element = static_cast<DataType>(tensor.elem_type());
  if (tensor.has_shape()) {
    declaration.shape.emplace();
    for (const auto& dim : tensor.shape().dim()) declaration.shape->push_back(ReadSize(dim));
  }
  return declaration;
}

void WriteType(const Declaration& declaration, onnx::TypeProto& proto) {
  if (declaration.element == DataType::kUndefined ||
      std::ranges::count(declaration.containers, Container::kOther) > 0) {
    return;
  }
  onnx::TypeProto* inner = &proto;
  for (Container container : declaration.containers) {
    inner = container == Container::kSequence ? inner->mutable_sequence_type()->mutable_elem_type()
                                              : inner->mutable_optional_type()->mutable_elem_type();
  }
  onnx::TypeProto::Tensor& tensor = *inner->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int32_t>(declaration.element));
  if (declaration.shape) {
    WriteShape(*declaration.shape, *tensor.mutable_shape());
  } else {
    tensor.clear_shape();
  }
}

}  // namespace onnxopt::io
