#include <cmath>
#include <numbers>

#include <rapidcheck.h>

#include <backcheck/harness/draw.hpp>
#include <backcheck/harness/tensor.hpp>

namespace backcheck::harness {
namespace {

// FNV-1a, since std::hash may differ between builds.
std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace

Draw::Draw(std::uint64_t seed, std::string_view label, std::uint64_t index)
    : random_(rc::Random::Key{seed, stable_hash(label), index, 0}),
      index_(index),
      turn_(index + (((seed ^ stable_hash(label)) * 0x9e3779b97f4a7c15) >> 32)) {}

std::int64_t Draw::turn(std::int64_t period) const {
  // Steps of the golden section, so that a short run is spread over the whole period too.
  const std::int64_t step = std::llround(static_cast<double>(period) / std::numbers::phi);
  return static_cast<std::int64_t>(turn_ % period) * step % period;
}

std::int64_t Draw::between(std::int64_t low, std::int64_t high) {
  // At the nominal size the range is not scaled down. The generator gets a stream of its own,
  // because a stream that has given numbers must not be split.
  return rc::gen::inRange(low, high + 1)(rc::Random(bits()), rc::kNominalSize).value();
}

double Draw::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

std::vector<std::int64_t> Draw::permutation(std::int64_t size) {
  std::vector<std::int64_t> order = all_positions(size);
  for (std::int64_t i = size - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
  return order;
}

}  // namespace backcheck::harness
