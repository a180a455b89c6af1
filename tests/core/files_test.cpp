#include "core/files.hpp"

#include <gmock/gmock.h>

#include <cerrno>

#include "support/scratch.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

namespace fs = std::filesystem;

TEST(Files, ReplacesTheWholeFileAndLeavesNoDraft) {
  const Scratch folder;
  const std::string large = std::string(200'000, 'x') + '\0' + "end";
  replace_file(folder / "a", large);
  EXPECT_EQ(read_file(folder / "a"), large);
  replace_file(folder / "a", "");
  EXPECT_EQ(read_file(folder / "a"), "");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, KeepsLinksAndPermissions) {
  const Scratch folder;
  replace_file(folder / "target", "old");
  fs::permissions(folder / "target", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("target", folder / "link");
  replace_file(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "target"), "new");
  EXPECT_EQ(fs::status(folder / "target").permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Files, ErrorsNameThePathAndTheCause) {
  const Scratch folder;
  EXPECT_THAT(error_of([&] { read_file(folder / "none"); }), testing::HasSubstr("none: cannot read: No such file"));
  EXPECT_THAT(error_of([&] { read_file(folder.path()); }), testing::HasSubstr("Is a directory"));
  EXPECT_THAT(error_of([&] { replace_file(folder / "no/a", ""); }), testing::HasSubstr("no/a: cannot write"));
  EXPECT_THROW(throw_write_error("a", ENOSPC), MachineError);
}

TEST(Files, CheckingChangesNothing) {
  const Scratch folder;
  check_writable(folder / "a");
  EXPECT_TRUE(fs::is_empty(folder.path()));
  EXPECT_THROW(check_writable(folder / "no/a"), InputError);
  EXPECT_THROW(check_writable(folder.path()), InputError);
}

}  // namespace
}  // namespace convtune
