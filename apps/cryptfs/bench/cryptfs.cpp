// SPDX-License-Identifier: MIT
// The PTask paper's tables 3 and 4: cryptfs beside GPU hogs, and two clients of unequal priority.
// CUDA does not survive a fork, so this process never calls it: each turn runs in children.
#include "handles.h"
#include "mount/server.h"
#include "processes.h"
#include "result.h"
#include "volume/file.h"

#include <array>
#include <csignal>
#include <optional>
#include <thread>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace rtgpu::cryptfs {
namespace {

using namespace bench;

constexpr int high = -20, low = 0, hog_nice = 19;
constexpr uint64_t hog_kernel_ns = 19 * ms, setup_limit_ns = 120 * second;
constexpr const char *file_names[] = { "first", "second" };

struct Plan {
	off_t file_bytes;
	uint64_t settle_ns, window_ns, hog_window_ns;
};

// A hog's turn comes about once a second, so its window must hold several.
constexpr Plan full = { 200 * MiB, 50 * ms, 300 * ms, 2500 * ms };
constexpr Plan quick = { 4 * MiB, 0, 40 * ms, 100 * ms };

// In MB/s, and by Direction.
struct Rates {
	double alone[2], write_again, beside_hogs, of_high[2], of_low[2];
	uint64_t hog_kernels[2];
};

// What the processes of one turn share.
struct Board : Outcome {
	std::atomic<bool> has_domain, is_served, is_mounted, hogs_run, nice_refused;
	std::atomic<int> hogs_ready;
	std::atomic<uint64_t> hog_kernels[2];
	struct {
		std::atomic<pid_t> thread;
		std::atomic<int> nice;
		std::atomic<uint64_t> bytes;
	} clients[2];
	char hardware[256], why_unmounted[256];
	Rates rates;
} * board;

std::atomic<bool> is_interrupted;

template <size_t size>
void post(char (&to)[size], const char *text)
{
	std::snprintf(to, size, "%s", text);
}

template <typename Body>
pid_t spawn(Body body)
{
	return fork_child(SIGTERM, [&] { board->guard(body); });
}

bool goes_on()
{
	return !board->over && !is_interrupted;
}

template <typename Condition>
void await(Condition condition)
{
	for (const uint64_t limit_ns = lgpu_now_ns() + setup_limit_ns; !condition(); sleep_for(ms))
		if (!goes_on() || lgpu_now_ns() > limit_ns)
			throw Failure("a task did not get ready");
}

// Without the right to negative nice values, the server learns them from the board.
int nice_of_client(pid_t thread)
{
	for (const auto &client : board->clients)
		if (board->nice_refused && client.thread == thread)
			return client.nice;
	return nice_of_thread(thread);
}

void check_request(ssize_t result)
{
	if (result != max_request_bytes)
		throw Failure("a request failed: " + describe_errno(result < 0 ? -result : ENOSPC));
}

// Aligned, or the kernel would split a direct request in two.
struct alignas(4096) Payload {
	unsigned char bytes[max_request_bytes];
};

std::unique_ptr<Payload> make_payload()
{
	auto payload = std::make_unique<Payload>();

	for (size_t i = 0; i < max_request_bytes; i++)
		payload->bytes[i] = i * 2654435761U >> 13;
	return payload;
}

// A volume with two files and a mount point, which removes itself.
class Scratch {
public:
	Scratch()
	{
		const char *base = std::getenv("TMPDIR");

		folder = std::string(base ? base : "/tmp") + "/bench-cryptfs-XXXXXX";
		if (!mkdtemp(folder.data()))
			throw Failure("cannot make " + folder + ": " + describe_errno(errno));
	}

	Scratch(const Scratch &) = delete;

	~Scratch()
	{
		const Descriptor top(open(folder.c_str(), O_DIRECTORY));

		if (top < 0)
			return;
		for (const char *name : file_names)
			unlinkat(volume ? int(volume->tree) : top, name, 0);
		unlinkat(top, Volume::header_name, 0);
		unlinkat(top, Volume::tree_name, AT_REMOVEDIR);
		unlinkat(top, "mount", AT_REMOVEDIR);
		rmdir(folder.c_str());
	}

	// Beforehand, so that every arm finds the files' pages in the cache.
	void fill(off_t file_bytes)
	{
		Volume::create(folder, "benchmark", Volume::min_cost);
		volume.emplace(folder).unlock("benchmark");
		mkdir(mount_point().c_str(), 0700);
		const auto cipher = make_cpu_cipher(volume->key);
		const auto payload = make_payload();

		for (const char *name : file_names) {
			const Descriptor fd(openat(volume->tree, name, O_RDWR | O_CREAT, 0600));
			std::shared_mutex lock;

			for (off_t at = 0; at < file_bytes; at += max_request_bytes)
				check_request(
					StoredFile(fd, lock, *cipher)
						.write(payload->bytes, max_request_bytes, at));
		}
	}

	std::string mount_point() const { return folder + "/mount"; }

