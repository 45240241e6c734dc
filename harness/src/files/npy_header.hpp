#pragma once

#include <string>

#include <backcheck/core/dtype.hpp>
#include <backcheck/core/shape.hpp>

namespace backcheck::harness {

struct NpyHeader {
  std::string descr;  ///< as in "<f4"
  char kind = 0;
  std::size_t item_bytes = 0;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;

  /// Reads the Python dictionary. Throws InvalidArgument.
  static NpyHeader parse(std::string_view dictionary);

  bool is_text() const { return kind == 'U' || kind == 'S'; }
  /// The narrowest of ours that holds it. Throws InvalidArgument if none does.
  DType dtype() const;
};

}  // namespace backcheck::harness
