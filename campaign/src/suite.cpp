#include <algorithm>

#include <nlohmann/json.hpp>

#include <backcheck/campaign/request.hpp>
#include <backcheck/campaign/suite.hpp>
#include <backcheck/core/detail/checks.hpp>
#include <backcheck/harness/declarations.hpp>
#include <backcheck/harness/host.hpp>
#include <backcheck/harness/input_file.hpp>
#include <backcheck/harness/plugins.hpp>

namespace backcheck::campaign {
namespace {

using harness::Registry;
using Json = nlohmann::json;
using std::filesystem::path;

constexpr int kFormatVersion = 1;
constexpr int kMostNesting = 8;
constexpr int kMostMebibytes = 16;

/// A JSON object with no key but those that it may have.
class Fields {
 public:
  Fields(const Json& json, std::string place, const std::vector<std::string_view>& keys)
      : json_(json), place_(std::move(place)) {
    if (!json.is_object()) throw InvalidArgument(place_, "an object", json.type_name());
    for (const auto& item : json.items()) {
      const std::string_view key = keys[detail::find_name("key of " + place_, item.key(), keys)];
      if (key != item.key()) throw InvalidArgument("key of " + place_, key, item.key());
    }
  }

  const Json* find(const char* key, Json::value_t kind) const {
    const auto found = json_.find(key);
    if (found == json_.end()) return nullptr;
    if (found->type() == kind) return &*found;
    throw InvalidArgument(place_ + "." + key, std::string("a JSON ") + Json(kind).type_name(),
                          found->type_name());
  }
  std::string text(const char* key) const {
    const Json* value = find(key, Json::value_t::string);
    return value == nullptr ? "" : value->get<std::string>();
  }
  std::string required(const char* key) const {
    if (text(key).empty()) throw InvalidArgument(place_ + "." + key, "a string", "none");
    return text(key);
  }
  path file(const char* key, const path& folder) const {
    return text(key).empty() ? path() : folder / text(key);
  }
  Json list(const char* key) const {
    const Json* values = find(key, Json::value_t::array);
    return values == nullptr ? Json::array() : *values;
  }
  std::vector<std::string> texts(const char* key) const {
    std::vector<std::string> all;
    for (const Json& value : list(key)) {
      if (!value.is_string()) throw InvalidArgument(place_ + "." + key, "strings", value.dump());
      all.push_back(value);
    }
    return all;
  }

