#include "graph/io/feeds/npy.h"

#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graph/io/files/content.h"
#include "graph/io/limits.h"
#include "graph/io/tensor_io.h"

namespace onnxopt {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
// The most that version 1 can hold. Only records, which are not read, need more.
constexpr int64_t kMaxHeaderBytes = 65535;

constexpr std::pair<DataType, std::string_view> kCodes[] = {
    {DataType::kBool, "b1"},      {DataType::kInt8, "i1"},        {DataType::kInt16, "i2"},
    {DataType::kInt32, "i4"},     {DataType::kInt64, "i8"},       {DataType::kUint8, "u1"},
    {DataType::kUint16, "u2"},    {DataType::kUint32, "u4"},      {DataType::kUint64, "u8"},
    {DataType::kFloat16, "f2"},   {DataType::kFloat, "f4"},       {DataType::kDouble, "f8"},
    {DataType::kComplex64, "c8"}, {DataType::kComplex128, "c16"},
};

// Empty where numpy has no such numbers.
std::string_view CodeOf(DataType type) {
  const auto* found = std::ranges::find(kCodes, type, &std::pair<DataType, std::string_view>::first);
  return found == std::end(kCodes) ? "" : found->second;
}

struct Header {
  DataType type = DataType::kUndefined;
  int64_t item_bytes = 0;
  int word_bytes = 1;  // the unit of byte order; for strings, the size of a character
  bool big_endian = false;
  bool fortran_order = false;
  Ints shape;
};

// What follows a key in the header, which is a Python dictionary.
std::string_view After(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos ? "" : absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

absl::Status ParseType(std::string_view text, Header& header) {
  if (text.starts_with('[')) return Invalid("it is an array of records, which ONNX has no type for");
  if (!text.starts_with('\'') && !text.starts_with('"')) return Invalid("its header has no type");
  const std::string_view name = text.substr(1, text.find(text[0], 1) - 1);
  const std::string_view code = name.substr(std::min(name.find_first_not_of("<>|="), name.size()));
  header.big_endian = name.starts_with('>');
  if (code.starts_with('O')) return Invalid("it holds pickled Python objects; save numbers or str instead");
  if (uint32_t length = 0;
      (code.starts_with('U') || code.starts_with('S')) && absl::SimpleAtoi(code.substr(1), &length)) {
    header.type = DataType::kString;
    header.word_bytes = code[0] == 'U' ? 4 : 1;
    header.item_bytes = int64_t{length} * header.word_bytes;
    return absl::OkStatus();
  }
  for (const auto& [type, known] : kCodes) {
    if (code != known) continue;
    header.type = type;
    header.item_bytes = BitsOf(type) / 8;
    header.word_bytes = BitsOf(type) / (code[0] == 'c' ? 16 : 8);
    return absl::OkStatus();
  }
  return Invalid("ONNX has no type for numpy's '", name.substr(0, 20), "'");
}

absl::StatusOr<Header> ParseHeader(std::string_view text) {
  Header header;
  ABSL_RETURN_IF_ERROR(ParseType(After(text, "descr"), header));
  const std::string_view order = After(text, "fortran_order"), shape = After(text, "shape");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) return Invalid("its header has no fortran_order");
  const size_t end = shape.find(')');
  if (!shape.starts_with('(') || end == std::string_view::npos) return Invalid("its header has no shape");
  for (std::string_view size : absl::StrSplit(shape.substr(1, end - 1), ',', absl::SkipWhitespace())) {
    // Python 2 wrote a suffix.
    if (!absl::SimpleAtoi(absl::StripSuffix(size, "L"), &header.shape.emplace_back())) {
      return Invalid("its shape is malformed");
    }
  }
  return header;
}

// Leaves in `size` the bytes that follow the header.
absl::StatusOr<Header> ReadHeader(io::ByteReader read, int64_t& size) {
  const auto take = [&](int64_t count) -> absl::StatusOr<std::string> {
    if (count > size) return Invalid("it is truncated, or is not a numpy array");
    size -= count;
    std::string bytes(count, '\0');
    ABSL_RETURN_IF_ERROR(read(std::as_writable_bytes(std::span(bytes))));
    return bytes;
  };
  ABSL_ASSIGN_OR_RETURN(const std::string start, take(kMagic.size() + 2));
  if (!start.starts_with(kMagic)) return Invalid("it is not a numpy array");
  const int version = start[kMagic.size()];
  if (version < 1 || version > 3) return Invalid("version ", version, " of the .npy format is unknown");
  ABSL_ASSIGN_OR_RETURN(const std::string length_bytes, take(version == 1 ? 2 : 4));
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kMaxHeaderBytes) return Invalid("its header is too long");
  ABSL_ASSIGN_OR_RETURN(const std::string text, take(length));
  return ParseHeader(text);
}

