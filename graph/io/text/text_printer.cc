#include "graph/io/text/text_printer.h"

#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "graph/io/model_io.h"
#include "graph/io/proto/export.h"
#include "graph/io/proto/tensor_proto.h"
#include "onnx/defs/parser.h"

namespace onnxopt::io {
namespace {

using onnx::AttributeProto;

bool IsIdentifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

// Whether the parser reads this as a name wherever it stands, and not as a type.
bool IsPlainName(const std::string& name) {
  return IsIdentifier(name) && !onnx::PrimitiveTypeNameMap::IsTypeName(name) && name != "seq" &&
         name != "map" && name != "optional" && name != "sparse_tensor";
}

// A subgraph's name cannot be quoted, and one that starts like inf or nan may be read as a number.
bool IsSubgraphName(const std::string& name) {
  return IsPlainName(name) && !absl::StartsWithIgnoreCase(name, "inf") &&
         !absl::StartsWithIgnoreCase(name, "nan");
}

bool HasName(int32_t element) {
  return NameOf(static_cast<DataType>(element)) != NameOf(DataType::kUndefined);
}

bool IsPrintable(const onnx::TypeProto& type) {
  if (type.has_sequence_type()) return IsPrintable(type.sequence_type().elem_type());
  if (type.has_optional_type()) return IsPrintable(type.optional_type().elem_type());
  if (type.has_map_type()) {
    return HasName(type.map_type().key_type()) && IsPrintable(type.map_type().value_type());
  }
  return HasName(type.has_sparse_tensor_type() ? type.sparse_tensor_type().elem_type()
                                               : type.tensor_type().elem_type());
}

template <typename Real>
std::string RealText(Real number) {
  if (std::fpclassify(number) != FP_SUBNORMAL) {
    char digits[32];
    return std::string(digits, std::to_chars(digits, std::end(digits), number).ptr);
  }
  // The parser's std::stof throws on a subnormal number unless it is exact, which takes up to 767 digits.
  char digits[800];
  const auto end = std::to_chars(digits, std::end(digits), number, std::chars_format::scientific, 770).ptr;
  std::string text(digits, end);
  const size_t exponent = text.find('e'), zeros = text.find_last_not_of('0', exponent - 1) + 1;
  return text.erase(zeros, exponent - zeros);
}

class Printer {
 public:
  explicit Printer(bool with_node_names) : with_node_names_(with_node_names) {}

  std::string& text() { return text_; }
  // The first thing that could not be printed.
  const absl::Status& status() const { return status_; }

  void Print(const onnx::ModelProto& model) {
    Put("<\n  ir_version: ", model.ir_version(), ",\n  opset_import: ");
    Opsets(model.opset_import());
    if (model.has_producer_name()) Property("producer_name", model.producer_name());
    if (model.has_producer_version()) Property("producer_version", model.producer_version());
    if (model.has_domain()) Property("domain", model.domain());
    if (model.has_model_version()) Put(",\n  model_version: ", model.model_version());
    if (model.has_doc_string()) Property("doc_string", model.doc_string());
    if (!model.metadata_props().empty()) {
      Put(",\n  metadata_props: ");
      Entries(model.metadata_props());
    }
    Put("\n>\n");
    Name(model.graph().name());
    Print(model.graph());
    Put("\n");
    for (const auto& function : model.functions()) Print(function);
  }

  void Print(const onnx::NodeProto& node) {
    if (with_node_names_ && !node.name().empty()) {
      Put("[");
      Name(node.name());
      Put("] ");
    }
    Names("", node.output(), " = ");
    if (!node.domain().empty()) {
      for (std::string_view part : absl::StrSplit(node.domain(), '.')) {
        if (!IsIdentifier(part)) Refuse("the domain '", node.domain(), "'");
      }
      Put(node.domain(), ".");
    }
    Identifier("the operator", node.op_type());
    if (!node.overload().empty()) {
      Put(":");
      Identifier("the overload", node.overload());
    }
    if (!node.attribute().empty()) {
      List("<", node.attribute(), ", ", ">", [&](const auto& attribute) { Print(attribute); });
    }
    Names("(", node.input(), ")");
  }

 private:
  template <typename... Parts>
  void Put(const Parts&... parts) {
    absl::StrAppend(&text_, parts...);
  }

  template <typename... Parts>
  void Refuse(const Parts&... what) {
    status_.Update(Unsupported("the text form cannot hold ", what..., "; use .onnx"));
  }

  template <typename Items, typename PrintItem>
  void List(std::string_view open, const Items& items, std::string_view separator, std::string_view close,
            PrintItem print) {
    Put(open);
    std::string_view before;
    for (const auto& item : items) {
      Put(std::exchange(before, separator));
      print(item);
    }
    Put(close);
  }

