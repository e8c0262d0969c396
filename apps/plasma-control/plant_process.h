// SPDX-License-Identifier: MIT
// The plant's process, from the controller's side. Each call throws if that has failed or died.
#pragma once

#include "plant/protocol.h"
#include "stop.h"

#include <litmus_gpu.h>

#include <sys/types.h>

namespace rtgpu::plasma {

class PlantProcess {
public:
	explicit PlantProcess(const StopFlag &flag);
	PlantProcess(const PlantProcess &) = delete;
	~PlantProcess();

	// Returns once the plant has mapped @buffer.
	void share(Request::Kind kind, lgpu_task *owner, const lgpu_buffer *buffer, int gpu);
	void send(const Request &request);
	// Waits a moment for a reply, or for the plant's death.
	bool has_news();
	Cycles receive_cycles(uint32_t count);
	// Once this returns, the plant writes no more. Returns its status, as waitpid() gives it.
	int kill();
	pid_t id() const { return pid; }

private:
	void receive(void *data, size_t size);
	void receive_reply();
	[[noreturn]] void report_death();

	const StopFlag &stop;
	int socket = -1;
	pid_t pid = 0;
};

} // namespace rtgpu::plasma
