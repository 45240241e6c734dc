// JSON both ways from one list of a type's fields. nlohmann/json stays behind it, since it is slow
// to compile.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <backcheck/reports/verdict.hpp>

namespace backcheck::reports {

/// A place in a document that is being read or written. A type joins in with an overload
/// `void fields(Archive&, Type&)` in its own namespace.
class Archive {
 public:
  virtual ~Archive() = default;

  /// A member that keeps its default if the document lacks it.
  template <class T>
  void operator()(std::string_view key, T& value) {
    if (!enter(key)) return;
    transfer(value);
    leave();
  }

  template <class T>
  void required(std::string_view key, T& value) {
    if (!enter(key)) refuse("has no '" + std::string(key) + "'");
    transfer(value);
    leave();
  }

  /// The members that say what a file is. Refuses another format, and a newer version.
  void format(const std::string& name, int version);
  /// Refuses what was just read unless `holds`.
  virtual void check(bool holds, std::string_view complaint) const = 0;

 protected:
  [[noreturn]] virtual void refuse(const std::string& complaint) const = 0;
  /// False for a member that is missing or null in what is read.
  virtual bool enter(std::string_view key) = 0;
  virtual void enter(std::size_t index) = 0;
  virtual void leave() = 0;
  /// Each is told what the value in memory has, and answers with what the document has.
  virtual bool is_present(bool in_memory) = 0;
  virtual std::size_t length(std::size_t in_memory) = 0;
  virtual std::vector<std::string> keys(std::vector<std::string> in_memory) = 0;

  virtual void transfer(bool& value) = 0;
  virtual void transfer(std::int64_t& value) = 0;
  virtual void transfer(std::uint64_t& value) = 0;
  virtual void transfer(double& value) = 0;
  virtual void transfer(std::string& value) = 0;

 private:
  void transfer(int& value);
  void transfer(Verdict& value);

  template <class T>
  void transfer(T& value) {
    fields(*this, value);
  }

  template <class T>
  void transfer(std::optional<T>& value) {
    if (is_present(value.has_value())) transfer(value ? *value : value.emplace());
  }

  template <class T>
  void transfer(std::vector<T>& values) {
    if (const std::size_t size = length(values.size()); size != values.size()) values.resize(size);
    transfer_elements(values);
  }

  template <class T, std::size_t Size>
  void transfer(std::array<T, Size>& values) {
    check(length(Size) == Size, "has the wrong length");
    transfer_elements(values);
  }

  template <class T>
  void transfer(std::map<std::string, T>& values) {
    std::vector<std::string> own;
    own.reserve(values.size());
    for (const auto& entry : values) own.push_back(entry.first);
    for (const std::string& key : keys(std::move(own))) (*this)(key, values[key]);
  }

  void transfer_elements(auto& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      enter(i);
      transfer(values[i]);
      leave();
    }
  }
};

/// With U+FFFD for the bytes that are not UTF-8, as a record has them.
std::string as_utf8(std::string_view bytes);

enum class Layout : std::uint8_t { indented, compact };

std::string write_document(const std::function<void(Archive&)>& describe, Layout layout);
/// Throws std::invalid_argument, which names the place.
void read_document(std::string_view text, const std::function<void(Archive&)>& describe);

template <class T>
std::string write_json(const T& value, Layout layout = Layout::indented) {
  // Writing changes nothing.
  return write_document([&](Archive& archive) { fields(archive, const_cast<T&>(value)); }, layout);
}

template <class T>
T read_json(std::string_view text) {
  T value;
  read_document(text, [&](Archive& archive) { fields(archive, value); });
  return value;
}

}  // namespace backcheck::reports
