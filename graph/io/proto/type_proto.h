// Between TypeProto and Declaration.
#pragma once

#include "graph/io/proto/proto_fwd.h"
#include "graph/type.h"

namespace onnxopt::io {

// Leaves `serialized` empty.
Declaration ReadType(const onnx::TypeProto& proto);
// Changes only what differs, so that denotations and the spelling of unknown sizes stay. Leaves `proto` as it
// is where the declaration is too vague to be written.
void WriteType(const Declaration& declaration, onnx::TypeProto& proto);

}  // namespace onnxopt::io
