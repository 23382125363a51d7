#include <gmock/gmock.h>

#include <filesystem>

#include "system/files.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

std::string reread(const std::string& bytes) {
  const std::string path = testing::TempDir() + "assay-text-" + std::to_string(getpid());
  EXPECT_FALSE(replace_file(path, [&](std::ostream& file) { file << bytes; }));
  const std::shared_ptr<void> removal(nullptr, [&](void*) { std::filesystem::remove(path); });
  return read_text_file(path);
}

TEST(Files, ReadAsTextWhatEditorsSave) {
  EXPECT_EQ(reread("\xEF\xBB\xBFone\r\ntwo\rthree"), "one\r\ntwo\nthree");
  EXPECT_THAT([] { reread(std::string("a\0b\0", 4)); },
              testing::ThrowsMessage<UsageError>(testing::HasSubstr("UTF-16")));
}

TEST(Files, ReportWhyTheyCannotBeUsed) {
  EXPECT_THAT([] { read_text_file("/no/such/file"); },
              testing::ThrowsMessage<UsageError>(testing::HasSubstr("No such file")));
  EXPECT_EQ(replace_file("/no/such/file", [](std::ostream&) {}),
            std::errc::no_such_file_or_directory);
}

}  // namespace
}  // namespace assay
