#include "graph/io/proto/skeleton.h"

#include <cstring>

#include "google/protobuf/io/coded_stream.h"
#include "graph/io/limits.h"

namespace onnxopt::io {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr std::string_view kTicketPrefix = "\x89ticket\x1a";
constexpr int64_t kTicketSize = kTicketPrefix.size() + sizeof(size_t);

// A packed float_data has the bytes of raw data, and a ticket there reads as four floats.
constexpr uint64_t kLeastMappedFloatBytes = 64 << 10;
static_assert(kTicketSize % sizeof(float) == 0);

enum class Kind {
  kOther,
  kModel,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kDefault,
  kTensor,
  kRawData,
  kFloats
};

// The fields of onnx.proto that lead to raw data.
Kind KindOfField(Kind message, uint32_t number) {
  constexpr struct {
    Kind message;
    uint32_t number;
    Kind field;
  } kFields[] = {
      {Kind::kModel, 7, Kind::kGraph},     {Kind::kModel, 25, Kind::kFunction},
      {Kind::kFunction, 7, Kind::kNode},   {Kind::kFunction, 11, Kind::kDefault},
      {Kind::kGraph, 1, Kind::kNode},      {Kind::kGraph, 5, Kind::kTensor},
      {Kind::kNode, 5, Kind::kAttribute},  {Kind::kAttribute, 5, Kind::kTensor},
      {Kind::kAttribute, 6, Kind::kGraph}, {Kind::kAttribute, 11, Kind::kGraph},
      {Kind::kDefault, 5, Kind::kTensor},  {Kind::kTensor, 9, Kind::kRawData},
      {Kind::kTensor, 4, Kind::kFloats},
  };
  for (const auto& entry : kFields) {
    if (entry.message == message && entry.number == number) return entry.field;
  }
  return Kind::kOther;
}

// Bytes that stay, then perhaps the new length of a field, then perhaps raw data that is to be replaced.
struct Piece {
  std::string_view kept;
  std::optional<int64_t> length;
  std::optional<std::string_view> raw_data;
};

std::string Varint(uint64_t number) {
  uint8_t bytes[10];
  return std::string(bytes, CodedOutputStream::WriteVarint64ToArray(number, bytes));
}

absl::Status Damaged() { return Invalid("the file is not an ONNX model, or is damaged"); }
absl::Status Truncated() { return Invalid("the file is truncated, or is not an ONNX model"); }

// Cuts a message into pieces around the raw data in it.
class Cutter {
 public:
  // The size of what replaces this raw data; null to leave it.
  using NewSize = absl::FunctionRef<std::optional<int64_t>(std::string_view)>;

  static absl::StatusOr<std::vector<Piece>> CutModel(std::string_view model, NewSize new_size) {
    Cutter cutter(new_size);
    ABSL_RETURN_IF_ERROR(cutter.Cut(Kind::kModel, model, 0).status());
    return std::move(cutter.pieces_);
  }

 private:
  explicit Cutter(NewSize new_size) : new_size_(new_size) {}

  // Returns the message's new size. Adds just one piece where nothing in it changes.
  absl::StatusOr<int64_t> Cut(Kind kind, std::string_view message, int depth) {
    enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
    if (depth > kMaxSubgraphDepth) return NestedTooDeeply();
    CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()),
                           static_cast<int>(message.size()));
    int64_t size = 0;
    size_t done = 0;
    while (input.CurrentPosition() < std::ssize(message)) {
      const uint32_t tag = input.ReadTag();
      const size_t after_tag = input.CurrentPosition();
      const uint32_t wire_type = tag & 7;
      if (tag < 8) return after_tag == message.size() ? Truncated() : Damaged();
      uint64_t length = wire_type == kFixed64 ? 8 : 4;
      if (wire_type == kVarint || wire_type == kDelimited) {
        if (!input.ReadVarint64(&length)) return Truncated();
        if (wire_type == kVarint) continue;
      } else if (wire_type != kFixed64 && wire_type != kFixed32) {
        return Damaged();
      }
      const size_t start = input.CurrentPosition();
      if (length > message.size() - start || !input.Skip(static_cast<int>(length))) return Truncated();
      const Kind field = wire_type == kDelimited ? KindOfField(kind, tag >> 3) : Kind::kOther;
      if (field == Kind::kOther || (field == Kind::kFloats && length < kLeastMappedFloatBytes)) continue;

      const std::string_view kept = message.substr(done, after_tag - done);
      const int inner_depth = depth + (kind == Kind::kAttribute && field == Kind::kGraph);
      ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> new_length,
                            CutField(kept, field, message.substr(start, length), inner_depth));
      if (!new_length) continue;
      size += std::ssize(kept) + CodedOutputStream::VarintSize64(*new_length) + *new_length;
      done = start + length;
    }
    pieces_.push_back({message.substr(done)});
    return size + std::ssize(message) - done;
  }

  // Returns the field's new length; null, with no piece added, where it stays as it is.
  absl::StatusOr<std::optional<int64_t>> CutField(std::string_view before, Kind kind, std::string_view field,
                                                  int depth) {
    if (kind == Kind::kRawData || kind == Kind::kFloats) {
      const std::optional<int64_t> length = new_size_(field);
      if (length) pieces_.push_back({before, length, field});
      return length;
    }
    const size_t first = pieces_.size();
    pieces_.push_back({before});
    ABSL_ASSIGN_OR_RETURN(const int64_t length, Cut(kind, field, depth));
    if (pieces_.size() > first + 2) return pieces_[first].length = length;
    pieces_.resize(first);
    return std::nullopt;
  }

  NewSize new_size_;
  std::vector<Piece> pieces_;
};

}  // namespace