	std::optional<Volume> volume;

private:
	std::string folder;
};

class Turn {
public:
	// Without an arbitration the cipher is OpenSSL's.
	Turn(const Plan &lengths, const Scratch &files, std::optional<lgpu_arbitration> by)
		: plan(lengths), scratch(files), volume(files.volume.value()), arbitration(by)
	{
	}

	Rates run() const
	{
		new (board) Board{};
		const pid_t server = spawn([this] { serve_clients(); });
		const pid_t leader = spawn([this] { lead(); });
		bool has_server = true, has_crashed = false;
		int status = 0;

		for (int hog = 0; arbitration && hog < 2; hog++)
			spawn([=, this] { run_hog(hog); });
		for (pid_t child; (child = wait(&status)) > 0;) {
			has_server &= child != server;
			has_crashed |= status != 0;
			if (child == leader || status)
				board->over = true;
			if (board->over && has_server)
				kill(server, SIGTERM);
		}
		if (is_interrupted || has_crashed || board->failed)
			throw Failure(is_interrupted ? "interrupted" :
				      has_crashed    ? "a process of the benchmark crashed" :
						       board->failure);
		return board->rates;
	}

private:
	std::unique_ptr<Cipher> make_cipher() const
	{
		return arbitration ? make_gpu_cipher(volume.key, domain_name.c_str()) :
				     make_cpu_cipher(volume.key);
	}

	void serve_clients() const
	{
		await([] { return board->has_domain.load(); });
		try {
			serve(volume, { .mount_point = scratch.mount_point(),
					.make_cipher = [this] { return make_cipher(); },
					.on_mounted =
						[](const char *) {
							board->is_mounted = true;
							board->is_served = true;
						},
					.nice_of = nice_of_client });
		} catch (const MountRefused &refusal) {
			post(board->why_unmounted, refusal.what());
			board->is_served = true;
		}
	}

	void run_hog(int hog) const
	{
		await([] { return board->has_domain.load(); });
		const Task task(domain_name.c_str(),
				{ .name = "hog", .release = LGPU_BEST_EFFORT, .nice = hog_nice });
		const auto run_kernel = [&](uint64_t duration_ns) {
			task.enter();
			check(lgpu_execute_synthetic(task, duration_ns));
			check(lgpu_token_release(task));
		};

		run_kernel(us); // a warm-up
		for (board->hogs_ready++; goes_on();) {
			if (board->hogs_run) {
				run_kernel(hog_kernel_ns);
				board->hog_kernels[hog]++;
			} else {
				sleep_for(ms);
			}
		}
	}

	// Goes through its file again and again. O_DIRECT keeps the page cache from answering.
	void run_client(int index, Direction direction, const std::stop_token &stop) const
	{
		auto &self = board->clients[index];
		const bool is_mounted = board->is_mounted;
		const std::string mounted = scratch.mount_point() + "/" + file_names[index];
		const Descriptor fd(is_mounted ? open(mounted.c_str(), O_RDWR | O_DIRECT) :
						 openat(volume.tree, file_names[index], O_RDWR));
		const auto cipher = is_mounted ? nullptr : make_cipher();
		const auto payload = make_payload();
		std::shared_mutex lock;
		const auto through_mount = [&](off_t at) {
			const ssize_t result =
				direction == encrypt ?
					pwrite(fd, payload->bytes, max_request_bytes, at) :
					pread(fd, payload->bytes, max_request_bytes, at);

			return result < 0 ? -errno : result;
		};
		const auto directly = [&](off_t at) {
			StoredFile file(fd, lock, *cipher);
			const unsigned char *data = nullptr;

			cipher->set_nice(self.nice);
			return direction == encrypt ?
				       file.write(payload->bytes, max_request_bytes, at) :
				       file.read(data, max_request_bytes, at);
		};

		self.thread = gettid();
		if (setpriority(PRIO_PROCESS, 0, self.nice))
			board->nice_refused = true;
		for (off_t at = 0; !stop.stop_requested();
		     at = (at + max_request_bytes) % plan.file_bytes) {
			check_request(is_mounted ? through_mount(at) : directly(at));
			self.bytes += max_request_bytes;
		}
	}

	// The rate of each of @count clients: the first at high priority, the second at low.
	std::array<double, 2> measure(Direction direction, int count, bool with_hogs = false) const
	{
		std::jthread threads[2];
		std::array<double, 2> rates{};
		uint64_t bytes[2], kernels[2];

		for (int i = 0; i < count; i++) {
			board->clients[i].nice = i ? low : high;
			board->clients[i].bytes = 0;
			threads[i] = std::jthread([=, this](const std::stop_token &stop) {
				board->guard([&] { run_client(i, direction, stop); });
			});
			await([=] { return board->clients[i].bytes > 0; });
		}
		board->hogs_run = with_hogs;
		sleep_for(plan.settle_ns);
		const uint64_t start_ns = lgpu_now_ns();

		for (int i = 0; i < 2; i++) {
			bytes[i] = board->clients[i].bytes;
			kernels[i] = board->hog_kernels[i];
		}
		sleep_for(with_hogs ? plan.hog_window_ns : plan.window_ns);
		await([&] {
			return board->clients[0].bytes > bytes[0];
		}); // a rate of 0 says little
		for (int i = 0; i < 2; i++) {
			rates[i] = 1e3 * double(board->clients[i].bytes - bytes[i]) /
				   double(lgpu_now_ns() - start_ns);
			if (with_hogs)
				board->rates.hog_kernels[i] = board->hog_kernels[i] - kernels[i];
		}
		board->hogs_run = false;
		return rates;
	}

