// Text files as people save them, a block at a time: gzipped or not, with any line ends and
// byte-order mark.
#pragma once

#include <filesystem>
#include <memory>

#include <backcheck/harness/limits.hpp>

#include "files/lines.hpp"

namespace backcheck::harness {

class TextDecoder;

/// Whatever reads throws InvalidArgument if the file is unreadable or past a limit.
class TextFile {
 public:
  explicit TextFile(const std::filesystem::path& path);
  TextFile(const TextFile&) = delete;
  TextFile& operator=(const TextFile&) = delete;
  ~TextFile();

  /// The place in the current block.
  Lines& lines() { return lines_; }
  /// Lines::next, going on into later blocks.
  bool next_line();
  /// Adds the next block to what is left of the current one.
  void look_ahead();
  void allow_lines_of(std::size_t bytes);

  /// Adds the next block's whole lines to `text`; none at the end.
  void read_block(std::string& text);
  Lines lines_of(std::string_view block, std::int64_t number) const {
    return {name_, block, number, longest_};
  }

  bool has_more_blocks() const;
  /// Of the whole text; 0 if it is gzipped or comes through a pipe.
  std::int64_t known_size() const;

 private:
  std::string name_;
  std::unique_ptr<TextDecoder> decoder_;
  std::size_t longest_ = kMostLineBytes;
  std::string block_;
  std::string unfinished_;  ///< read, but not yet part of a block
  Lines lines_;
};

}  // namespace backcheck::harness
