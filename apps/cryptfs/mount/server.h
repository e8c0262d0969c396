// SPDX-License-Identifier: MIT
#pragma once

#include "common/error.h"
#include "volume/volume.h"

#include <functional>

namespace rtgpu::cryptfs {

// The host does not let this user mount.
struct MountRefused : Failure {
	using Failure::Failure;
};

// That of the thread @client; the server's own if the kernel names none.
int nice_of_thread(pid_t client);

struct Service {
	std::string mount_point;
	unsigned int threads = 4;
	// Called once on each server thread.
	std::function<std::unique_ptr<Cipher>()> make_cipher;
	// Called when clients can come. It must not use the mount itself.
	std::function<void(const char *hardware)> on_mounted;
	int (*nice_of)(pid_t client) = nice_of_thread;
};

// Serves until an unmount, SIGINT, SIGTERM or SIGHUP, and leaves nothing mounted. It takes over the
// process's signals, umask and limit on files, so no other thread may have been started.
void serve(const Volume &volume, const Service &service);

} // namespace rtgpu::cryptfs
