#include "run/wire.hpp"

#include <algorithm>
#include <tuple>

#include <backcheck/core/error.hpp>

namespace backcheck::harness {
namespace {

template <class T>
concept Plain = std::is_trivially_copyable_v<T> && std::is_standard_layout_v<T>;

class Writer {
 public:
  template <class... Values>
  static std::string all(const Values&... values) {
    Writer writer;
    (writer.put(values), ...);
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
  void put(const Finding& finding) {
    put(finding.check);
    put(finding.message);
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
  template <class... Values>
  static void all(std::string_view message, Values&... values) {
    Reader reader;
    reader.rest_ = std::as_bytes(std::span(message));
    (reader.get(values), ...);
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
  void get(Finding& finding) {
    get(finding.check);
    get(finding.message);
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

auto fields_of(auto& job) {
  auto& conditions = job.conditions;
  return std::tie(job.op, job.inputs, job.attributes, job.outputs, conditions.poison,
                  conditions.misalignment, conditions.launching, conditions.strides,
                  conditions.rival_inputs, conditions.timed_repeats, job.zeroed_outputs,
                  job.alignment, job.exact_allocations, job.memory_bytes);
}

}  // namespace

std::string encode(const Job& job) {
  return std::apply([](const auto&... fields) { return Writer::all(fields...); }, fields_of(job));
}

Job decode_job(std::string_view message) {
  Job job;
  std::apply([&](auto&... fields) { Reader::all(message, fields...); }, fields_of(job));
  return job;
}

std::string encode(const Reply& reply) {
  const Outcome& outcome = reply.outcome;
  return Writer::all(outcome.outputs, outcome.misconduct, outcome.declined, outcome.samples_us,
                     reply.machine_fault);
}

Reply decode_reply(std::string_view message) {
  Reply reply;
  Outcome& outcome = reply.outcome;
  Reader::all(message, outcome.outputs, outcome.misconduct, outcome.declined, outcome.samples_us,
              reply.machine_fault);
  return reply;
}

}  // namespace backcheck::harness
