#pragma once

#include <memory>

#include <backcheck/harness/npz.hpp>

struct zip;

namespace backcheck::harness {

/// An open .npz, whose arrays are unpacked only when asked for. It throws InvalidArgument, and
/// leaves it to the caller to name the file.
class Archive {
 public:
  /// Checks the limits, from the directory alone.
  explicit Archive(const std::filesystem::path& path);

  std::vector<std::string> names() const;
  bool contains(std::string_view name) const { return members_.contains(name); }

  Array read(const std::string& name) const;
  Arrays read_all() const;
  std::vector<std::int64_t> integers(const std::string& name) const;

 private:
  struct Member {
    std::uint64_t index;
    std::uint64_t size;
  };

  std::unique_ptr<zip, void (*)(zip*)> zip_;
  ByName<Member> members_;
};

bool is_archive(const std::filesystem::path& path);

}  // namespace backcheck::harness