 private:
  const Json& json_;
  std::string place_;
};

const harness::Operator& operator_of(const Fields& fields, const std::string& place,
                                     const Registry& registry) {
  const std::string name = fields.required("operator");
  try {
    return registry.find_operator(name);
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(place + "." + error.what() +
                          "; one of your own is declared under \"operators\"");
  }
}

void read_operator(const Json& json, const std::string& place, Registry& registry) {
  const Fields fields(json, place, {"name", "reference", "signature"});
  const std::array texts{fields.required("name"), fields.required("reference"),
                         fields.required("signature")};
  try {
    add_operator(texts[0], texts[1], texts[2], registry);
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(place + ": " + error.what());
  }
}

PythonFunction read_function(const Json& json, const std::string& place, const path& folder,
                             const Registry& registry) {
  const Fields fields(json, place,
                      {"operator", "function", "name", "framework", "device", "dtypes",
                       "arithmetic", "habits", "deterministic", "overwrites", "order"});
  const Json* deterministic = fields.find("deterministic", Json::value_t::boolean);
  const Json* order = fields.find("order", Json::value_t::number_unsigned);
  if (order != nullptr && *order != 1 && *order != 2)
    throw InvalidArgument(place + ".order", "1 or 2", order->dump());
  // An empty text declares less than none does.
  const bool is_strict = fields.find("arithmetic", Json::value_t::string) != nullptr &&
                         fields.text("arithmetic").empty();
  return {operator_of(fields, place, registry).name,
          fields.required("function"),
          fields.text("name"),
          folder,
          fields.text("framework"),
          fields.text("device"),
          fields.texts("dtypes"),
          is_strict ? " " : fields.text("arithmetic"),
          fields.text("habits"),
          deterministic != nullptr && deterministic->get<bool>(),
          fields.texts("overwrites"),
          order != nullptr ? order->get<int>() : 1};
}

Workload read_workload(const Json& json, const std::string& place, const path& folder,
                       const Registry& registry) {
  const Fields fields(json, place, {"operator", "name", "where", "dtypes", "input"});
  Workload workload{.name = fields.required("name"),
                    .op = &operator_of(fields, place, registry),
                    .input = fields.file("input", folder)};
  for (const std::string& clause : fields.texts("where")) workload.where.add(clause);
  for (const std::string& name : fields.texts("dtypes"))
    workload.dtypes.push_back(parse_dtype(name));
  try {
    harness::check_where({workload.op}, workload.where);
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(place + ": " + error.what());
  }
  for (const DType dtype : workload.dtypes) {
    if (std::ranges::count(workload.op->dtypes(workload.where), dtype) > 0) continue;
    throw InvalidArgument(place + ".dtypes",
                          "types that " + workload.op->name + " has with these settings",
                          name_of(dtype));
  }
  if (!workload.input.empty() && !workload.op->takes_patterns) {
    throw InvalidArgument(place + ".input", "an operator with a graph or a sparse argument",
                          workload.op->name);
  }
  return workload;
}

/// Records tell results apart by name and type, so a namesake would hide the other's.
void add_with_own_name(std::vector<Workload>& workloads, Workload added) {
  const auto clashes = [&](const Workload& other) {
    return other.op == added.op && other.name == added.name &&
           (other.dtypes.empty() || added.dtypes.empty() ||
            std::ranges::find_first_of(other.dtypes, added.dtypes) != other.dtypes.end());
  };
  const std::string name = added.name;
  for (int n = 2; std::ranges::any_of(workloads, clashes); ++n)
    added.name = name + "-" + std::to_string(n);
  workloads.push_back(std::move(added));
}

Json parse(const std::string& text) {
  const auto limit_nesting = [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > kMostNesting) throw InvalidArgument("is nested deeper than a suite can be");
    return true;
  };
  try {
    return Json::parse(text, limit_nesting, true, true);
  } catch (const Json::exception& error) {
    const std::string message = error.what();
    throw InvalidArgument("is not JSON:" + message.substr(message.find(']') + 1));
  }
}

Suite suite_of(const Json& json, const path& folder, Registry& registry) {
  const Fields fields(json, "the suite",
                      {"format_version", "operators", "plugins", "functions", "workloads",
                       "known_failures", "saved_cases"});
  if (const auto version = json.find("format_version");
      version != json.end() && *version != kFormatVersion) {
    throw InvalidArgument("format_version", std::to_string(kFormatVersion), version->dump());
  }
  Suite suite{.known_failures = fields.file("known_failures", folder),
              .saved_cases = fields.file("saved_cases", folder)};
  for (int i = 0; const Json& entry : fields.list("operators")) {
    read_operator(entry, "operators[" + std::to_string(i++) + "]", registry);
  }
  for (const std::string& plugin : fields.texts("plugins"))
    suite.plugins.push_back(folder / plugin);
  for (const Json& entry : fields.list("functions")) {
    const std::string place = "functions[" + std::to_string(suite.functions.size()) + "]";
    suite.functions.push_back(read_function(entry, place, folder, registry));
  }
  for (const Json& entry : fields.list("workloads")) {
    const std::string place = "workloads[" + std::to_string(suite.workloads.size()) + "]";
    add_with_own_name(suite.workloads, read_workload(entry, place, folder, registry));
  }
  return suite;
}

/// As `backcheck.verify` names it.
std::string usual_name(const PythonFunction& function,
                       const std::vector<const harness::Implementation*>& others) {
  const std::string name = function.function.substr(function.function.find(':') + 1);
  const bool is_taken =
      name == "reference" || std::ranges::count(others, name, &harness::Implementation::name) > 0;
  return is_taken ? "python-" + name : name;
}

}  // namespace

