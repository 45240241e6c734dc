#include <algorithm>

#include <backcheck/harness/common_laws.hpp>

namespace backcheck::harness {

Law linearity_law(const std::string& cotangent, std::function<bool(const Case&)> holds) {
  return {
      "linearity",
      [cotangent, holds = std::move(holds)](const Case& c, Draw& draw) -> std::optional<Relation> {
        if (holds && !holds(c)) return std::nullopt;
        // g = a - b, with each element in a or in b, so that the split itself is exact.
        Relation relation{{c, c}, {}};
        Tensor& a = relation.variants[0].inputs.at(cotangent);
        Tensor& b = relation.variants[1].inputs.at(cotangent);
        for (std::int64_t i = 0; i < a.size(); ++i) {
          const bool in_a = draw.below(2) == 0;
          b.set(i, in_a ? 0 : -a.get(i));
          if (!in_a) a.set(i, 0);
        }
        for (const std::string& output : c.outputs) {
          relation.terms.push_back({0, output, 1});
          relation.terms.push_back({1, output, -1});
        }
        return relation;
      }};
}

Law subset_law(const std::vector<std::string>& required) {
  return {"output subsets", [required](const Case& c, Draw& draw) -> std::optional<Relation> {
            std::vector<std::string> droppable = c.outputs;
            std::erase_if(droppable, [&](const std::string& output) {
              return std::ranges::count(required, output) > 0;
            });
            if (c.outputs.size() < 2 || droppable.empty()) return std::nullopt;
            Relation relation{{c}, {}};
            std::erase(relation.variants[0].outputs, draw.one_of(droppable));
            for (const std::string& output : relation.variants[0].outputs) {
              relation.terms.push_back({0, output});
            }
            return relation;
          }};
}

}  // namespace backcheck::harness
