#include "files/npy.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/limits.hpp>

#include "files/foreign.hpp"
#include "files/npy_header.hpp"

namespace backcheck::harness {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

std::uint64_t read_unsigned(std::string_view bytes, bool big_endian) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

std::string read_text(const NpyHeader& header, std::string_view data) {
  const std::size_t step = header.kind == 'U' ? 4 : 1;
  std::string text;
  for (std::size_t at = 0; at < data.size(); at += step) {
    if (at > 0 && at % header.item_bytes == 0) text += ',';
    const std::uint64_t code = read_unsigned(data.substr(at, step), header.big_endian);
    if (code != 0) text += code >= ' ' && code <= '~' ? static_cast<char>(code) : '?';
  }
  return text;
}

/// Turns the file's items, at the start of the tensor's bytes, into its elements.
void convert_in_place(const NpyHeader& header, Tensor& tensor) {
  const std::size_t from = header.item_bytes;
  const std::size_t to = size_of(tensor.dtype());
  if (from == to && !header.big_endian && header.kind != 'u') return;
  const std::string_view items(reinterpret_cast<const char*>(tensor.bytes().data()),
                               tensor.bytes().size());
  for (std::int64_t i = tensor.size() - 1; i >= 0; --i) {
    std::uint64_t bits = read_unsigned(items.substr(i * from, from), header.big_endian);
    const bool top_bit = bits >> (8 * from - 1) != 0;
    if (header.kind == 'u' && from == 8 && top_bit) {
      throw InvalidArgument(fmt::format("its value {} is past int64", bits));
    }
    if (header.kind == 'i' && from < to && top_bit) bits |= ~std::uint64_t{0} << (8 * from);
    std::memcpy(&tensor.bytes()[i * to], &bits, to);
  }
}

Tensor from_fortran_order(const Tensor& stored) {
  const Shape& shape = stored.shape();
  std::array<std::int64_t, Shape::kMaxRank> index{};
  Tensor tensor(stored.dtype(), shape);
  for (std::int64_t i = 0; i < stored.size(); ++i) {
    std::int64_t position = 0;
    for (int axis = 0; axis < shape.rank(); ++axis) position = position * shape[axis] + index[axis];
    std::ranges::copy(stored.bytes_at(i), tensor.bytes_at(position).begin());
    for (int axis = 0; axis < shape.rank() && ++index[axis] == shape[axis]; ++axis) index[axis] = 0;
  }
  return tensor;
}

std::string assemble(std::string_view descr, const Shape& shape, std::string_view data) {
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   descr, fmt::join(shape, ", "), shape.rank() == 1 ? "," : "");
  constexpr std::size_t kPreamble = 10;
  constexpr std::size_t kAlignment = 64;
  header.append(kAlignment - 1 - (kPreamble + header.size()) % kAlignment, ' ') += '\n';
  const std::string version_and_size{1, 0, static_cast<char>(header.size() & 0xff),
                                     static_cast<char>(header.size() >> 8)};
  return std::string(kMagic).append(version_and_size).append(header).append(data);
}

}  // namespace

Array read_npy(const ByteSource& source, std::uint64_t size) {
  const auto take = [&](std::string_view what, std::uint64_t count) {
    if (count > size) throw InvalidArgument(fmt::format("its {} is cut short", what));
    if (count > kMostArrayTextBytes) {
      throw InvalidArgument(
          fmt::format("its {} is past the limit of {} bytes", what, kMostArrayTextBytes));
    }
    std::string bytes(count, '\0');
    source(std::as_writable_bytes(std::span(bytes)));
    size -= count;
    return bytes;
  };
  if (size < kMagic.size() || take("header", kMagic.size()) != kMagic) {
    throw InvalidArgument("it is not a .npy file");
  }
  const int version = take("header", 2)[0] & 0xff;
  if (version < 1 || version > 3) {
    throw InvalidArgument("its version", "1, 2 or 3", std::to_string(version));
  }
  const NpyHeader header =
      NpyHeader::parse(take("header", read_unsigned(take("header", version == 1 ? 2 : 4), false)));
  // Before anything is allocated on the header's word.
  if (static_cast<Wide>(header.shape.elements()) * header.item_bytes != size) {
    throw InvalidArgument(fmt::format("it holds {} bytes, which is not shape {} of type '{}'", size,
                                      to_string(header.shape), header.descr));
  }
  if (header.is_text()) return read_text(header, take("text", size));
  Tensor tensor(header.dtype(), header.shape);
  source(tensor.bytes().first(size));
  convert_in_place(header, tensor);
  if (header.fortran_order) return from_fortran_order(tensor);
  return tensor;
}

Array read_npy(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw InvalidArgument(error.message());
  if (size > kMostFileBytes) {
    throw InvalidArgument(fmt::format("it is past the limit of {} bytes", kMostFileBytes));
  }
  if (first_bytes(path, kMagic.size()) != kMagic) refuse_if_foreign(path);
  std::ifstream file(path, std::ios::binary);
  const auto source = [&](std::span<std::byte> bytes) {
    if (file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) return;
    throw InvalidArgument("it cannot be read: " + std::generic_category().message(errno));
  };
  return read_npy(source, size);
}

bool has_ending_or_start(const std::filesystem::path& path, std::string_view ending,
                         std::string_view start) {
  return detail::lower_case(path.string()).ends_with(ending) ||
         first_bytes(path, start.size()) == start;
}

bool is_npy(const std::filesystem::path& path) { return has_ending_or_start(path, ".npy", kMagic); }

Tensor numbers_of(std::string_view name, Array array) {
  if (auto* tensor = std::get_if<Tensor>(&array)) return std::move(*tensor);
  throw InvalidArgument(name, "numbers", "text");
}

std::vector<double> reals_of(const Tensor& tensor) {
  std::vector<double> reals(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) reals[i] = static_cast<double>(tensor.get(i));
  return reals;
}

std::string format_npy(const Array& array) {
  if (const auto* text = std::get_if<std::string>(&array)) {
    std::string data(4 * std::max<std::size_t>(text->size(), 1), '\0');
    for (std::size_t i = 0; i < text->size(); ++i) data[4 * i] = (*text)[i];
    return assemble(fmt::format("<U{}", data.size() / 4), {}, data);
  }
  const auto& tensor = std::get<Tensor>(array);
  if (tensor.dtype() == DType::bfloat16) return format_npy(tensor.converted(DType::float32));
  return assemble(
      fmt::format("<{}{}", is_integer(tensor.dtype()) ? 'i' : 'f', size_of(tensor.dtype())),
      tensor.shape(),
      {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()});
}

}  // namespace backcheck::harness
