#include <deque>
#include <memory>

#include <zip.h>

#include <backcheck/harness/output_file.hpp>

#include "files/archive.hpp"
#include "files/npy.hpp"

namespace backcheck::harness {
namespace {

std::string zip_in_memory(const Arrays& arrays) {
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  if (!memory) throw std::bad_alloc();
  zip_source_keep(memory.get());  // the archive takes one reference with it
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) throw std::bad_alloc();

  std::deque<std::string> members;
  for (const auto& [name, array] : arrays) {
    const std::string& member = members.emplace_back(format_npy(array));
    zip_source_t* source = zip_source_buffer(archive.get(), member.data(), member.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), source, 0);
    if (index < 0) {
      zip_source_free(source);
      throw std::bad_alloc();
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0) throw std::bad_alloc();
  static_cast<void>(archive.release());  // NOLINT(bugprone-unused-return-value): closed above

  zip_stat_t stat;
  if (zip_source_stat(memory.get(), &stat) != 0 || zip_source_open(memory.get()) != 0) {
    throw std::bad_alloc();
  }
  std::string bytes(stat.size, '\0');
  zip_source_read(memory.get(), bytes.data(), bytes.size());
  zip_source_close(memory.get());
  return bytes;
}

}  // namespace

Arrays read_npz(const std::filesystem::path& path) {
  return naming(path, [&] { return Archive(path).read_all(); });
}

void write_npz(const std::filesystem::path& path, const Arrays& arrays) {
  write_whole_file(path, zip_in_memory(arrays));
}

}  // namespace backcheck::harness
