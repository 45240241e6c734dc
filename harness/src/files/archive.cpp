#include "files/archive.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <zip.h>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/input_file.hpp>
#include <backcheck/harness/limits.hpp>

#include "files/fields.hpp"
#include "files/foreign.hpp"
#include "files/npy.hpp"

namespace backcheck::harness {
namespace {

[[noreturn]] void fail(zip_error_t* error) {
  if (zip_error_code_zip(error) == ZIP_ER_MEMORY) throw std::bad_alloc();
  throw InvalidArgument(zip_error_strerror(error));
}

zip_t* open_zip(const std::filesystem::path& path) {
  int code = 0;
  if (zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, &code)) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> finish(&error, zip_error_fini);
  if (code == ZIP_ER_MEMORY) throw std::bad_alloc();
  refuse_if_foreign(path);
  throw InvalidArgument(fmt::format("cannot be read as .npz: {}", zip_error_strerror(&error)));
}

Array read_member(zip_t* archive, std::uint64_t index, std::uint64_t size) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0),
                                                                zip_fclose);
  if (!file) fail(zip_get_error(archive));
  const auto read_some = [&](std::span<std::byte> bytes) {
    constexpr std::size_t kPiece = 1 << 20;
    const zip_int64_t count = zip_fread(file.get(), bytes.data(), std::min(bytes.size(), kPiece));
    if (count < 0) fail(zip_file_get_error(file.get()));
    return count;
  };
  const auto source = [&](std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      const zip_int64_t count = read_some(bytes);
      if (count == 0) throw InvalidArgument("it is shorter than the archive says");
      bytes = bytes.subspan(count);
    }
  };
  Array array = read_npy(source, size);
  // The checksum is tested only at the end.
  std::byte beyond{};
  if (read_some({&beyond, 1}) > 0) throw InvalidArgument("it is longer than the archive says");
  return array;
}

}  // namespace

Archive::Archive(const std::filesystem::path& path) : zip_(open_zip(path), zip_discard) {
  const zip_int64_t count = zip_get_num_entries(zip_.get(), 0);
  for (zip_int64_t i = 0; i < count; ++i) {
    const char* name = zip_get_name(zip_.get(), i, 0);
    if (name == nullptr) fail(zip_get_error(zip_.get()));
    refuse_if_foreign_member(name);
  }
  if (count > kMostArrays) {
    throw InvalidArgument(
        fmt::format("its {} arrays are past the limit of {}", count, kMostArrays));
  }
  std::error_code no_size;
  const auto packed = static_cast<std::int64_t>(
      std::min<std::uintmax_t>(std::filesystem::file_size(path, no_size), kMostFileBytes));
  const std::uint64_t most = std::min(kUnpackedArrays.given(packed), kMostFileBytes);
  std::uint64_t unpacked = 0;
  for (zip_int64_t i = 0; i < count; ++i) {
    zip_stat_t member;
    if (zip_stat_index(zip_.get(), i, 0, &member) != 0) fail(zip_get_error(zip_.get()));
    std::string_view name = member.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(".npy")) name.remove_suffix(4);
    if (member.size > most - unpacked) {
      throw InvalidArgument(
          fmt::format("array '{}' unpacks to {} bytes, past the limit of {} for all in a file of "
                      "{}; if that is "
                      "meant, save it uncompressed",
                      excerpt(name), member.size, most, packed));
    }
    unpacked += member.size;
    if (!members_.emplace(name, Member{member.index, member.size}).second) {
      throw InvalidArgument(fmt::format("it has two arrays named '{}'", excerpt(name)));
    }
  }
}

std::vector<std::string> Archive::names() const {
  std::vector<std::string> names;
  names.reserve(members_.size());
  for (const auto& [name, member] : members_) names.push_back(name);
  return names;
}

Array Archive::read(const std::string& name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) throw InvalidArgument(name, "an array", "none");
  try {
    return read_member(zip_.get(), found->second.index, found->second.size);
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(fmt::format("array '{}': {}", excerpt(name), error.what()));
  }
}

Arrays Archive::read_all() const {
  Arrays arrays;
  for (const auto& [name, member] : members_) arrays.emplace(name, read(name));
  return arrays;
}

std::vector<std::int64_t> Archive::integers(const std::string& name) const {
  const Tensor tensor = numbers_of(name, read(name));
  if (tensor.size() > 0) detail::require_index_dtype(name, tensor.view());
  return tensor.indices();
}

void require_archive(const std::filesystem::path& path) { const Archive opened(path); }

bool is_archive(const std::filesystem::path& path) {
  return has_ending_or_start(path, ".npz", "PK\3\4");
}

}  // namespace backcheck::harness