  void NewLine() { text_.append("\n").append(2 * depth_, ' '); }

  void Quoted(std::string_view text) {
    text_ += '"';
    for (char c : text) {
      if (c == '"' || c == '\\') text_ += '\\';
      text_ += c;
    }
    text_ += '"';
  }

  void Name(const std::string& name) { IsPlainName(name) ? Put(name) : Quoted(name); }

  void Names(std::string_view open, const onnx::IdList& names, std::string_view close) {
    List(open, names, ", ", close, [&](const std::string& name) { Name(name); });
  }

  void Identifier(std::string_view role, const std::string& name) {
    if (!IsIdentifier(name)) Refuse(role, " '", name, "'");
    Put(name);
  }

  void Property(std::string_view key, std::string_view value) {
    Put(",\n  ", key, ": ");
    Quoted(value);
  }

  void Entries(const onnx::StringStringList& entries) {
    List("[", entries, ", ", "]", [&](const auto& entry) {
      Quoted(entry.key());
      Put(" : ");
      Quoted(entry.value());
    });
  }

  void Opsets(const onnx::OpsetIdList& opsets) {
    List("[", opsets, ", ", "]", [&](const auto& opset) {
      Quoted(opset.domain());
      Put(" : ", opset.version());
    });
  }

  template <typename TensorType>
  void PrintTensorType(const TensorType& type) {
    Put(NameOf(static_cast<DataType>(type.elem_type())));
    if (type.has_shape() && type.shape().dim().empty()) return;
    List("[", type.shape().dim(), ",", "]", [&](const auto& dim) {
      if (dim.has_dim_param()) return Name(dim.dim_param());
      dim.has_dim_value() ? Put(dim.dim_value()) : Put("?");
    });
  }

  void Print(const onnx::TypeProto& type) {
    if (type.has_tensor_type()) return PrintTensorType(type.tensor_type());
    if (type.has_sequence_type()) {
      Put("seq(");
      Print(type.sequence_type().elem_type());
    } else if (type.has_optional_type()) {
      Put("optional(");
      Print(type.optional_type().elem_type());
    } else if (type.has_map_type()) {
      Put("map(", NameOf(static_cast<DataType>(type.map_type().key_type())), ", ");
      Print(type.map_type().value_type());
    } else {
      Put("sparse_tensor(");
      PrintTensorType(type.sparse_tensor_type());
    }
    Put(")");
  }

  void Print(const onnx::ValueInfoProto& info) {
    if (IsPrintable(info.type())) {
      Print(info.type());
      Put(" ");
    }
    Name(info.name());
  }

  void Infos(const onnx::ValueInfoList& infos) {
    List("(", infos, ", ", ")", [&](const auto& info) { Print(info); });
  }

  void PrintTypeOf(const onnx::TensorProto& tensor) {
    Put(NameOf(static_cast<DataType>(tensor.data_type())));
    if (!tensor.dims().empty()) List("[", tensor.dims(), ",", "]", [&](int64_t size) { Put(size); });
  }

  void PrintElements(const onnx::TensorProto& tensor) {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL) return Entries(tensor.external_data());
    const auto integer = [&](auto number) { Put(number); };
    const auto real = [&](auto number) { Put(RealText(number)); };
    // At most one of these has entries.
    List("{", tensor.float_data(), ",", "", real);
    List("", tensor.double_data(), ",", "", real);
    List("", tensor.int32_data(), ",", "", integer);
    List("", tensor.int64_data(), ",", "", integer);
    List("", tensor.uint64_data(), ",", "", integer);
    List("", tensor.string_data(), ",", "}", [&](const std::string& text) { Quoted(text); });
  }

  // An attribute's type follows from how its value is spelled.
  void Float(float number) {
    const std::string text = RealText(number);
    Put(text, text.find_first_of(".en") == std::string::npos ? ".0" : "");
  }

  void Print(const AttributeProto& attribute) {
    Identifier("the attribute", attribute.name());
    const bool is_reference = !attribute.ref_attr_name().empty();
    const AttributeProto::AttributeType type = attribute.type();
    const bool is_empty_list = (type == AttributeProto::INTS && attribute.ints().empty()) ||
                               (type == AttributeProto::FLOATS && attribute.floats().empty()) ||
                               (type == AttributeProto::STRINGS && attribute.strings().empty());
    if ((is_reference || is_empty_list) && type != AttributeProto::UNDEFINED) {
      Put(":", onnx::AttributeTypeNameMap::ToString(type));
    }
    Put("=");
    if (!is_reference) return PrintValue(attribute);
    Put("@");
    Name(attribute.ref_attr_name());
  }

