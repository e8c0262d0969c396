// SPDX-License-Identifier: MIT
// The calling thread as the controller's task. A job is one shot: the task holds a token and the
// execution engine while its kernel is resident, and nothing between shots.
#pragma once

#include "copier.h"

#include <optional>

namespace rtgpu::plasma {

constexpr uint64_t default_idle_timeout_ns = 2 * bench::second;

// For a controller that runs alone. It ends with this process, however that ends.
bench::Domain make_private_domain(lgpu_device device);

class Controller {
public:
	// Without a @domain it is the task that a task set has declared.
	Controller(const char *domain, Schemes wanted, uint64_t idle_timeout_ns, StopFlag &flag);

	// "emulated", or the card's model.
	std::string hardware() const { return task.info().hardware; }
	std::string name() const { return task.info().name; }
	// Why this host cannot run @scheme, or empty.
	std::string why_unavailable(const Scheme &scheme) const;
	// Dmap+Hpin, or Hpin on a host that cannot map device memory. Both must be wanted.
	const Scheme &quickest_scheme() const;
	pid_t plant_id() const { return plant.id(); }

	// Waits for the next job, and fires. Nothing if the run is over. Once it has thrown, the
	// kernel and the plant have ended, and the controller is of no more use.
	std::optional<Cycles> fire(const Shot &shot);

private:
	const Buffers &buffers() const { return copier ? copier->buffers() : *own_buffers; }
	void attend(const Shot &shot, const Law &law, const lgpu_launch &on);

	StopFlag &stop;
	// Before the task, so that it is not confined to the task's CPUs.
	PlantProcess plant;
	bench::Task task;
	std::unique_ptr<Copier> copier;
	std::unique_ptr<Buffers> own_buffers; // if there is no copier
	Patience patience{};
};

} // namespace rtgpu::plasma