std::string usual_python() {
  const char* python = std::getenv("BACKCHECK_PYTHON");
  return python != nullptr ? python : "python3";
}

void add_operator(const std::string& name, const std::string& reference,
                  const std::string& signature, Registry& registry) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
  };
  if (name.empty() || name.starts_with('-') || !std::ranges::all_of(name, is_plain)) {
    throw InvalidArgument("name", "letters, digits, '_', '.' and '-'", "'" + name + "'");
  }
  for (const harness::Operator* other : registry.operators()) {
    if (detail::lower_case(other->name) != detail::lower_case(name)) continue;
    throw InvalidArgument("the name '" + name + "' is taken by " +
                          (other->is_hosted() ? "another" : "a built-in") +
                          " operator; choose another");
  }
  if (reference.find(':') == std::string::npos)
    throw InvalidArgument("reference", "module:function", "'" + reference + "'");
  registry.add(harness::hosted_operator(name, reference, signature));
}

Suite read_suite(const path& path, Registry& registry) {
  const std::string text = harness::read_whole_text(path, kMostMebibytes);
  try {
    return suite_of(parse(text), std::filesystem::absolute(path).parent_path(), registry);
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(path.string() + ": " + error.what());
  }
}

harness::Implementation implementation_of(const PythonFunction& function, const Registry& registry,
                                          const std::string& python,
                                          std::vector<std::string> flags) {
  if (function.function.find(':') == std::string::npos) {
    throw InvalidArgument("function", "module:function", "'" + function.function + "'");
  }
  const std::vector<std::string_view> frameworks{"numpy", "torch", "jax", "cupy", "paddle"};
  const std::string framework(frameworks[detail::find_name(
      "framework", function.framework.empty() ? "numpy" : function.framework, frameworks)]);
  const std::string usual_device = framework == "cupy" ? "cuda" : "cpu";
  const std::string device = function.device.empty() ? usual_device : function.device;
  if (device != "cpu" && !device.starts_with("cuda")) {
    throw InvalidArgument("device", "cpu or cuda", "'" + device + "'");
  }
  for (const std::string& name : function.dtypes) parse_dtype(name);

  const harness::Operator& op = registry.find_operator(function.op);
  harness::Implementation implementation{
      .op = op.name,
      .name = function.name.empty() ? usual_name(function, registry.implementations(op))
                                    : function.name,
      .summary = function.function + ", on " + framework,
      .device = device == "cpu" ? harness::DeviceKind::cpu : harness::DeviceKind::cuda,
      .deterministic = function.deterministic,
      .habits = harness::parse_habits(function.habits + ",one_caller,no_capture" +
                                      (framework == "jax" ? ",contiguous" : "")),
      .arithmetic = harness::parse_arithmetic(function.arithmetic)};
  harness::require_addable(implementation, registry);
  Json spec{{"operator", implementation.op}, {"name", implementation.name},
            {"function", function.function}, {"path", function.folder.string()},
            {"framework", framework},        {"device", device},
            {"dtypes", function.dtypes},     {"habits", function.habits}};
  if (op.is_hosted()) {
    implementation.summary = function.function;
    implementation.habits = {};  // its host says which checks they waive
    spec.update({{"reference", op.reference},
                 {"signature", op.signature->text},
                 {"framework", function.framework.empty() ? "" : framework},
                 {"arithmetic", function.arithmetic},
                 {"deterministic", function.deterministic},
                 {"overwrites", function.overwrites},
                 {"order", function.order}});
  } else if (!function.overwrites.empty() || function.order != 1) {
    throw InvalidArgument(function.function +
                          ": overwrites and order are for an operator of your own");
  }
  flags.insert(flags.end(), {"--python", python});
  implementation.hosting = {
      .worker_command = {python, "-m", "backcheck._worker",
                         spec.dump(-1, ' ', false, Json::error_handler_t::replace)},
      .flags = std::move(flags),
      .finds_its_device = op.is_hosted()};
  return implementation;
}

}  // namespace backcheck::campaign