  void PrintValue(const AttributeProto& attribute) {
    switch (attribute.type()) {
      case AttributeProto::INT:
        return Put(attribute.i());
      case AttributeProto::FLOAT:
        return Float(attribute.f());
      case AttributeProto::STRING:
        return Quoted(attribute.s());
      case AttributeProto::INTS:
        return List("[", attribute.ints(), ",", "]", [&](int64_t number) { Put(number); });
      case AttributeProto::FLOATS:
        return List("[", attribute.floats(), ",", "]", [&](float number) { Float(number); });
      case AttributeProto::STRINGS:
        return List("[", attribute.strings(), ",", "]", [&](const std::string& text) { Quoted(text); });
      case AttributeProto::TENSOR:
        PrintTypeOf(attribute.t());
        // Without the sign, a bracket would be read as more of the type.
        if (attribute.t().data_location() == onnx::TensorProto::EXTERNAL) Put("=");
        return PrintElements(attribute.t());
      case AttributeProto::GRAPH:
        Put(IsSubgraphName(attribute.g().name()) ? attribute.g().name() : "graph");
        return Print(attribute.g());
      case AttributeProto::TYPE_PROTO:
        if (IsPrintable(attribute.tp())) return Print(attribute.tp());
        [[fallthrough]];
      default:
        Refuse("the attribute '", attribute.name(), "' of type ",
               onnx::AttributeTypeNameMap::ToString(attribute.type()));
        Put("?");
    }
  }

  void PrintBody(const onnx::TensorList& initializers, const onnx::ValueInfoList& infos,
                 const onnx::NodeList& nodes) {
    ++depth_;
    std::string_view before = " <";
    for (const auto& tensor : initializers) {
      Put(std::exchange(before, ","));
      NewLine();
      PrintTypeOf(tensor);
      Put(" ");
      Name(tensor.name());
      Put(" = ");
      PrintElements(tensor);
    }
    for (const auto& info : infos) {
      Put(std::exchange(before, ","));
      NewLine();
      Print(info);
    }
    if (before == ",") Put("\n", std::string(2 * (depth_ - 1), ' '), ">");
    Put(" {");
    for (const auto& node : nodes) {
      NewLine();
      Print(node);
    }
    --depth_;
    NewLine();
    Put("}");
  }

  // All but its name.
  void Print(const onnx::GraphProto& graph) {
    for (const auto& sparse : graph.sparse_initializer()) {
      Refuse("the sparse weight '", sparse.values().name(), "'");
    }
    Put(" ");
    Infos(graph.input());
    Put(" => ");
    Infos(graph.output());
    PrintBody(graph.initializer(), graph.value_info(), graph.node());
  }

  void Print(const onnx::FunctionProto& function) {
    Put("\n<\n  opset_import: ");
    Opsets(function.opset_import());
    Property("domain", function.domain());
    if (function.has_overload()) Property("overload", function.overload());
    if (function.has_doc_string()) Property("doc_string", function.doc_string());
    Put("\n>\n");
    Name(function.name());
    const bool has_plain = !function.attribute().empty(), has_defaults = !function.attribute_proto().empty();
    if (has_plain || has_defaults) {
      Names(" <", function.attribute(), has_plain && has_defaults ? ", " : "");
      List("", function.attribute_proto(), ", ", ">", [&](const auto& attribute) { Print(attribute); });
    }
    Names(" (", function.input(), ") => ");
    Names("(", function.output(), ")");
    PrintBody({}, function.value_info(), function.node());
    Put("\n");
  }

  bool with_node_names_;
  int depth_ = 0;
  std::string text_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::string> PrintModelProto(const onnx::ModelProto& model) {
  Printer printer(/*with_node_names=*/true);
  printer.Print(model);
  ABSL_RETURN_IF_ERROR(printer.status());
  return std::move(printer.text());
}

}  // namespace onnxopt::io

namespace onnxopt {

absl::StatusOr<std::string> PrintModel(const Model& model) {
  onnx::ModelProto proto;
  io::EncodedModel unused;
  ABSL_RETURN_IF_ERROR(io::ExportModel(model, io::WriteTypedData, "", proto, unused));
  return io::PrintModelProto(proto);
}

std::string PrintNode(const Node& node) {
  onnx::NodeProto proto;
  const absl::Status status = io::ExportNode(node, io::WriteTypedData, proto);
  io::Printer printer(/*with_node_names=*/false);
  printer.Print(proto);
  return status.ok() ? printer.text() : absl::StrCat(printer.text(), "  # ", status.message());
}

}  // namespace onnxopt
