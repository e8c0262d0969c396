// SPDX-License-Identifier: MIT
#include "plant_process.h"

#include <litmus_gpu_io.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <system_error>

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace rtgpu::plasma {
namespace {

constexpr int moment_ms = 10;
constexpr int exit_wait_ms = 2000;

// Beside this program in a build folder and in libexec, or else where a command finds its helpers.
std::string find_plant()
{
	const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
	const auto beside = folder / "plasma-plant";

	return exists(beside) ? beside : folder.parent_path() / "libexec/rtgpu/plasma-plant";
}

// A fresh program, since neither CUDA nor Vulkan survives a bare fork.
int spawn(pid_t &pid, std::string &program, int input)
{
	char *const argv[] = { program.data(), nullptr };
	posix_spawn_file_actions_t actions;
	int error = posix_spawn_file_actions_init(&actions);

	if (error)
		return error;
	error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	if (!error)
		error = posix_spawn(&pid, argv[0], &actions, nullptr, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

} // namespace

PlantProcess::PlantProcess(const StopFlag &flag) : stop(flag)
{
	std::string program = find_plant();
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		throw std::system_error(errno, std::generic_category(), "cannot make a socket");
	const int error = spawn(pid, program, ends[1]);
	close(ends[1]);
	if (error) {
		close(ends[0]);
		throw std::system_error(error, std::generic_category(), "cannot start " + program);
	}
	socket = ends[0];
}

PlantProcess::~PlantProcess()
{
	std::array<char, 4096> unread;

	shutdown(socket, SHUT_WR);
	// Its end of the socket closes as it exits, after a last reply at most.
	while (plasma::has_news(socket, exit_wait_ms) &&
	       recv(socket, unread.data(), unread.size(), 0) > 0)
		;
	kill();
	close(socket);
}

int PlantProcess::kill()
{
	int status = 0;

	if (pid) {
		::kill(pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
		pid = 0;
	}
	return status;
}

void PlantProcess::report_death()
{
	const int status = kill();

	if (stop.is_asked) // Ctrl-C reaches both processes
		throw Stopped();
	throw std::runtime_error(
		"the plant's process " +
		(WIFSIGNALED(status) ?
			 "was killed by signal " + std::to_string(WTERMSIG(status)) :
			 "exited with status " + std::to_string(WEXITSTATUS(status))));
}

void PlantProcess::send(const Request &request)
{
	if (!send_all(socket, &request, sizeof(request)))
		report_death();
}

bool PlantProcess::has_news()
{
	if (stop.is_asked)
		throw Stopped();
	return plasma::has_news(socket, moment_ms);
}

void PlantProcess::receive(void *data, size_t size)
{
	while (!has_news())
		;
	if (!receive_all(socket, data, size))
		report_death();
}

void PlantProcess::receive_reply()
{
	Reply reply;

	receive(&reply, sizeof(reply));
	if (*reply.failure)
		throw std::runtime_error(std::string("the plant: ") + reply.failure);
}

void PlantProcess::share(Request::Kind kind, lgpu_task *owner, const lgpu_buffer *buffer, int gpu)
{
	send({ .kind = kind, .gpu = gpu });
	const int error = lgpu_buffer_send(owner, buffer, gpu, socket);
	if (error == -EPIPE)
		report_death();
	if (error)
		throw std::runtime_error(lgpu_last_error());
	receive_reply();
}

Cycles PlantProcess::receive_cycles(uint32_t count)
{
	Cycles cycles(count);

	receive_reply();
	receive(cycles.data(), count * sizeof(Cycle));
	return cycles;
}

} // namespace rtgpu::plasma
