#include <array>

#include <backcheck/core/detail/checks.hpp>
#include <backcheck/core/dtype.hpp>

namespace backcheck {
namespace {

constexpr std::array<std::string_view, 6> kNames{"float64",  "float32", "float16",
                                                 "bfloat16", "int32",   "int64"};

}  // namespace

std::string_view name_of(DType dtype) { return kNames.at(static_cast<std::size_t>(dtype)); }

DType parse_dtype(std::string_view name) {
  return static_cast<DType>(detail::find_name("dtype", name, kNames));
}

}  // namespace backcheck
