// SPDX-License-Identifier: MIT
// Volumes, and the server behind a real mount. test_cryptfs.py has the command and each operation.
#include "tests/support.h"

#include "mount/server.h"

#include <atomic>
#include <csignal>
#include <set>
#include <thread>

#include <ftw.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

namespace rtgpu::cryptfs {

const lgpu_device device_under_test = LGPU_DEVICE_EMULATED;

namespace {

TEST(CryptfsVolume, OneOfFormat1StillOpens)
{
	const Descriptor turn(open(FIXTURE, O_DIRECTORY));

	ASSERT_EQ(flock(turn, LOCK_EX), 0); // another build's test may have the volume
	Volume volume(FIXTURE);

	EXPECT_THROW(volume.unlock("format two"), BadInput);
	volume.unlock("format one");
	const auto cipher = make_cpu_cipher(volume.key);
	const auto read = [&](const char *name) {
		return TestFile{ Descriptor(openat(volume.tree, name, O_RDONLY)) }.read(*cipher);
	};

	EXPECT_EQ(read("empty"), "");
	EXPECT_EQ(read("short"), "hello\n");
	EXPECT_EQ(read("folder/holey"), "head" + std::string(4086, 0) + "across two sectors");
}

TEST(CryptfsFile, EqualContentsAreStoredDifferently)
{
	const auto cipher = make_cpu_cipher({ { 1 } });
	const std::string text(2 * sector_bytes, 'x');
	TestFile files[2];
	std::set<std::string> blocks;

	for (int pass = 0; pass < 2; pass++)
		for (TestFile &file : files) {
			ASSERT_EQ(file.by(*cipher).truncate(0), 0);
			ASSERT_EQ(file.write(*cipher, text, 0), ssize_t(text.size()));
			const std::string stored = file.stored().substr(StoredFile::header_bytes);

			for (size_t at = 0; at < text.size(); at += block_bytes)
				blocks.insert(stored.substr(at, block_bytes));
		}
	EXPECT_EQ(blocks.size(), 4 * text.size() / block_bytes);
}

TEST(CryptfsFile, AForeignOneIsNeitherReadNorWrittenOver)
{
	const auto cipher = make_cpu_cipher({ { 1 } });
	const std::string text = "someone put this into the volume by hand";
	const unsigned char *data = nullptr;
	TestFile file;

	ASSERT_EQ(write(file.fd, text.data(), text.size()), ssize_t(text.size()));
	EXPECT_EQ(file.by(*cipher).read(data, 1, 0), -EIO);
	EXPECT_EQ(file.write(*cipher, "x", 0), -EIO);
	EXPECT_EQ(file.by(*cipher).truncate(1), -EIO);
	EXPECT_EQ(file.stored(), text);
}

// The bytes that the server's process has turned, by nice value from -20.
using Tally = std::atomic<size_t>[40];

// OpenSSL's, but it keeps a tally, and fails on a request of 99 blocks.
class Witness final : public Cipher {
public:
	Witness(const Key &key, Tally &shared) : real(make_cpu_cipher(key)), tally(shared) {}

	unsigned char *buffer() override { return real->buffer(); }
	const char *hardware() const override { return ""; }
	void set_nice(int value) override { nice = value; }

	void turn(const Request &request, const unsigned char *from) override
	{
		if (request.count == 99)
			throw Failure("the card is gone");
		tally[nice + 20] += size_t(request.count) * block_bytes;
		real->turn(request, from);
	}

private:
	std::unique_ptr<Cipher> real;
	Tally &tally;
	int nice = -20;
};

// A process must not be the client of its own mount: it could never die.
class CryptfsServer : public testing::Test {
protected:
	enum Status { stopped, refused, failed };

	void SetUp() override
	{
		int ends[2];
		char byte;

		ASSERT_TRUE(mkdtemp(folder.data()) && tally != MAP_FAILED && !pipe(ends));
		Volume::create(folder, "test", Volume::min_cost);
		ASSERT_EQ(mkdir((folder + "/mount").c_str(), 0700), 0);
		server = fork();
		if (!server)
			_exit(run_server(ends[1]));
		close(ends[1]);
		if (read(Descriptor(ends[0]), &byte, 1) == 1)
			return;
		ASSERT_EQ(finish(), refused);
		GTEST_SKIP() << "this host refuses FUSE mounts";
	}

	void TearDown() override
	{
		if (server > 0) {
			kill(server, SIGTERM);
			EXPECT_EQ(finish(), stopped);
		}
		const auto remove = [](const char *path, const struct stat *, int, FTW *) {
			return std::remove(path);
		};

		EXPECT_EQ(nftw(folder.c_str(), remove, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT), 0)
			<< "it is still mounted";
	}

	Status run_server(int parent) const
	{
		Volume volume(folder);

		prctl(PR_SET_PDEATHSIG, SIGTERM);
		volume.unlock("test");
		try {
			serve(volume, { .mount_point = folder + "/mount",
					.make_cipher =
						[&] {
							return std::make_unique<Witness>(volume.key,
											 *tally);
						},
					.on_mounted =
						[=](const char *) {
							EXPECT_EQ(write(parent, "", 1), 1);
						} });
			return stopped;
		} catch (const Failure &failure) {
			std::fprintf(stderr, "%s\n", failure.what());
			return dynamic_cast<const MountRefused *>(&failure) ? refused : failed;
		}
	}

	int finish()
	{
		int status = 0;

		waitpid(std::exchange(server, 0), &status, 0);
		return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
	}

	std::string path(const std::string &name) const { return folder + "/mount/" + name; }

	std::string folder = testing::TempDir() + "cryptfs-XXXXXX";
	Tally *tally = static_cast<Tally *>(mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE,
						 MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	pid_t server = 0;
};

TEST_F(CryptfsServer, EachRequestHasTheNiceValueOfItsClientsThread)
{
	constexpr int clients = 3, files = 20;
	const int base = std::max(getpriority(PRIO_PROCESS, 0), 0) + 1;
	std::thread threads[clients];

	if (base + clients > 20)
		GTEST_SKIP() << "the test runs too nicely to tell its clients apart";
	for (int client = 0; client < clients; client++)
		threads[client] = std::thread([&, client] {
			const std::string name = path(std::to_string(client));
			const std::string text = Random().bytes((client + 1) * sector_bytes);
			std::string back(text.size(), 0);

			ASSERT_EQ(setpriority(PRIO_PROCESS, 0, base + client), 0);
			for (int file = 0; file < files; file++) {
				const Descriptor fd(
					open(name.c_str(), O_RDWR | O_CREAT | O_DIRECT, 0600));

				ASSERT_EQ(unlink(name.c_str()), 0);
				ASSERT_EQ(write(fd, text.data(), text.size()),
					  ssize_t(text.size()));
				ASSERT_EQ(pread(fd, back.data(), back.size(), 0),
					  ssize_t(back.size()));
				ASSERT_TRUE(back == text);
			}
		});
	for (std::thread &thread : threads)
		thread.join();
	for (int client = 0; client < clients; client++)
		EXPECT_EQ((*tally)[base + client + 20], 2U * files * (client + 1) * sector_bytes);
}

TEST_F(CryptfsServer, AFailingCipherFailsTheRequestAndEndsTheMount)
{
	const Descriptor fd(open(path("file").c_str(), O_WRONLY | O_CREAT, 0600));
	const std::string text(99 * block_bytes, 'x');

	ASSERT_EQ(write(fd, text.data(), text.size()), -1);
	ASSERT_EQ(errno, EIO);
	EXPECT_EQ(finish(), failed);
}

} // namespace
} // namespace rtgpu::cryptfs
