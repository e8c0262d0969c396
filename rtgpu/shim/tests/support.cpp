// SPDX-License-Identifier: MIT
#include "support.h"

#include <fstream>

#include <sys/wait.h>

lgpu_domain *domain;

void use_gpu(int device)
{
	cu_context context;

	cuDevicePrimaryCtxRetain(&context, device);
	cuCtxSetCurrent(context);
}

int exit_status(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return status;
}

Counts run(const std::function<void()> &program, const Settings &settings)
{
	const std::string name = "shim-test-" + std::to_string(getpid());
	const std::string report = testing::TempDir() + name;
	Counts counts;

	std::fflush(nullptr);
	const pid_t child = fork();

	if (!child) {
		const lgpu_domain_params params = {
			.name = name.c_str(),
			.flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_NO_CPU_PRIORITIES,
			.device = LGPU_DEVICE_EMULATED,
			.chunk_bytes = chunk,
		};

		setenv("LGPU_DOMAIN", name.c_str(), 1);
		setenv("RTGPU_SHIM_REPORT", report.c_str(), 1);
		setenv("RTGPU_SHIM_HOLD_LIMIT_NS", std::to_string(hour).c_str(), 1);
		for (const auto &[key, value] : settings)
			setenv(("RTGPU_SHIM_" + key).c_str(), value.c_str(), 1);
		EXPECT_EQ(lgpu_domain_create(&domain, &params), 0);
		use_gpu();
		program();
		std::exit(testing::Test::HasFailure());
	}
	EXPECT_EQ(exit_status(child), 0);
	std::ifstream file(report);
	std::string key;

	for (int value; std::getline(file, key, '"') && std::getline(file, key, '"') &&
			file.ignore() >> value;)
		counts[key] += value;
	std::remove(report.c_str());
	return counts;
}

void launch(Kernel &kernel, cu_stream stream, decltype(cuLaunchKernel) *by)
{
	EXPECT_EQ(
		(by ? by : cuLaunchKernel)(&kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr),
		0);
}

cu_stream new_stream()
{
	cu_stream stream;

	cuStreamCreate(&stream, 0);
	return stream;
}

void await(const std::function<bool()> &condition)
{
	while (!condition())
		std::this_thread::sleep_for(200us);
}
