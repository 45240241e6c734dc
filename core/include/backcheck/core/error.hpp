#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace backcheck {

/// An argument breaks the operator's contract. Nothing has been written.
class InvalidArgument : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;

  InvalidArgument(std::string_view argument, std::string_view expected, std::string_view got)
      : std::invalid_argument(std::string(argument) + ": expected " + std::string(expected) +
                              ", got " + std::string(got)) {}
};

/// The call is valid, but this implementation does not take it. Nothing has been written.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The device or its runtime reported an error.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace backcheck
