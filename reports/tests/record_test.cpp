#include <fstream>
#include <sstream>

#include <gmock/gmock.h>

#include <backcheck/reports/record.hpp>

namespace backcheck::reports {
namespace {

/// Not a measurement: it gives every field a value other than its default.
std::string saved_record() {
  std::ostringstream text;
  text << std::ifstream(BACKCHECK_SAVED_RECORD).rdbuf();
  return text.str();
}

std::string complaint_about(const std::string& text) {
  try {
    record_from_json(text);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "";
}

std::string record_with(const std::string& members) {
  return R"({"format": "backcheck record", "format_version": 1, )" + members + "}";
}

TEST(Record, EveryFieldOfFormatOneSurvivesReadingAndWriting) {
  const std::string written = to_json(record_from_json(saved_record()));
  std::istringstream lines(saved_record());
  std::size_t at = 0;
  // Line by line, since later versions may add fields.
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with(',')) line.pop_back();
    at = written.find(line, at);
    ASSERT_NE(at, std::string::npos) << line;
  }
  EXPECT_GT(at, 0);
  EXPECT_EQ(to_json(record_from_json(written)), written);
}

TEST(Record, MissingFieldsTakeTheirDefaultsAndUnknownOnesArePassedOver) {
  const Record record = record_from_json(record_with(R"("later": [1], "verifications": [
      {"operator": "op", "implementation": "cpu", "verdict": "known failure", "failure": null}])"));
  EXPECT_EQ(record.shard.count, 1);
  EXPECT_EQ(record.verifications.at(0).verdict, Verdict::known_failure);
  EXPECT_FALSE(record.verifications.at(0).failure);
}

TEST(Record, WhatCannotBeReadIsNamed) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"PK\3\4", "is not JSON, from byte 1"},
      {"[1]", "is not a JSON object"},
      {R"({"benchmarks": []})", "is not a backcheck record"},
      {std::string(100'000, '['), "nests more than 64 deep"},
      {R"({"format": "backcheck record", "format_version": 2})",
       "has format_version 2, and this backcheck reads 1: a newer one wrote it"},
      {record_with(R"("shard": {"index": 3, "count": 2})"), "shard is not one of its count"},
      {record_with(R"("machine": {"cores": 1e999})"), "has a number that is too large"},
      {record_with(R"("machine": {"cores": 4294967296})"), "machine.cores is too large"},
      {record_with(R"("audits": [{}])"), "audits[0] has no 'operator'"},
      {record_with(R"("measurements": [{"workload": "w", "operator": "op", "timings": [
           {"name": "cpu", "verdict": "passed", "samples_us": [1, "2"]}]}])"),
       "measurements[0].timings[0].samples_us[1] is not a number"}};
  for (const auto& [text, complaint] : cases) EXPECT_EQ(complaint_about(text), complaint);
}

TEST(Record, ACutAtAnyByteIsSeen) {
  const std::string text = saved_record();
  for (std::size_t size = 1; size < text.rfind('}'); size += 7) {
    ASSERT_THAT(complaint_about(text.substr(0, size)), testing::StartsWith("is cut short"));
  }
}

}  // namespace
}  // namespace backcheck::reports
