// SPDX-License-Identifier: MIT
// Damaged copies of the frozen volume's files, and of a passphrase file.
#include "tests/support.h"

#include "common/error.h"
#include "fuzz.h"
#include "volume/passphrase.h"
#include "volume/volume.h"

#include <gmock/gmock.h>
#include <openssl/evp.h>

#include <filesystem>

namespace rtgpu::cryptfs {
namespace {

namespace fs = std::filesystem;

std::string frozen(const std::string &name)
{
	return TestFile{ Descriptor(open((FIXTURE "/" + name).c_str(), O_RDONLY)) }.stored();
}

class FuzzCryptfs : public testing::Test {
protected:
	void SetUp() override
	{
		ASSERT_TRUE(mkdtemp(folder.data()));
		fs::create_directory(folder + "/" + Volume::tree_name);
		fs::create_symlink(file.path, folder + "/" + Volume::header_name);
	}

	void TearDown() override { fs::remove_all(folder); }

	bool opens(const std::string &bytes) const
	{
		file.holding(bytes);
		try {
			const Volume volume(folder);
			return true;
		} catch (const BadInput &refusal) {
			EXPECT_THAT(
				refusal.what(),
				testing::ContainsRegex("cryptfs.header is (damaged|of format)"));
			return false;
		}
	}

	std::string folder = fs::temp_directory_path() / "cryptfs-XXXXXX";
	const fuzz::MemoryFile file;
	const std::string header = frozen(Volume::header_name);
};

TEST_F(FuzzCryptfs, OnlyTheWholeHeaderOpens)
{
	fuzz::run({ header }, 2000, [&](const std::string &bytes) {
		const bool has_opened = opens(bytes);

		EXPECT_EQ(has_opened, bytes == header);
		return has_opened;
	});
}

TEST_F(FuzzCryptfs, ARightChecksumDoesNotExcuseACostBeyondTheLimits)
{
	fuzz::run({ header.substr(0, offsetof(Volume::Header, salt)) }, 2000,
		  [&](const std::string &fields) {
			  Volume::Header sealed{};
			  auto *bytes = reinterpret_cast<char *>(&sealed);

			  fields.copy(bytes, offsetof(Volume::Header, salt));
			  EVP_Digest(bytes, offsetof(Volume::Header, checksum), sealed.checksum,
				     nullptr, EVP_sha256(), nullptr);
			  if (!opens({ bytes, sizeof(sealed) }))
				  return false;
			  EXPECT_TRUE(sealed.cost >= Volume::min_cost &&
				      sealed.cost <= Volume::max_cost);
			  EXPECT_EQ(
				  std::tuple(sealed.format, sealed.block_size, sealed.parallelism),
				  std::tuple(1U, 8U, 1U));
			  return true;
		  });
}

TEST_F(FuzzCryptfs, AStoredFileIsReadToItsSizeOrGivesEio)
{
	const auto cipher = make_cpu_cipher({ { 1 } });

	fuzz::run(
		{ frozen("files/short"), frozen("files/folder/holey") }, 1000,
		[&](const std::string &bytes) {
			TestFile stored{ Descriptor(open(file.holding(bytes).c_str(), O_RDONLY)) };
			const unsigned char *data = nullptr;
			const ssize_t got = stored.by(*cipher).read(data, max_request_bytes, 0);

			EXPECT_THAT(got, testing::AnyOf(StoredFile::size_of(bytes.size()), -EIO));
			return got > 0;
		});
}

TEST_F(FuzzCryptfs, APassphraseIsPartOfTheFirstLineOrRefused)
{
	fuzz::run({ "format one\n", "\xef\xbb\xbfg\r\nnext",
		    std::string(Passphrase::max_bytes, '7') },
		  300, [&](const std::string &text) {
			  Passphrase passphrase;

			  file.holding(text);
			  try {
				  passphrase.read(file.fd, "phrase");
			  } catch (const BadInput &) {
				  return false;
			  }
			  EXPECT_THAT(text.substr(0, text.find_first_of("\r\n")),
				      testing::EndsWith(std::string(passphrase)));
			  return true;
		  });
}

} // namespace
} // namespace rtgpu::cryptfs
