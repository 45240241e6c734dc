#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <backcheck/core/error.hpp>

#include "peers.hpp"

namespace backcheck::bench {
namespace {

using nlohmann::json;

Attributes fields_of(const json& row) {
  Attributes fields;
  for (const auto& [name, value] : row.items()) {
    if (value.is_string()) {
      fields.set(name, value.get<std::string>());
    } else if (value.is_array()) {
      fields.set(name, Shape(value.get<std::vector<std::int64_t>>()));
    } else if (value.is_boolean()) {
      fields.set(name, std::int64_t{value.get<bool>() ? 1 : 0});
    } else if (!value.is_null()) {
      fields.set(name, value.get<std::int64_t>());
    }
  }
  return fields;
}

}  // namespace

std::vector<DrawnRow> draw_rows(std::uint64_t seed, const std::string& python,
                                const Options& options) {
  Subprocess server(server_command(python, options));
  server.channel().send(json{{"do", "draw"}, {"seed", seed}}.dump());
  const auto reply = server.channel().receive();
  if (!reply) throw DeviceError(python + " drew no rows: it " + server.stop(kTimeToExit));
  std::vector<DrawnRow> rows;
  for (const json& row : json::parse(*reply)) {
    rows.push_back({row.at("op"), fmt::format("{}-{:02}", seed, rows.size() + 1),
                    parse_dtype(row.at("dtype").get<std::string>()), fields_of(row)});
  }
  return rows;
}

}  // namespace backcheck::bench