void ToRowMajor(const Header& header, std::span<const std::byte> from, std::span<std::byte> to) {
  Ints shape = header.shape;
  std::erase(shape, 1);
  Ints strides, index(shape.size());
  int64_t stride = header.item_bytes, source = 0;
  for (int64_t size : shape) strides.push_back(std::exchange(stride, stride * size));
  for (size_t at = 0; at < to.size(); at += header.item_bytes) {
    std::memcpy(&to[at], &from[source], header.item_bytes);
    for (size_t axis = shape.size(); axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < shape[axis]) break;
      source -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

// Fills `items` in row-major order and this machine's byte order.
absl::Status ReadItems(io::ByteReader read, const Header& header, std::span<std::byte> items) {
  if (items.empty()) return absl::OkStatus();
  if (header.fortran_order) {
    ABSL_ASSIGN_OR_RETURN(TensorBuffer stored, TensorBuffer::Allocate(DataType::kUint8, {std::ssize(items)}));
    ABSL_RETURN_IF_ERROR(read(stored.bytes()));
    ToRowMajor(header, stored.bytes(), items);
  } else {
    ABSL_RETURN_IF_ERROR(read(items));
  }
  if (header.big_endian) {
    for (size_t at = 0; at < items.size(); at += header.word_bytes) {
      std::ranges::reverse(items.subspan(at, header.word_bytes));
    }
  }
  if (header.type == DataType::kBool) {
    for (std::byte& item : items) item = static_cast<std::byte>(item != std::byte{0});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> DecodeString(std::span<const std::byte> item, int character_bytes) {
  std::string text;
  for (size_t at = 0; at < item.size(); at += character_bytes) {
    uint32_t code = 0;
    std::memcpy(&code, &item[at], character_bytes);
    if (code > 0x10FFFF) return Invalid("it holds a character that is not Unicode");
    const int more = character_bytes == 1 ? 0 : (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text += static_cast<char>(more == 0 ? code : (0xFF80 >> more) | (code >> (6 * more)));
    for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
  }
  // numpy pads with zeros.
  text.resize(text.find_last_not_of('\0') + 1);
  return text;
}

absl::StatusOr<std::u32string> CodePointsOf(std::string_view text) {
  std::u32string codes;
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    const int length = std::countl_one(lead);
    char32_t code = lead & (0x7F >> length);
    bool valid = length != 1 && length <= 4;
    for (int i = 1; i < length && valid; ++i, ++at) {
      valid = at < text.size() && (text[at] & 0xC0) == 0x80;
      if (valid) code = code << 6 | (text[at] & 0x3F);
    }
    if (!valid || code > 0x10FFFF) return Invalid("it holds a string that is not UTF-8");
    codes += code;
  }
  return codes;
}

std::string EncodeHeader(std::string_view code, const Ints& shape) {
  std::string text = absl::StrCat("{'descr': '<", code, "', 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  // The elements start at a multiple of 64 bytes.
  text.append(63 - (kMagic.size() + 4 + text.size()) % 64, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(text.size()),
                                     static_cast<char>(text.size() >> 8)};
  return absl::StrCat(kMagic, std::string_view(version_and_length, 4), text);
}

}  // namespace

bool NumpyHasType(DataType type) { return type == DataType::kString || !CodeOf(type).empty(); }

absl::StatusOr<Tensor> io::ReadNpy(ByteReader read, int64_t size, int64_t& budget) {
  ABSL_ASSIGN_OR_RETURN(const Header header, ReadHeader(read, size));
  ABSL_ASSIGN_OR_RETURN(const int64_t tensor_bytes, CheckedByteSize(header.type, header.shape));
  int64_t needed = 0;
  if (__builtin_mul_overflow(ElementCount(header.shape), header.item_bytes, &needed) || needed != size) {
    return Invalid("its ", size, " bytes do not make a ", Describe(header.type, header.shape));
  }
  if (std::max(size, tensor_bytes) > budget) {
    return OverBudget("the file unpacks to more than the limit of ", kFreeUnpackedBytes >> 20, " MiB plus ",
                      kMaxUnpackedRatio, " times its size; write it with numpy.savez, uncompressed");
  }
  budget -= std::max(size, tensor_bytes);

  ABSL_ASSIGN_OR_RETURN(TensorBuffer buffer, TensorBuffer::Allocate(header.type, header.shape));
  if (header.type != DataType::kString) {
    ABSL_RETURN_IF_ERROR(ReadItems(read, header, buffer.bytes()));
    return std::move(buffer).Finish();
  }
  ABSL_ASSIGN_OR_RETURN(TensorBuffer padded, TensorBuffer::Allocate(DataType::kUint8, {size}));
  std::span<std::byte> items = padded.bytes();
  ABSL_RETURN_IF_ERROR(ReadItems(read, header, items));
  for (std::string& text : buffer.values<std::string>()) {
    ABSL_ASSIGN_OR_RETURN(text, DecodeString(items.first(header.item_bytes), header.word_bytes));
    items = items.subspan(header.item_bytes);
  }
  return std::move(buffer).Finish();
}

absl::StatusOr<std::string> io::EncodeNpy(const Tensor& tensor) {
  if (!NumpyHasType(tensor.type())) return Unsupported("numpy has no type for ", NameOf(tensor.type()));
  if (tensor.rank() > 64) return Unsupported("numpy has no arrays of rank ", tensor.rank());
  if (tensor.type() != DataType::kString) {
    return absl::StrCat(EncodeHeader(CodeOf(tensor.type()), tensor.shape()), RawBytes(tensor));
  }
  std::vector<std::u32string> items;
  size_t longest = 1;
  for (const std::string& text : tensor.values<std::string>()) {
    ABSL_ASSIGN_OR_RETURN(items.emplace_back(), CodePointsOf(text));
    longest = std::max(longest, items.back().size());
  }
  std::string bytes = EncodeHeader(absl::StrCat("U", longest), tensor.shape());
  for (std::u32string& item : items) {
    item.resize(longest);
    bytes.append(reinterpret_cast<const char*>(item.data()), longest * sizeof(char32_t));
  }
  return bytes;
}

}  // namespace onnxopt
