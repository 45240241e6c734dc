#include "audit_json.hpp"

namespace backcheck::reports {

static void fields(Archive& field, Quantiles& q) {
  field("median", q.median);
  field("p99", q.p99);
  field("worst", q.worst);
}

static void fields(Archive& field, Errors& e) {
  field("elements", e.elements);
  field("ulps", e.ulps);
  field("share_of_bound", e.share_of_bound);
  field("bias_ulps", e.bias_ulps);
  field("not_finite", e.not_finite);
  field("wrong", e.wrong);
}

static void fields(Archive& field, NamedErrors& n) {
  field("name", n.name);
  field("errors", n.errors);
}

static void fields(Archive& field, GrowthPoint& p) {
  field("terms", p.terms);
  field("errors", p.errors);
}

static void fields(Archive& field, Growth& g) {
  field("output", g.output);
  field("points", g.points);
}

static void fields(Archive& field, Spread& s) {
  field("runs", s.runs);
  field("elements", s.elements);
  field("differing", s.differing);
  field("worst_ulps", s.worst_ulps);
}

static void fields(Archive& field, Trait& t) {
  field("name", t.name);
  field("declared", t.declared);
  field("inferred", t.inferred);
  field("is_mismatch", t.is_mismatch);
}

static void fields(Archive& field, WorstCase& w) {
  field("origin", w.origin);
  field("element", w.element);
  field("ulps", w.ulps);
  field("share_of_bound", w.share_of_bound);
  field("case_file", w.case_file);
  field("replay_command", w.replay_command);
}

static void fields(Archive& field, BaselineRatio& b) {
  field("baseline", b.baseline);
  field("baseline_p99_ulps", b.baseline_p99_ulps);
  field("ratio", b.ratio);
  field("is_on_target", b.is_on_target);
}

void fields(Archive& field, Audit& a) {
  field.required("operator", a.op);
  field.required("implementation", a.implementation);
  field.required("dtype", a.dtype);
  field("input", a.input);
  field("is_baseline", a.is_baseline);
  field.required("verdict", a.verdict);
  field("reason", a.reason);
  field("seed", a.seed);
  field("seconds", a.seconds);
  field("errors", a.errors);
  field("histogram", a.histogram);
  field("outputs", a.outputs);
  field("classes", a.classes);
  field("growth", a.growth);
  field("spread", a.spread);
  field("arithmetic", a.arithmetic);
  field("baseline", a.baseline);
  field("worst", a.worst);
}

}  // namespace backcheck::reports
