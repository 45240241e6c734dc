#include "run/wire.hpp"

#include <algorithm>
#include <tuple>

#include <backcheck/core/error.hpp>

namespace backcheck::harness {
namespace {

template <class T>
concept Plain = std::is_trivially_copyable_v<T> && std::is_standard_layout_v<T>;

template <class T, class Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

// The fields of each record that travels, for both directions.
auto fields_of(Is<reports::WrongElement> auto& e) {
  return std::tie(e.output, e.index, e.got, e.expected, e.bound);
}
auto fields_of(Is<Finding> auto& f) { return std::tie(f.check, f.message, f.element, f.subject); }
auto fields_of(Is<Recipe> auto& r) { return std::tie(r.sizes, r.choices, r.seed); }
auto fields_of(Is<Conduct> auto& c) {
  return std::tie(c.style, c.layouts, c.aliases, c.probe, c.derivative, c.keeps_end);
}
auto fields_of(Is<Case> auto& c) {
  return std::tie(c.dtype, c.inputs, c.attributes, c.outputs, c.check_seed, c.recipe, c.conduct);
}
auto fields_of(Is<Message> auto& m) { return std::tie(m.json, m.c); }
auto fields_of(Is<BadIndex> auto& b) { return std::tie(b.input, b.position, b.value); }
auto fields_of(Is<Conditions> auto& c) {
  return std::tie(c.poison, c.misalignment, c.launching, c.strides, c.rival_inputs, c.timed_repeats,
                  c.bad_index);
}
auto fields_of(Is<Job> auto& j) {
  return std::tie(j.op, j.inputs, j.attributes, j.outputs, j.conditions, j.zeroed_outputs,
                  j.alignment, j.exact_allocations, j.memory_bytes, j.recipe_case, j.arithmetic,
                  j.planted_for);
}
auto fields_of(Is<Judgement> auto& j) { return std::tie(j.finding, j.tally, j.digest, j.sizes); }
auto fields_of(Is<Outcome> auto& o) {
  return std::tie(o.outputs, o.misconduct, o.declined, o.samples_us, o.judgement, o.is_crowded);
}
auto fields_of(Is<Reply> auto& r) { return std::tie(r.outcome, r.machine_fault); }

template <class T>
concept HasFields = requires(T& record) { fields_of(record); };

class Writer {
 public:
  static std::string whole(const auto& record) {
    Writer writer;
    writer.put(record);
    return std::move(writer.message_);
  }

 private:
  void put_bytes(std::span<const std::byte> bytes) {
    message_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  template <Plain T>
  void put(const T& value) {
    put_bytes(std::as_bytes(std::span(&value, 1)));
  }
  void put(const std::string& text) {
    put(text.size());
    message_ += text;
  }
  template <Plain T>
  void put(const std::vector<T>& numbers) {
    put(numbers.size());
    put_bytes(std::as_bytes(std::span(numbers)));
  }
  void put(const Tensor& tensor) {
    put(tensor.spec());
    put_bytes(tensor.bytes());
  }
  void put(const std::vector<std::string>& texts) {
    put(texts.size());
    for (const std::string& text : texts) put(text);
  }
  template <HasFields T>
  void put(const T& record) {
    std::apply([this](const auto&... fields) { (this->put(fields), ...); }, fields_of(record));
  }
  void put(const Attribute& attribute) {
    put(attribute.index());
    std::visit([this](const auto& value) { this->put(value); }, attribute);
  }
  void put(const Attributes& attributes) {
    put(ByName<Attribute>(attributes.begin(), attributes.end()));
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class T>
  void put(const ByName<T>& values) {
    put(values.size());
    for (const auto& [name, value] : values) {
      put(name);
      put(value);
    }
  }

  std::string message_;
};

class Reader {
 public:
  template <class Record>
  static Record whole(std::string_view message) {
    Reader reader;
    reader.rest_ = std::as_bytes(std::span(message));
    return reader.next<Record>();
  }

 private:
  void get_bytes(std::span<std::byte> bytes) {
    if (bytes.size() > rest_.size()) throw DeviceError("a worker's message was cut short");
    std::ranges::copy(rest_.first(bytes.size()), bytes.begin());
    rest_ = rest_.subspan(bytes.size());
  }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

  template <Plain T>
  void get(T& value) {
    get_bytes(std::as_writable_bytes(std::span(&value, 1)));
  }
  void get(std::string& text) {
    text.resize(next<std::size_t>());
    get_bytes(std::as_writable_bytes(std::span(text)));
  }
  template <Plain T>
  void get(std::vector<T>& numbers) {
    numbers.resize(next<std::size_t>());
    get_bytes(std::as_writable_bytes(std::span(numbers)));
  }
  void get(Tensor& tensor) {
    const auto spec = next<TensorSpec>();
    tensor = Tensor(spec.dtype, spec.shape);
    get_bytes(tensor.bytes());
  }
  void get(std::vector<std::string>& texts) {
    texts.resize(next<std::size_t>());
    for (std::string& text : texts) get(text);
  }
  template <HasFields T>
  void get(T& record) {
    std::apply([this](auto&... fields) { (this->get(fields), ...); }, fields_of(record));
  }
  void get(Attribute& attribute) {
    switch (next<std::size_t>()) {
      case 0: attribute = next<std::variant_alternative_t<0, Attribute>>(); break;
      case 1: attribute = next<std::variant_alternative_t<1, Attribute>>(); break;
      case 2: attribute = next<std::variant_alternative_t<2, Attribute>>(); break;
      default: attribute = next<std::variant_alternative_t<3, Attribute>>();
    }
  }
  void get(Attributes& attributes) {
    for (auto& [name, value] : next<ByName<Attribute>>()) attributes.set(name, std::move(value));
  }
  template <class T>
  void get(std::optional<T>& value) {
    if (next<bool>()) value = next<T>();
  }
  template <class T>
  void get(ByName<T>& values) {
    for (auto count = next<std::size_t>(); count > 0; --count) get(values[next<std::string>()]);
  }

  std::span<const std::byte> rest_;
};

}  // namespace

std::string encode(const Job& job) { return Writer::whole(job); }
Job decode_job(std::string_view message) { return Reader::whole<Job>(message); }

std::string encode(const Reply& reply) { return Writer::whole(reply); }
Reply decode_reply(std::string_view message) { return Reader::whole<Reply>(message); }

std::string encode(const Message& message) { return Writer::whole(message); }
Message decode_message(std::string_view message) { return Reader::whole<Message>(message); }

}  // namespace backcheck::harness
