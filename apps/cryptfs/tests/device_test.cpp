// SPDX-License-Identifier: MIT
// The GPU's cipher against OpenSSL's, and stored files against plain bytes.
#include "tests/support.h"

#include "handles.h"

#include <csignal>
#include <thread>

#include <sys/resource.h>
#include <sys/stat.h>

namespace rtgpu::cryptfs {
namespace {

// Keys 1 and 2 of IEEE 1619's vector 10.
constexpr Key key = { 0x27, 0x18, 0x28, 0x18, 0x28, 0x45, 0x90, 0x45, 0x23, 0x53, 0x60, 0x28, 0x74,
		      0x71, 0x35, 0x26, 0x62, 0x49, 0x77, 0x57, 0x24, 0x70, 0x93, 0x69, 0x99, 0x59,
		      0x57, 0x49, 0x66, 0x96, 0x76, 0x27, 0x31, 0x41, 0x59, 0x26, 0x53, 0x58, 0x97,
		      0x93, 0x23, 0x84, 0x62, 0x64, 0x33, 0x83, 0x27, 0x95, 0x02, 0x88, 0x41, 0x97,
		      0x16, 0x93, 0x99, 0x37, 0x51, 0x05, 0x82, 0x09, 0x74, 0x94, 0x45, 0x92 };

std::string turned(Cipher &cipher, const Request &request, const std::string &text)
{
	cipher.turn(request, bytes_of(text));
	return { reinterpret_cast<char *>(cipher.buffer()), text.size() };
}

// Writes are cut short at @bytes of the stored file, and then fail, as on a full disk.
class SizeLimit {
public:
	explicit SizeLimit(rlim_t bytes)
	{
		std::signal(SIGXFSZ, SIG_IGN);
		getrlimit(RLIMIT_FSIZE, &before);
		const rlimit limit = { bytes, before.rlim_max };

		setrlimit(RLIMIT_FSIZE, &limit);
	}

	~SizeLimit() { setrlimit(RLIMIT_FSIZE, &before); }

private:
	rlimit before{};
};

class Cryptfs : public testing::TestWithParam<lgpu_device> {
protected:
	void SetUp() override
	{
		if (device_under_test == LGPU_DEVICE_CUDA) {
			const auto host = std::make_unique<lgpu_host_info>();

			lgpu_probe_host(host.get());
			if (!host->cards)
				GTEST_SKIP() << host->why_no_cuda;
		}
		domain = std::make_unique<bench::Domain>(lgpu_domain_params{
			.flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_NO_CPU_PRIORITIES,
			.device = device_under_test,
			.cards = device_under_test == LGPU_DEVICE_CUDA ? 1U : 2U });
		gpu = make_gpu_cipher(key, domain->name());
	}

	void expect_as_openssl(uint64_t first, uint32_t count)
	{
		Request request = { encrypt, { UINT64_MAX - random(3), random() }, first, count };
		const std::string plain = random.bytes(size_t(count) * block_bytes);
		const std::string stored = turned(*cpu, request, plain);

		SCOPED_TRACE(std::to_string(count) + " blocks from " + std::to_string(first));
		EXPECT_TRUE(turned(*gpu, request, plain) == stored);
		request.direction = decrypt;
		EXPECT_TRUE(turned(*gpu, request, stored) == plain);
	}

	// Often at or near the edge of a block or a sector.
	size_t place(size_t bound)
	{
		const size_t unit = random(2) ? block_bytes : sector_bytes, any = random(bound);

		return random(2) ? any : std::max<size_t>(any / unit * unit + random(3), 1) - 1;
	}

