// SPDX-License-Identifier: MIT
// The server's threads. libfuse's own come and go with the load, and a task must set up only once.
#include "mount/server.h"

#include "mount/operations.h"

#include <condition_variable>
#include <csignal>
#include <thread>
#include <vector>

#include <fuse_lowlevel.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

namespace rtgpu::cryptfs {
namespace {

int check(int result, const char *what)
{
	if (result < 0)
		throw Failure(std::string("cannot ") + what + ": " + describe_errno(errno));
	return result;
}

// Returns a descriptor that is readable once a signal asks the server to stop.
Descriptor take_over_process()
{
	sigset_t signals;
	rlimit files;

	umask(0); // the kernel has applied the client's
	if (!getrlimit(RLIMIT_NOFILE, &files)) { // each node holds one
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	std::signal(SIGPIPE, SIG_IGN);
	std::signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) // else under nohup
		sigaddset(&signals, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &signals, nullptr);
	return Descriptor(check(signalfd(-1, &signals, SFD_CLOEXEC), "wait for signals"));
}

char mount_complaint[256];

void keep_complaint(fuse_log_level, const char *format, va_list arguments)
{
	std::vsnprintf(mount_complaint, sizeof(mount_complaint), format, arguments);
	mount_complaint[std::strcspn(mount_complaint, "\n")] = 0;
}

class Server {
public:
	Server(const Volume &volume, const Service &asked) : service(asked)
	{
		const char *words[] = { "cryptfs", "-odefault_permissions,subtype=cryptfs" };
		fuse_args arguments = FUSE_ARGS_INIT(2, const_cast<char **>(words));

		tree.root.path = Descriptor(
			check(fcntl(volume.tree, F_DUPFD_CLOEXEC, 0), "open the volume"));
		session = fuse_session_new(&arguments, &operations, sizeof(operations), &tree);
		fuse_opt_free_args(&arguments);
		if (!session)
			throw Failure("libfuse cannot make a session");
	}

	Server(const Server &) = delete;

	~Server()
	{
		stop();
		for (std::thread &thread : threads)
			thread.join();
		fuse_session_unmount(session);
		fuse_session_destroy(session);
	}

	// Nothing is mounted until every thread has its cipher.
	void run(int signals)
	{
		pollfd ends[] = { { signals, POLLIN }, { stopped, POLLIN } };
		std::unique_lock guard(mutex);

		while (threads.size() < service.threads)
			threads.emplace_back([this] { work(); });
		changed.wait(guard, [this] { return ready == threads.size() || is_stopped; });
		if (!is_stopped) {
			mount();
			service.on_mounted(hardware);
			guard.unlock();
			while (poll(ends, 2, -1) < 0 && errno == EINTR)
				;
			guard.lock();
		}
		if (!failure.empty())
			throw Failure(failure);
	}

private:
	void mount()
	{
		fuse_set_log_func(keep_complaint);
		is_mounted = !fuse_session_mount(session, service.mount_point.c_str());
		fuse_set_log_func(nullptr);
		if (!is_mounted)
			throw MountRefused(
				"cannot mount at " + service.mount_point + ": " +
				(*mount_complaint ? mount_complaint : "fusermount3 refused"));
		check(fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK), "set up /dev/fuse");
		changed.notify_all();
	}

	void stop(const char *cause = "")
	{
		const std::lock_guard guard(mutex);

		if (failure.empty())
			failure = cause;
		is_stopped = true;
		eventfd_write(stopped, 1);
		changed.notify_all();
	}

	bool await_mount(const Cipher &cipher)
	{
		std::unique_lock guard(mutex);

		hardware = cipher.hardware();
		ready++;
		changed.notify_all();
		changed.wait(guard, [this] { return is_mounted || is_stopped; });
		return !is_stopped;
	}

	// A request wakes one idle thread, and the first of them: a lone client keeps to warm
	// caches.
	Descriptor watch() const
	{
		Descriptor events(check(epoll_create1(EPOLL_CLOEXEC), "wait for requests"));
		epoll_event request = { EPOLLIN | EPOLLEXCLUSIVE,
					{ .fd = fuse_session_fd(session) } };
		epoll_event end = { EPOLLIN, { .fd = stopped } };

		for (epoll_event *event : { &request, &end })
			check(epoll_ctl(events, EPOLL_CTL_ADD, event->data.fd, event),
			      "wait for requests");
		return events;
	}

	void take_requests(const Worker &worker) const
	{
		const Descriptor events = watch();
		struct Buffer : fuse_buf {
			~Buffer() { std::free(mem); }
		} buffer{}; // NOLINT(bugprone-invalid-enum-default-initialization): no flags

		while (worker.failure.empty()) {
			epoll_event event{};

			if (epoll_wait(events, &event, 1, -1) < 1)
				continue;
			if (event.data.fd == stopped)
				return;
			const int size = fuse_session_receive_buf(session, &buffer);

			if (size > 0)
				fuse_session_process_buf(session, &buffer);
			else if (size == 0) // unmounted
				return;
			else if (size != -EAGAIN && size != -EINTR)
				throw Failure("cannot read /dev/fuse: " + describe_errno(-size));
		}
	}

	void work()
	{
		try {
			Worker worker = { service.make_cipher(), service.nice_of };

			this_worker = &worker;
			if (await_mount(*worker.cipher))
				take_requests(worker);
			this_worker = nullptr;
			stop(worker.failure.c_str());
		} catch (const std::exception &error) {
			stop(error.what());
		}
	}

	const Service &service;
	const Descriptor stopped{ check(eventfd(0, EFD_CLOEXEC), "make an event") };
	Tree tree;
	fuse_session *session = nullptr;
	std::vector<std::thread> threads;

	std::mutex mutex; // for all below
	std::condition_variable changed;
	size_t ready = 0;
	bool is_mounted = false, is_stopped = false;
	const char *hardware = nullptr;
	std::string failure;
};

} // namespace

int nice_of_thread(pid_t client)
{
	errno = 0;
	const int nice = getpriority(PRIO_PROCESS, client);

	return errno ? getpriority(PRIO_PROCESS, 0) : nice;
}

void serve(const Volume &volume, const Service &service)
{
	const Descriptor signals = take_over_process();

	Server(volume, service).run(signals);
}

} // namespace rtgpu::cryptfs
