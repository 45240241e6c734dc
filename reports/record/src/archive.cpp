#include "archive.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include <nlohmann/json.hpp>

namespace backcheck::reports {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDeepestNesting = 64;

class Writer final : public Archive {
 public:
  explicit Writer(Json& root) : places_{&root} {}

  void check(bool /*holds*/, std::string_view /*complaint*/) const override {}

 private:
  void refuse(const std::string& complaint) const override { throw std::logic_error(complaint); }

  bool enter(std::string_view key) override {
    // An ordered object copies its members when it grows.
    constexpr std::size_t kUsualMembers = 24;
    if (here().is_null()) here() = Json::object();
    auto& members = here().get_ref<Json::object_t&>();
    members.reserve(kUsualMembers);
    places_.push_back(&members.emplace_back(key, nullptr).second);
    return true;
  }
  void enter(std::size_t index) override { places_.push_back(&here()[index]); }
  void leave() override { places_.pop_back(); }

  bool is_present(bool in_memory) override { return in_memory; }
  std::size_t length(std::size_t in_memory) override {
    here() = Json::array();
    return in_memory;
  }
  std::vector<std::string> keys(std::vector<std::string> in_memory) override {
    here() = Json::object();
    return in_memory;
  }

  void transfer(bool& value) override { here() = value; }
  void transfer(std::int64_t& value) override { here() = value; }
  void transfer(std::uint64_t& value) override { here() = value; }
  void transfer(double& value) override { here() = value; }
  void transfer(std::string& value) override { here() = value; }

  Json& here() { return *places_.back(); }

  std::vector<Json*> places_;
};

/// Other tools write 1 back as 1.0.
bool is_whole_real(const nlohmann::json& json) {
  if (!json.is_number_float()) return false;
  const auto real = json.get<double>();
  return std::abs(real) < 0x1p53 && real == std::floor(real);
}

class Reader final : public Archive {
 public:
  explicit Reader(const nlohmann::json& root) : places_{{&root, "", 0}} {}

  void check(bool holds, std::string_view complaint) const override {
    if (!holds) refuse(std::string(complaint));
  }

 private:
  struct Place {
    const nlohmann::json* json;
    std::string_view key;
    std::size_t index;
  };

  [[noreturn]] void refuse(const std::string& complaint) const override {
    std::string path;
    for (std::size_t i = 1; i < places_.size(); ++i) {
      path += places_[i - 1].json->is_array() ? "[" + std::to_string(places_[i].index) + "]"
                                              : (i > 1 ? "." : "") + std::string(places_[i].key);
    }
    throw std::invalid_argument(path.empty() ? complaint : path + " " + complaint);
  }

  bool enter(std::string_view key) override {
    check(here().is_object(), "is not a JSON object");
    const auto member = here().find(key);
    if (member == here().end() || member->is_null()) return false;
    places_.push_back({&*member, key, 0});
    return true;
  }
  void enter(std::size_t index) override { places_.push_back({&here()[index], "", index}); }
  void leave() override { places_.pop_back(); }

  bool is_present(bool /*in_memory*/) override { return !here().is_null(); }
  std::size_t length(std::size_t /*in_memory*/) override {
    check(here().is_array(), "is not a list");
    return here().size();
  }
  std::vector<std::string> keys(std::vector<std::string> found) override {
    check(here().is_object(), "is not a JSON object");
    found.clear();
    for (auto member = here().begin(); member != here().end(); ++member) {
      found.push_back(member.key());
    }
    return found;
  }

  void transfer(bool& value) override {
    check(here().is_boolean(), "is not true or false");
    here().get_to(value);
  }
  void transfer(std::int64_t& value) override {
    check(here().is_number_integer() || is_whole_real(here()), "is not a whole number");
    check(!here().is_number_unsigned() || std::in_range<std::int64_t>(here().get<std::uint64_t>()),
          "is too large");
    here().get_to(value);
  }
  void transfer(std::uint64_t& value) override {
    check(here().is_number_unsigned() || (is_whole_real(here()) && here() >= 0),
          "is not a whole number from 0 to 2^64 - 1");
    here().get_to(value);
  }
  void transfer(double& value) override {
    check(here().is_number(), "is not a number");
    here().get_to(value);
  }
  void transfer(std::string& value) override {
    check(here().is_string(), "is not text");
    here().get_to(value);
  }

  const nlohmann::json& here() const { return *places_.back().json; }

  std::vector<Place> places_;
};

/// The parser would spend memory on each level.
void require_shallow(std::string_view text) {
  std::int64_t depth = 0;
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kDeepestNesting) {
      throw std::invalid_argument("nests more than " + std::to_string(kDeepestNesting) + " deep");
    }
  }
}

nlohmann::json parse(std::string_view text) {
  if (text.empty()) throw std::invalid_argument("is empty");
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    throw std::invalid_argument(error.byte > text.size()
                                    ? "is cut short after " + std::to_string(text.size()) + " bytes"
                                    : "is not JSON, from byte " + std::to_string(error.byte));
  } catch (const nlohmann::json::out_of_range&) {
    throw std::invalid_argument("has a number that is too large");
  }
}

}  // namespace

void Archive::format(const std::string& name, int version) {
  std::string found_name = name;
  if (!enter("format")) refuse("is not a " + name);
  transfer(found_name);
  leave();
  check(found_name == name, "is not a " + name);
  int found_version = version;
  required("format_version", found_version);
  check(found_version >= 1 && found_version <= version,
        "has format_version " + std::to_string(found_version) + ", and this backcheck reads " +
            (version > 1 ? "1 to " : "") + std::to_string(version) +
            (found_version > version ? ": a newer one wrote it" : ""));
}

void Archive::transfer(int& value) {
  std::int64_t wide = value;
  transfer(wide);
  check(std::in_range<int>(wide), "is too large");
  if (wide != value) value = static_cast<int>(wide);
}

void Archive::transfer(Verdict& value) {
  std::string name(name_of(value));
  transfer(name);
  if (name == name_of(value)) return;
  for (int i = 0; i <= static_cast<int>(Verdict::interrupted); ++i) {
    value = static_cast<Verdict>(i);
    if (name == name_of(value)) return;
  }
  refuse("is not a known verdict");
}

std::string as_utf8(std::string_view bytes) {
  return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string write_document(const std::function<void(Archive&)>& describe, Layout layout) {
  Json json;
  Writer writer(json);
  describe(writer);
  // File names and kernels' messages need not be UTF-8.
  return json.dump(layout == Layout::indented ? 1 : -1, ' ', false,
                   Json::error_handler_t::replace) +
         "\n";
}

void read_document(std::string_view text, const std::function<void(Archive&)>& describe) {
  require_shallow(text);
  const nlohmann::json json = parse(text);
  Reader reader(json);
  describe(reader);
}

}  // namespace backcheck::reports
