#include "reports/files.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <limits>

#include "reports/json.hpp"
#include "reports/merge.hpp"
#include "tests/reports/samples.hpp"

namespace assay::reports {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using testing::UnorderedElementsAre;

TEST(Json, ReadsWhatItWrote) {
  const std::string text = to_json(samples::filled_with("quote \" slash \\ line\n é [[["));
  EXPECT_EQ(to_json(parse_json(text)), text);
  EXPECT_EQ(to_json(parse_json("\xef\xbb\xbf" + text)), text);
}

TEST(Json, SeedsKeepAll64Bits) {
  Report report = samples::fuzz_report();
  report.fuzz->seed = std::numeric_limits<std::uint64_t>::max() - 1;
  EXPECT_THAT(to_json(report), HasSubstr(R"("seed": "18446744073709551614")"));
  EXPECT_EQ(parse_json(to_json(report)).fuzz->seed, report.fuzz->seed);
}

TEST(Json, UnknownFieldsAreIgnored) {
  EXPECT_EQ(
      parse_json(R"({"schema_version": 1, "later": [], "fuzz": {"cases": 4, "x": 1}})").fuzz->cases,
      4);
}

TEST(Json, ErrorsNameTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "ends in the middle"},
      {R"({"schema_version": 1, "fu)", "ends in the middle"},
      {"{]", "not valid JSON at byte 2"},
      {"[1]", "no schema_version"},
      {"[1e999]", "too large"},
      {std::string(100'000, '['), "nested too deeply"},
      {R"({"schema_version": 2})", "needs a newer assay"},
      {R"({"schema_version": 1, "fuzz": {"cases": -1}})", ".fuzz.cases is not a count"},
      {R"({"schema_version": 1, "fuzz": {"seed": "1x"}})", ".fuzz.seed is not"},
      {R"({"schema_version": 1, "fuzz": {"failures": [{}, {"kind": "odd"}]}})",
       ".fuzz.failures[1].kind"},
  };
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT([&] { parse_json(text); }, ThrowsMessage<ReportError>(HasSubstr(cause)));
  }
}

class Files : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ / name; }

  std::vector<std::string> names_in(const std::string& name) const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(path(name)))
      names.push_back(entry.path().filename());
    return names;
  }

 private:
  fs::path folder_ = fs::path(testing::TempDir()) / ("assay-reports-" + std::to_string(getpid()));
};

TEST_F(Files, OnlyTheFourReportsAreLeft) {
  prepare_folder(path("new/out"));
  EXPECT_THAT(names_in("new/out"), ElementsAre());
  write_report(samples::fuzz_report(), path("new/out"));
  EXPECT_THAT(names_in("new/out"),
              UnorderedElementsAre("report.json", "report.html", "report.md", "junit.xml"));
}

TEST_F(Files, AFailedWriteSpoilsNoEarlierReport) {
  write_report(samples::fuzz_report(), path("out"));
  fs::remove(path("out/junit.xml"));
  fs::create_directory(path("out/junit.xml"));
  EXPECT_THROW(prepare_folder(path("out")), ReportError);
  EXPECT_THAT([&] { write_report(samples::bench_report(), path("out")); },
              ThrowsMessage<ReportError>(HasSubstr("junit.xml")));
  EXPECT_TRUE(read_report(path("out/report.json")).fuzz);
  EXPECT_EQ(names_in("out").size(), 4U);
}

TEST_F(Files, AnOversizedFileIsRefusedUnread) {
  std::ofstream(path("huge.json")).put('{');
  fs::resize_file(path("huge.json"), 1ULL << 30);
  EXPECT_THAT([&] { read_report(path("huge.json")); },
              ThrowsMessage<ReportError>(AllOf(HasSubstr("huge.json"), HasSubstr("256 MiB"))));
}

TEST_F(Files, ABadInputIsNamedAndLosesNoOther) {
  for (const char* name : {"in/a", "in/b", "in/c/deep", "in/out"})
    write_report(samples::fuzz_report(), path(name));
  std::ofstream(path("in/b/report.json")) << "{";
  fs::create_directory(path("empty"));
  const MergeInputs inputs =
      load_inputs({path("in"), path("empty"), path("absent")}, path("in/out"));
  EXPECT_EQ(inputs.reports.size(), 2U);
  EXPECT_THAT(inputs.problems, UnorderedElementsAre(HasSubstr("in/b/report.json"),
                                                    HasSubstr("empty"), HasSubstr("absent")));
}

TEST_F(Files, AMergeNeverReplacesOneOfItsInputs) {
  for (const char* name : {"a", "b"}) write_report(samples::fuzz_report(), path(name));
  EXPECT_THROW(load_inputs({path("a"), path("b")}, path("a")), ReportError);
  EXPECT_EQ(load_inputs({path("a")}, path("a")).reports.size(), 1U);
  EXPECT_TRUE(load_inputs({path("a")}, path("b"), [] { return true; }).reports.empty());
}

}  // namespace
}  // namespace assay::reports