	void lead() const
	{
		std::optional<Domain> domain;
		Rates &rates = board->rates;

		if (arbitration) {
			domain.emplace(lgpu_domain_params{ .name = domain_name.c_str(),
							   .flags = LGPU_DOMAIN_FREE_RUNNING,
							   .arbitration = *arbitration });
			post(board->hardware, domain->info().hardware);
		}
		board->has_domain = true;
		await([&] { return board->is_served && (!domain || board->hogs_ready == 2); });
		for (const Direction direction : { decrypt, encrypt })
			rates.alone[direction] = measure(direction, 1)[0];
		if (!domain)
			return;
		rates.beside_hogs = measure(encrypt, 1, true)[0];
		sleep_for(4 * hog_kernel_ns); // for the hogs' last kernels
		rates.write_again = measure(encrypt, 1)[0];
		for (const Direction direction : { decrypt, encrypt }) {
			const auto pair = measure(direction, 2);

			rates.of_high[direction] = pair[0];
			rates.of_low[direction] = pair[1];
		}
	}

	const Plan &plan;
	const Scratch &scratch;
	const Volume &volume;
	const std::optional<lgpu_arbitration> arbitration;
	const std::string domain_name = unique_name();
};

void add_figures(Result &result, const std::string &arm, const Rates &rates)
{
	const std::string name = arm + "cryptfs_";
	const double alone = (rates.alone[encrypt] + rates.write_again) / 2;

	result.add(name + "share", rates.beside_hogs / alone);
	result.add(arm + "hog_kernels", std::min(rates.hog_kernels[0], rates.hog_kernels[1]));
	result.add(name + "beside_hogs_mb_per_s", rates.beside_hogs);
	result.add(name + "write_mb_per_s", alone);
	result.add(name + "read_mb_per_s", rates.alone[decrypt]);
	for (const Direction direction : { encrypt, decrypt }) {
		const std::string kind = name + (direction == encrypt ? "write" : "read");

		result.add(kind + "_high_mb_per_s", rates.of_high[direction]);
		result.add(kind + "_low_mb_per_s", rates.of_low[direction]);
	}
	result.raw[name + "write_mb_per_s"] = { rates.alone[encrypt], rates.write_again };
	result.raw[arm + "hog_kernels"] = { double(rates.hog_kernels[0]),
					    double(rates.hog_kernels[1]) };
}

void add_notes(Result &result, const Plan &plan)
{
	auto &notes = result.notes;

	notes.push_back(
		board->is_mounted ?
			"cryptfs was mounted, and its clients made direct requests of 1 MiB." :
			std::string("cryptfs's clients called its volume code, without FUSE: ") +
				board->why_unmounted + ".");
	if (board->nice_refused)
		notes.emplace_back(
			"Linux refused a client its nice value, so the benchmark gave cryptfs that itself. It counted for the GPU and not for the CPUs.");
	if (result.hardware == "emulated")
		notes.emplace_back(
			"cryptfs ran on the emulated device, where a CPU computes the kernel. Its rates say nothing of a GPU.");
	if (&plan == &quick)
		notes.emplace_back("This quick run is too short to measure anything.");
}

Result measure(const Plan &plan)
{
	Result result{ "cryptfs" };

	board = &new_shared<Board>();
	for (const int number : { SIGINT, SIGTERM })
		std::signal(number, [](int) { is_interrupted = true; });
	Scratch scratch;

	scratch.fill(plan.file_bytes);
	add_figures(result, "", Turn(plan, scratch, LGPU_GPUSYNC).run());
	result.hardware = board->hardware;
	result.add("cryptfs_mounted", board->is_mounted);
	add_notes(result, plan);
	add_figures(result, "driver_", Turn(plan, scratch, LGPU_DRIVER).run());

	const Rates on_cpu = Turn(plan, scratch, {}).run();

	result.add("cryptfs_cpu_write_mb_per_s", on_cpu.alone[encrypt]);
	result.add("cryptfs_cpu_read_mb_per_s", on_cpu.alone[decrypt]);
	return result;
}

} // namespace
} // namespace rtgpu::cryptfs

int main(int argc, char **argv)
{
	using namespace rtgpu::cryptfs;
	const bool is_quick = argc == 2 && std::string_view(argv[1]) == "--quick";

	if (argc > 1 && !is_quick) {
		std::fputs("Usage: bench-cryptfs [--quick]\n", stderr);
		return 2;
	}
	return bench::report([=] { return measure(is_quick ? quick : full); });
}