std::string Ticket(size_t index) {
  return absl::StrCat(kTicketPrefix, std::string_view(reinterpret_cast<const char*>(&index), sizeof(index)));
}

std::optional<size_t> IndexOfTicket(std::string_view bytes, size_t count) {
  if (bytes.size() != kTicketSize || !bytes.starts_with(kTicketPrefix)) return std::nullopt;
  size_t index = 0;
  std::memcpy(&index, bytes.data() + kTicketPrefix.size(), sizeof(index));
  return index < count ? std::optional(index) : std::nullopt;
}

SharedBytes RedeemTickets(std::string_view floats, std::span<const SharedBytes> raw_data) {
  if (const std::optional<size_t> index = IndexOfTicket(floats, raw_data.size())) return raw_data[*index];
  std::string joined;
  // Numbers can imitate a ticket, and must not make a small file large. True tickets come in order.
  size_t least_index = 0;
  while (!floats.empty()) {
    const std::optional<size_t> index = IndexOfTicket(floats.substr(0, kTicketSize), raw_data.size());
    const bool is_ticket = index && *index >= least_index;
    if (is_ticket) least_index = *index + 1;
    joined += is_ticket ? raw_data[*index].view : floats.substr(0, sizeof(float));
    floats.remove_prefix(is_ticket ? kTicketSize : sizeof(float));
  }
  return least_index > 0 ? Share(std::move(joined)) : SharedBytes();
}

absl::StatusOr<Skeleton> StripRawData(const SharedBytes& model) {
  if (std::ssize(model.view) > kMaxModelBytes) {
    return OverBudget("the file is larger than 2 GiB, the limit of an ONNX model without its external data");
  }
  // Reading what stands between the weights maps much of them too.
  const auto pass_over = [&](std::string_view raw_data) {
    if (raw_data.size() >= kReleasedBytes) Release(model.Part(raw_data));
    return kTicketSize;
  };
  ABSL_ASSIGN_OR_RETURN(const std::vector<Piece> pieces, Cutter::CutModel(model.view, pass_over));
  Skeleton skeleton;
  for (const Piece& piece : pieces) {
    skeleton.bytes += piece.kept;
    if (piece.length) skeleton.bytes += Varint(*piece.length);
    if (piece.raw_data) {
      skeleton.bytes += Ticket(skeleton.raw_data.size());
      skeleton.raw_data.push_back(model.Part(*piece.raw_data));
      pass_over(*piece.raw_data);
    }
  }
  return skeleton;
}

absl::StatusOr<Content> FillInRawData(std::string_view skeleton, std::span<const Weight> weights) {
  const auto size_of_weight = [&](std::string_view ticket) -> std::optional<int64_t> {
    const std::optional<size_t> index = IndexOfTicket(ticket, weights.size());
    return index ? std::optional(weights[*index].byte_size()) : std::nullopt;
  };
  ABSL_ASSIGN_OR_RETURN(const std::vector<Piece> pieces, Cutter::CutModel(skeleton, size_of_weight));
  Content content;
  for (const Piece& piece : pieces) {
    content.Append(piece.kept);
    if (piece.length) content.Append(Varint(*piece.length));
    if (piece.raw_data) content.AppendWeight(weights[*IndexOfTicket(*piece.raw_data, weights.size())]);
  }
  return content;
}

}  // namespace onnxopt::io
