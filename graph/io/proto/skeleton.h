// A skeleton is a serialized ModelProto whose tensors hold a short ticket in place of their raw_data, or of a
// large float_data. Only skeletons pass through protobuf, which would otherwise copy every weight.
//
// That goes for initializers and for attributes of one tensor, in subgraphs and functions too.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/io/files/content.h"
#include "graph/io/files/mapped_file.h"

namespace onnxopt::io {

std::string Ticket(size_t index);
// Null unless these bytes are a ticket with an index below `count`.
std::optional<size_t> IndexOfTicket(std::string_view bytes, size_t count);
// What a float_data stands for. It may have come in several pieces, each a ticket or the numbers themselves.
// Empty where it holds no ticket.
SharedBytes RedeemTickets(std::string_view floats, std::span<const SharedBytes> raw_data);

struct Skeleton {
  std::string bytes;
  std::vector<SharedBytes> raw_data;  // by ticket
};

absl::StatusOr<Skeleton> StripRawData(const SharedBytes& model);
absl::StatusOr<Content> FillInRawData(std::string_view skeleton, std::span<const Weight> weights);

}  // namespace onnxopt::io