	std::unique_ptr<bench::Domain> domain;
	std::unique_ptr<Cipher> gpu, cpu = make_cpu_cipher(key);
	Random random;
	TestFile file;
};

TEST_P(Cryptfs, TheKernelAgreesWithTheStandardAndWithOpenSsl)
{
	const std::string plain("\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17", 16);

	EXPECT_EQ(turned(*gpu, { encrypt, {}, 0xff * sector_blocks, 1 }, plain),
		  "\x1c\x3b\x3a\x10\x2f\x77\x03\x86\xe4\x83\x6c\x99\xe3\x70\xcf\x9b");
	for (const uint64_t first : { 0UL, 1UL, 255UL, (1UL << 58) + 77 })
		for (const uint32_t count : { 1, 2, 255, 256, 257, 1000 })
			expect_as_openssl(first, count);
	expect_as_openssl(255, max_request_bytes / block_bytes + 1);

	std::memset(gpu->buffer(), 7, 2 * block_bytes);
	turned(*gpu, { encrypt, {}, 5, 1 }, plain);
	EXPECT_EQ(gpu->buffer()[block_bytes], 7) << "a block beyond the request was turned";
	EXPECT_THROW(gpu->set_nice(20), std::runtime_error) << "the library did not get the value";
}

TEST_P(Cryptfs, AFileFollowsAPlainByteArrayUnderBothCiphers)
{
	std::string model;

	for (int step = 0; step < 1500; step++) {
		Cipher &cipher = random(2) ? *gpu : *cpu;
		const size_t scale = step % 300 < 100 ? 50 : 3 * sector_bytes;
		const size_t offset = random(4) ? place(scale) : model.size();
		const size_t size = place(random(2) ? 40 : scale);

		SCOPED_TRACE("step " + std::to_string(step));
		if (random(4) == 0) {
			ASSERT_EQ(file.by(cipher).truncate(offset), 0);
			model.resize(offset);
		} else if (size) {
			const std::string text = random.bytes(size);

			ASSERT_EQ(file.write(cipher, text, offset), ssize_t(size));
			model.resize(std::max(model.size(), offset + size));
			model.replace(offset, size, text);
		}
		const size_t from = place(model.size() + 1), wanted = place(scale);

		ASSERT_TRUE(file.read(*cpu) == model);
		ASSERT_TRUE(file.read(cipher, from, wanted) ==
			    model.substr(std::min(from, model.size()), wanted));
	}
}

TEST_P(Cryptfs, FarHolesStaySparseAndTheLargestRequestFits)
{
	constexpr off_t far = (off_t(1) << 40) + 15;
	const std::string text = random.bytes(max_request_bytes);
	struct stat status;

	for (off_t size = 1001; size < 100'000'000; size *= 3)
		ASSERT_EQ(file.by(*gpu).truncate(size), 0);
	ASSERT_EQ(fstat(file.fd, &status), 0);
	EXPECT_LE(status.st_blocks * 512, std::max<off_t>(status.st_blksize, sector_bytes));
	EXPECT_EQ(file.by(*gpu).seek(1 << 22, SEEK_DATA), -ENXIO);

	ASSERT_EQ(file.write(*gpu, text, far), ssize_t(text.size()));
	EXPECT_TRUE(file.read(*gpu, far) == text);
	EXPECT_EQ(file.read(*gpu, far - 5000, 5001), std::string(5000, 0) + text[0]);
	EXPECT_GT(file.by(*gpu).seek(1 << 22, SEEK_DATA), far - (1 << 22));
	EXPECT_EQ(file.by(*gpu).seek(far, SEEK_HOLE), far + off_t(text.size()));
	EXPECT_EQ(file.write(*gpu, "x", INT64_MAX - 1), -EFBIG);
	EXPECT_EQ(file.write(*gpu, text + "x", 0), -EINVAL);
}

TEST_P(Cryptfs, AFullDiskLosesNoEarlierData)
{
	int cut_short = 0, refused = 0;

	for (int round = 0; round < 150; round++) {
		std::string model = random.bytes(sector_bytes - block_bytes - place(100));
		const size_t offset = model.size() - 50 + random(150);
		const std::string text = random.bytes(1 + random(200));
		TestFile full;

		ASSERT_EQ(full.write(*cpu, model, 0), ssize_t(model.size()));
		const ssize_t written =
			(SizeLimit(2 * sector_bytes), full.write(*gpu, text, offset));

		refused += written < 0;
		cut_short += written > 0 && size_t(written) < text.size();
		if (written > 0) {
			model.resize(std::max(model.size(), offset + written));
			model.replace(offset, written, text, 0, written);
		}
		ASSERT_TRUE(full.read(*cpu) == model) << "round " << round;
		ASSERT_EQ(full.by(*cpu).truncate(2 * sector_bytes), 0);
		model.resize(2 * sector_bytes);
		ASSERT_TRUE(full.read(*cpu) == model) << "after growing, in round " << round;
	}
	EXPECT_GT(cut_short, 10);
	EXPECT_GT(refused, 10);
}

// The records of 7 bytes share their blocks, so a lost update or a torn read would show.
TEST_P(Cryptfs, ThreadsWriteAndReadOneFileAtOnce)
{
	constexpr int writers = 3, records = 60, record_bytes = 7;
	std::string expected;
	std::thread threads[writers];

	for (int record = 0; record < writers * records; record++)
		expected.append(record_bytes, char('a' + record % writers));
	for (int writer = 0; writer < writers; writer++)
		threads[writer] = std::thread([&, writer] {
			const auto cipher = make_gpu_cipher(key, domain->name());
			const std::string text(record_bytes, char('a' + writer));

			cipher->set_nice(writer * 19 - 20);
			for (int record = writer; record < writers * records; record += writers) {
				EXPECT_EQ(file.write(*cipher, text, record * record_bytes),
					  record_bytes);
				EXPECT_EQ(file.read(*cipher, record * record_bytes, record_bytes),
					  text);
			}
		});
	for (std::thread &thread : threads)
		thread.join();
	EXPECT_EQ(file.read(*cpu), expected);
}

INSTANTIATE_TEST_SUITE_P(, Cryptfs, testing::Values(device_under_test), [](const auto &) {
	return device_under_test == LGPU_DEVICE_CUDA ? "card" : "emulated";
});

} // namespace
} // namespace rtgpu::cryptfs
