#include "files/entries.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include <sys/mman.h>

#include <backcheck/harness/parallel.hpp>

namespace backcheck::harness {
namespace {

/// Reading and joining are done by one thread at a time, so more would only wait.
constexpr int kMostThreads = 8;

/// Faulting in small pages would take a good part of the whole load.
void prefer_huge_pages(void* data, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{1} << 21;
  if (std::align(kHugePage, kHugePage, data, bytes) == nullptr) return;
  madvise(data, bytes - bytes % kHugePage, MADV_HUGEPAGE);
}

/// `growth` is how many times its new size the whole is expected to be.
template <class T>
void append(std::vector<T>& whole, const std::vector<T>& part, double growth) {
  const std::size_t size = whole.size() + part.size();
  if (size > whole.capacity()) {
    whole.reserve(static_cast<std::size_t>(static_cast<double>(size) * growth));
    prefer_huge_pages(whole.data(), whole.capacity() * sizeof(T));
  }
  whole.insert(whole.end(), part.begin(), part.end());
}

class Pipeline {
 public:
  Pipeline(TextFile& file, const EntryFormat& format, Pattern& pattern)
      : file_(file), format_(format), pattern_(pattern), line_(file.lines().number()) {}

  std::int64_t run() {
    Batch batch;
    join(file_.lines().rest(), std::nullopt, batch);
    if (file_.has_more_blocks()) {
      for_each_until(std::min(available_cores(), kMostThreads), [&](std::int64_t /*thread*/) {
        work();
        return false;
      });
    }
    if (error_) std::rethrow_exception(error_);
    file_.lines() = file_.lines_of({}, line_);
    return stored_;
  }

 private:
  /// Returns the number of the last line.
  std::int64_t parse(std::string_view block, std::int64_t line, std::int64_t room,
                     Batch& batch) const {
    batch.entries.row.clear();
    batch.entries.col.clear();
    batch.entries.values.clear();
    batch.names.clear();
    batch.stored = 0;
    Lines lines = file_.lines_of(block, line);
    format_.parse(lines, room, batch);
    return lines.number();
  }

  /// The block's count of lines, or nothing if it has an error, whose line is not yet known.
  std::optional<std::int64_t> parse_ahead(std::string_view block, Batch& batch) const {
    try {
      return parse(block, 0, format_.most_stored, batch);
    } catch (const InvalidArgument&) {
      return std::nullopt;
    }
  }

  void join(std::string_view block, std::optional<std::int64_t> line_count, Batch& batch) {
    const std::int64_t room = format_.most_stored - stored_;
    line_ =
        line_count && batch.stored <= room ? line_ + *line_count : parse(block, line_, room, batch);
    stored_ += batch.stored;
    bytes_ += std::ssize(block);
    if (format_.finish) format_.finish(batch);
    if (batch.stored == 0) return;

    // From the bytes that are there, and never from a size that a header claims.
    constexpr double kSpare = 1.1;
    const double to_come = static_cast<double>(file_.known_size()) / static_cast<double>(bytes_);
    const double growth = to_come < 1 ? 2 : kSpare * to_come;
    append(pattern_.row, batch.entries.row, growth);
    append(pattern_.col, batch.entries.col, growth);
    append(pattern_.values, batch.entries.values, growth);
  }

  void work() {
    std::string block;
    Batch batch;
    for (bool goes_on = true; goes_on;) {
      std::unique_lock reading(reading_);
      if (!file_.has_more_blocks()) return;
      const std::int64_t ticket = blocks_read_++;
      std::optional<std::int64_t> line_count;
      std::exception_ptr error;
      try {
        block.clear();
        file_.read_block(block);
        reading.unlock();
        line_count = parse_ahead(block, batch);
      } catch (...) {
        error = std::current_exception();
      }
      if (reading) reading.unlock();

      std::unique_lock joining(joining_);
      turn_.wait(joining, [&] { return blocks_joined_ == ticket; });
      if (!error_) error_ = error;
      try {
        if (!error_) join(block, line_count, batch);
      } catch (...) {
        error_ = std::current_exception();
      }
      goes_on = !error_;
      ++blocks_joined_;
      turn_.notify_all();
    }
  }

  TextFile& file_;
  const EntryFormat& format_;
  std::mutex reading_;
  std::int64_t blocks_read_ = 0;

  std::mutex joining_;  ///< guards all below
  std::condition_variable turn_;
  Pattern& pattern_;
  std::int64_t line_;
  std::int64_t blocks_joined_ = 0;
  std::int64_t stored_ = 0;
  std::int64_t bytes_ = 0;
  std::exception_ptr error_;
};

}  // namespace

std::int64_t read_entries(TextFile& file, const EntryFormat& format, Pattern& pattern) {
  return Pipeline(file, format, pattern).run();
}

}  // namespace backcheck::harness
