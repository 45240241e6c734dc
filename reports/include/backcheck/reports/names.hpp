// What results are called in comparisons and reports. A history's accepted changes hold these
// names.
#pragma once

#include <backcheck/reports/record.hpp>

namespace backcheck::reports {

inline std::string with_input(const std::string& implementation, const std::string& input) {
  return input.empty() ? implementation : implementation + " with " + input;
}

/// As in "addmm on cuda with a.npz".
inline std::string row_name(const std::string& subject, const std::string& implementation,
                            const std::string& input = "") {
  return subject + " on " + with_input(implementation, input);
}

inline std::string name_of(const KernelName& k) { return row_name(k.op, k.implementation); }

inline std::string name_of(const Verification& v) {
  return row_name(v.op, v.implementation, v.input);
}

inline std::string name_of(const Audit& a) {
  return row_name(a.op + "/" + a.dtype, a.implementation, a.input);
}

inline std::string name_of(const Measurement& m) {
  return m.op + "/" + m.suite + "/" + m.workload + "/" + m.dtype;
}

/// The card or the CPU that the record's times were taken on.
inline std::string timing_device(const Record& record) {
  const Machine& machine = record.machine;
  const bool on_cpu = !record.measurements.empty() && record.measurements.front().device == "cpu";
  if (!on_cpu && !machine.card.empty()) return machine.card;
  return machine.cpu.empty() ? "a CPU" : machine.cpu;
}

}  // namespace backcheck::reports
