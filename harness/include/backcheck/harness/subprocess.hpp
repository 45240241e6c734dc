#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace backcheck::harness {

std::filesystem::path this_program();

/// Messages over a socket, each a 64-bit little-endian length and that many bytes.
class Channel {
 public:
  /// The descriptor on which a Subprocess finds its end.
  static constexpr int kChildDescriptor = 3;
  using Deadline = std::chrono::steady_clock::time_point;

  explicit Channel(int descriptor) : descriptor_(descriptor) {}

  /// False if the other end has gone.
  bool send(std::string_view message) const;
  /// Whether `receive` has something to read, or an end to find, by the deadline.
  bool is_ready_by(Deadline deadline) const;
  /// Nothing if the other end has gone or the deadline has passed.
  std::optional<std::string> receive(Deadline deadline = Deadline::max()) const;

 private:
  bool read_exactly(char* data, std::size_t size, Deadline deadline) const;

  int descriptor_;
};

/// A child started by exec, with a channel to it. What it prints goes to our standard error.
class Subprocess {
 public:
  /// Looks `arguments[0]` up in PATH. Throws DeviceError if it cannot be started.
  explicit Subprocess(const std::vector<std::string>& arguments);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  Channel channel() const { return Channel(descriptor_); }

  /// Closes the channel, waits up to `grace`, kills the child if need be, and says how it ended.
  std::string stop(std::chrono::milliseconds grace);
  /// After `stop`: the signal that ended it, or 0.
  int fatal_signal() const { return fatal_signal_; }

 private:
  pid_t pid_ = -1;
  int descriptor_ = -1;
  int fatal_signal_ = 0;
};

}  // namespace backcheck::harness
