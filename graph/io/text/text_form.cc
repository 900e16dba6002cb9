#include "graph/io/text/text_form.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/util/field_mask_util.h"
#include "graph/io/limits.h"
#include "graph/io/proto/export.h"
#include "graph/io/proto/import.h"
#include "graph/io/text/protobuf_text.h"
#include "graph/io/text/text_printer.h"
#include "onnx/defs/parser.h"

namespace onnxopt::io {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::TextFormat;
using google::protobuf::util::FieldMaskUtil;

constexpr std::string_view kNotePrefix = "#onnx-opt ";

// The parts of a model that notes can name, inner ones first. Labels are made of names and not of positions,
// so that notes still find their parts after the text has been edited.
class Parts {
 public:
  struct Part {
    std::string label;
    Message* message;
  };

  explicit Parts(onnx::ModelProto& model) {
    AddGraph(*model.mutable_graph(), "main");
    for (auto& function : *model.mutable_functions()) {
      const std::string name = absl::StrCat(function.domain(), ".", function.name());
      scope_ = name + "/";
      AddNodes(*function.mutable_node());
      AddAttributes(*function.mutable_attribute_proto(), "");
      for (auto& info : *function.mutable_value_info()) Add("value", info.name(), info);
      scope_.clear();
      Add("function", name, function);
    }
    Add("model", "main", model);
  }

  const std::vector<Part>& all() const { return all_; }

 private:
  void Add(std::string_view kind, std::string_view name, Message& message) {
    std::string label = absl::StrReplaceAll(absl::Utf8SafeCEscape(absl::StrCat(kind, ":", scope_, name)),
                                            {{" ", "\\040"}, {"#", "\\043"}});
    if (const int count = ++counts_[label]; count > 1) absl::StrAppend(&label, "#", count);
    all_.push_back({std::move(label), &message});
  }

  void AddAttributes(onnx::AttrList& attributes, std::string_view owner) {
    for (auto& attribute : attributes) {
      const std::string name = absl::StrCat(owner, ".", attribute.name());
      if (attribute.has_t()) Add("tensor", name, *attribute.mutable_t());
      if (attribute.has_g()) AddGraph(*attribute.mutable_g(), name);
      Add("attribute", name, attribute);
    }
  }

  void AddNodes(onnx::NodeList& nodes) {
    for (auto& node : nodes) {
      const std::string& name = node.output().empty() ? node.op_type() : node.output(0);
      AddAttributes(*node.mutable_attribute(), name);
      Add("node", name, node);
    }
  }

  void AddGraph(onnx::GraphProto& graph, std::string_view name) {
    for (auto& info : *graph.mutable_input()) Add("input", info.name(), info);
    for (auto& info : *graph.mutable_output()) Add("output", info.name(), info);
    for (auto& info : *graph.mutable_value_info()) Add("value", info.name(), info);
    for (auto& tensor : *graph.mutable_initializer()) Add("weight", tensor.name(), tensor);
    AddNodes(*graph.mutable_node());
    Add("graph", name, graph);
  }

  std::string scope_;
  absl::flat_hash_map<std::string, int> counts_;
  std::vector<Part> all_;
};

// The fields that are set in `message` and may stand in a note.
std::vector<const FieldDescriptor*> NotableFields(const Message& message) {
  static constexpr std::string_view kNames[] = {
      "name",          "doc_string",    "metadata_props",        "raw_data",
      "training_info", "configuration", "device_configurations", "quantization_annotation"};
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  std::erase_if(fields, [](const FieldDescriptor* field) {
    return std::ranges::count(kNames, field->name()) == 0 && field->full_name() != "onnx.ValueInfoProto.type";
  });
  return fields;
}

void ReplaceField(const FieldDescriptor* field, const Message& from, Message& to) {
  google::protobuf::FieldMask mask;
  mask.add_paths(field->name());
  to.GetReflection()->ClearField(&to, field);
  FieldMaskUtil::MergeMessageTo(from, mask, {}, &to);
}

std::unique_ptr<Message> FieldAlone(const FieldDescriptor* field, const Message& from) {
  std::unique_ptr<Message> alone(from.New());
  ReplaceField(field, from, *alone);
  return alone;
}

// The notes that turn `parsed`, which came from printing `wanted`, back into that.
std::string NotesFor(const Parts& wanted, const Parts& parsed) {
  TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetHideUnknownFields(true);
  std::string notes;
  for (size_t i = 0; i < std::min(wanted.all().size(), parsed.all().size()); ++i) {
    const auto& [label, message] = wanted.all()[i];
    if (label != parsed.all()[i].label) break;
    std::string fields;
    for (const FieldDescriptor* field : NotableFields(*message)) {
      const std::unique_ptr<Message> alone = FieldAlone(field, *message);
      if (alone->SerializeAsString() == FieldAlone(field, *parsed.all()[i].message)->SerializeAsString())
        continue;
      if (std::string text; printer.PrintToString(*alone, &text)) fields += text;
    }
    if (fields.empty()) continue;
    absl::StrAppend(&notes, kNotePrefix, label, " ", absl::StripTrailingAsciiWhitespace(fields), "\n");
  }
  return notes;
}

// A note whose part is gone is an ordinary comment.
absl::Status ApplyNotes(std::span<const std::string_view> notes, onnx::ModelProto& model) {
  if (notes.empty()) return absl::OkStatus();
  const Parts parts(model);
  absl::flat_hash_map<std::string_view, Message*> by_label;
  for (const auto& [label, message] : parts.all()) by_label[label] = message;
  for (std::string_view note : notes) {
    const std::pair<std::string_view, std::string_view> halves =
        absl::StrSplit(note, absl::MaxSplits(' ', 1));
    const auto found = by_label.find(halves.first);
    if (found == by_label.end()) continue;
    const std::unique_ptr<Message> fields(found->second->New());
    const std::string place = absl::StrCat("the note on ", halves.first, " cannot be read");
    ABSL_RETURN_IF_ERROR(Within(place, ParseTextFormat(halves.second, *fields)));
    for (const FieldDescriptor* field : NotableFields(*fields)) ReplaceField(field, *fields, *found->second);
  }
  return absl::OkStatus();
}

// Also refuses nesting that would overflow the stack of libonnx's recursive parser, and makes a line feed of
// each carriage return that ends a line alone, since nothing else ends a comment there.
absl::StatusOr<std::vector<std::string_view>> FindNotes(std::string& text) {
  std::vector<std::string_view> notes;
  int braces = 0, parentheses = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\';
    } else if (c == '\r' && text[at + 1] != '\n') {
      text[at] = '\n';
    } else if (c == '#') {
      std::string_view comment = std::string_view(text).substr(at, text.find_first_of("\r\n", at) - at);
      at += comment.size() - 1;
      if (absl::ConsumePrefix(&comment, kNotePrefix)) notes.push_back(comment);
    }
    braces = std::max(braces + (c == '{') - (c == '}'), 0);
    parentheses = std::max(parentheses + (c == '(') - (c == ')'), 0);
    // The main graph and a tensor's elements take a pair each.
    if (braces > kMaxSubgraphDepth + 2) return NestedTooDeeply();
    if (parentheses > kMaxSubgraphDepth) {
      return OverBudget("types are nested more than ", kMaxSubgraphDepth, " deep, which is the limit");
    }
  }
  return notes;
}

