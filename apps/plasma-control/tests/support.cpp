// SPDX-License-Identifier: MIT
#include "tests/support.h"

#include "device/kernel.h"

#include <csignal>
#include <fstream>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

namespace rtgpu::plasma {
namespace {

namespace fs = std::filesystem;
using bench::check;

std::string read_file(const fs::path &path)
{
	std::ostringstream text;

	text << std::ifstream(path).rdbuf();
	return text.str();
}

// The fields of /proc/PID/stat, numbered as in proc(5). Empty if there is no such process.
std::string stat_field(const std::string &pid, int number)
{
	const std::string line = read_file("/proc/" + pid + "/stat");
	std::istringstream fields(line.substr(line.rfind(')') + 1));
	std::string field;

	for (int i = 3; i <= number; i++)
		fields >> field;
	return field;
}

std::vector<char *> pointers_to(Words &words)
{
	std::vector<char *> pointers(words.size() + 1);

	std::ranges::transform(words, pointers.begin(), [](auto &word) { return word.data(); });
	return pointers;
}

} // namespace

void OnTheDevice::SetUp()
{
	if (device_under_test == LGPU_DEVICE_EMULATED)
		return;
	if (!cuda::is_built())
		GTEST_SKIP() << "built without nvcc";
	lgpu_probe_host(&host);
	if (!host.cards)
		GTEST_SKIP() << host.why_no_cuda;
}

Cycles simulate(Setting setting, uint32_t count)
{
	const Law law = design_law(setting);
	Cycles cycles(count);
	Modes state{};
	Plasma plasma;

	for (Cycle &cycle : cycles) {
		plasma.advance(respond(law, plasma.sense(), state));
		cycle.amplitudes = plasma.amplitudes();
	}
	return cycles;
}

std::vector<Amplitudes> amplitudes_of(const Cycles &cycles)
{
	std::vector<Amplitudes> amplitudes(cycles.size());

	std::ranges::transform(cycles, amplitudes.begin(), &Cycle::amplitudes);
	return amplitudes;
}

bool eventually(const std::function<bool()> &condition)
{
	for (const uint64_t end_ns = lgpu_now_ns() + patient_ns; lgpu_now_ns() < end_ns;
	     bench::sleep_for(bench::ms))
		if (condition())
			return true;
	return false;
}

std::string failure_of(const std::function<void()> &action)
{
	try {
		action();
	} catch (const std::exception &error) {
		return error.what();
	}
	return "";
}

void await_work_of(pid_t pid)
{
	const auto user_ticks = [=] { return std::stol(stat_field(std::to_string(pid), 14)); };
	const long before = user_ticks();

	EXPECT_TRUE(eventually([&] { return user_ticks() > before + 2; }));
}

Rival::Rival(const bench::Domain &domain, int gpu)
	: task(domain.name(),
	       { .name = "rival", .release = LGPU_BEST_EFFORT, .gpu = LGPU_PIN(gpu) })
{
}

bool Rival::runs_kernel(uint64_t timeout_ns) const
{
	check(lgpu_task_set_timeout(task, timeout_ns));
	task.enter();
	const int error = lgpu_execute_synthetic(task, bench::us);
	check(lgpu_token_release(task));
	return error != -ETIMEDOUT && !check(error);
}

bool Rival::is_soon_kept_out() const
{
	return eventually([this] { return !runs_kernel(50 * bench::ms); });
}

Scratch::Scratch()
{
	std::string name = fs::temp_directory_path() / "plasma-test-XXXXXX";

	if (!mkdtemp(name.data()))
		throw std::runtime_error("cannot make " + name);
	folder = name;
}

Scratch::~Scratch()
{
	std::error_code ignored;

	fs::remove_all(folder, ignored);
}

std::string Scratch::read(const std::string &name) const
{
	return read_file(folder / name);
}

Command::Command(Words arguments, Words environment)
{
	arguments.insert(arguments.begin(),
			 { fs::read_symlink("/proc/self/exe").replace_filename("plasma-control"),
			   "--device", device_under_test == LGPU_DEVICE_CUDA ? "cuda" : "emulated",
			   "--idle-timeout-ms", "60000" });
	for (char **setting = environ; *setting; setting++)
		environment.emplace_back(*setting);
	prctl(PR_SET_CHILD_SUBREAPER, 1); // an orphaned plant becomes this process's child

	const std::vector<char *> argv = pointers_to(arguments), envp = pointers_to(environment);
	const int output = creat((streams / "output").c_str(), 0600);
	const int errors = creat((streams / "errors").c_str(), 0600);

	pid = fork();
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL); // a test that is cut off leaves nothing running
		if (!setpgid(0, 0) && dup2(output, STDOUT_FILENO) >= 0 &&
		    dup2(errors, STDERR_FILENO) >= 0)
			execve(argv[0], argv.data(), envp.data());
		_exit(EXIT_FAILURE);
	}
	close(output);
	close(errors);
	if (pid < 0)
		throw std::runtime_error("cannot start " + arguments[0]);
	setpgid(pid, pid); // whichever of the two runs first
}

Command::~Command()
{
	if (is_running) {
		kill(-pid, SIGKILL);
		finish();
	}
	left_an_orphan();
}

pid_t Command::plant_id() const
{
	for (const fs::directory_entry &entry : fs::directory_iterator("/proc")) {
		const std::string name = entry.path().filename();

		if (std::isdigit(name[0]) && stat_field(name, 4) == std::to_string(pid))
			return std::stoi(name);
	}
	throw std::runtime_error("the command has no child; it said: " + errors());
}

int Command::finish()
{
	int status = 0;

	waitpid(pid, &status, 0);
	is_running = false;
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

bool Command::left_an_orphan() const
{
	return waitpid(-pid, nullptr, 0) > 0;
}

} // namespace rtgpu::plasma
