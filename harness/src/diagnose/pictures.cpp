#include "diagnose/pictures.hpp"

#include <backcheck/harness/sparse_argument.hpp>

namespace backcheck::harness {
namespace {

using reports::Picture;
using Mark = std::array<std::int64_t, 2>;

constexpr std::int64_t kMostMarks = 2000;

Picture marked(Picture picture, std::int64_t count, const std::function<Mark(std::int64_t)>& at) {
  const std::int64_t step = (count + kMostMarks - 1) / kMostMarks;
  for (std::int64_t k = 0; k < count; k += step) picture.marks.push_back(at(k));
  return picture;
}

}  // namespace

std::vector<Picture> pictures_of_patterns(const Operator& op, const Case& c) {
  std::vector<Picture> pictures;
  for (const Setting& setting : op.settings) {
    const std::string name(argument_of(setting.name));
    if (setting.domain != Domain::shape || !c.attributes.contains(setting.name)) continue;
    const SparseArgument matrix = SparseArgument::read(c, name);
    const std::int64_t rows = matrix.shape.end()[-2];
    const std::int64_t members = matrix.shape.rank() > 2 ? matrix.shape[0] : 1;
    pictures.push_back(marked({"the pattern of " + name, members * rows, matrix.shape.end()[-1]},
                              std::ssize(matrix.entries), [&](std::int64_t k) {
                                const Coordinate& entry = matrix.entries[k];
                                return Mark{entry.member * rows + entry.row, entry.col};
                              }));
  }
  std::vector<std::pair<std::string, std::int64_t>> ends;
  for (const Axis& axis : op.axes(c)) {
    for (const std::string& name : axis.indexed_by) ends.emplace_back(name, axis.size);
  }
  if (ends.size() != 2) return pictures;
  const Tensor& from = c.input(ends[0].first);
  const Tensor& to = c.input(ends[1].first);
  if (from.size() != to.size()) return pictures;
  pictures.push_back(marked(
      {ends[0].first + " down, " + ends[1].first + " across", ends[0].second, ends[1].second},
      from.size(), [&](std::int64_t k) {
        return Mark{static_cast<std::int64_t>(from.get(k)), static_cast<std::int64_t>(to.get(k))};
      }));
  return pictures;
}

std::vector<Picture> pictures_of_errors(const Trial& trial) {
  std::vector<Picture> pictures;
  for (const auto& [name, got] : trial.outputs) {
    const ExpectedTensor& expected = trial.expected.at(name);
    if (got.spec() != expected.spec) continue;
    const std::vector<std::int64_t> wrong = wrong_elements(expected, got);
    if (wrong.empty()) continue;
    const std::int64_t cols = got.shape().rank() == 0 ? 1 : got.shape().end()[-1];
    pictures.push_back(
        marked({"the wrong elements of " + name, got.size() / cols, cols}, std::ssize(wrong),
               [&](std::int64_t k) { return Mark{wrong[k] / cols, wrong[k] % cols}; }));
  }
  return pictures;
}

}  // namespace backcheck::harness