class Parser : public onnx::OnnxParser {
 public:
  // libonnx would stop at a zero byte.
  explicit Parser(const std::string& text) : OnnxParser(text.c_str()) { end_ = text.data() + text.size(); }

  absl::Status ParseModel(onnx::ModelProto& model) {
    try {
      const onnx::Common::Status status = Parse(model);
      if (status.IsOK()) return absl::OkStatus();
      // The cause is the last line. The one before it quotes the text's line, which may hold a whole weight.
      const std::string& message = status.ErrorMessage();
      return Failure(message.substr(message.rfind('\n') + 1));
    } catch (const std::logic_error&) {
      return Failure("A number is malformed or out of range.");
    }
  }

 private:
  absl::Status Failure(std::string_view cause) const {
    const std::string_view before(start_, next_), after(next_, end_);
    const size_t column = before.size() - (before.rfind('\n') + 1) + 1;
    const std::string_view next = after.substr(0, std::min<size_t>(after.find_first_of("\r\n"), 30));
    return Invalid("line ", std::ranges::count(before, '\n') + 1, ", column ", column,
                   after.empty() ? ", where the text ends" : absl::StrCat(", at '", absl::CEscape(next), "'"),
                   ": ", cause);
  }
};

// The parser sets some fields to "" that the text does not mention.
void ClearEmptyFields(const Parts& parts) {
  for (const auto& [label, message] : parts.all()) {
    if (auto* node = google::protobuf::DynamicCastMessage<onnx::NodeProto>(message)) {
      if (node->domain().empty()) node->clear_domain();
    } else if (auto* tensor = google::protobuf::DynamicCastMessage<onnx::TensorProto>(message)) {
      if (tensor->name().empty()) tensor->clear_name();
    }
  }
}

absl::Status CheckSame(const Parts& wanted, const Parts& got) {
  for (size_t i = 0; i < wanted.all().size(); ++i) {
    const auto& [label, message] = wanted.all()[i];
    if (i < got.all().size() && message->SerializeAsString() == got.all()[i].message->SerializeAsString()) {
      continue;
    }
    const bool is_newer = !message->GetReflection()->GetUnknownFields(*message).empty();
    return Unsupported("the text form would lose ", is_newer ? "fields newer than libonnx in " : "part of ",
                       label, "; use .onnx");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Model> ImportText(std::string_view file, ExternalData* external) {
  std::string text(file);
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> notes, FindNotes(text));
  onnx::ModelProto proto;
  ABSL_RETURN_IF_ERROR(Parser(text).ParseModel(proto));
  ABSL_RETURN_IF_ERROR(ApplyNotes(notes, proto));
  if (!proto.has_ir_version() || proto.opset_import().empty()) {
    return Invalid(R"(the text must start with a header such as <ir_version: 8, opset_import: ["" : 17]>)");
  }
  return ImportModel(proto, {.external = external});
}

absl::StatusOr<EncodedModel> EncodeText(const Model& model, const std::string& data_location) {
  onnx::ModelProto wanted, parsed;
  EncodedModel encoded;
  ABSL_RETURN_IF_ERROR(ExportModel(model, WriteTypedData, data_location, wanted, encoded));
  ABSL_ASSIGN_OR_RETURN(std::string text, PrintModelProto(wanted));
  ABSL_RETURN_IF_ERROR(Within("the text form would not be read back", Parser(text).ParseModel(parsed)));
  const Parts wanted_parts(wanted), parsed_parts(parsed);
  ClearEmptyFields(parsed_parts);
  if (const std::string notes = NotesFor(wanted_parts, parsed_parts); !notes.empty()) {
    absl::StrAppend(&text, "\n", notes);
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> notes, FindNotes(text));
  ABSL_RETURN_IF_ERROR(ApplyNotes(notes, parsed));
  ABSL_RETURN_IF_ERROR(CheckSame(wanted_parts, parsed_parts));
  encoded.model.Append(text);
  return encoded;
}

}  // namespace onnxopt::io
