// SPDX-License-Identifier: MIT
#include "puppet.h"

#include <csignal>
#include <cstddef>
#include <stdexcept>

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stepping.h"

namespace {

constexpr long breakpoint = 0xcc, system_call = 0x050f;
constexpr size_t program_counter = offsetof(user, regs.rip);

// The puppet's own copies, which the test reads and writes.
volatile Puppet::Call next_call;
volatile long last_result;
lgpu_task_params own_params;
lgpu_domain *own_domain;
lgpu_task *own_task;

void require(bool condition, const char *what)
{
	if (!condition)
		throw std::runtime_error(std::string("the puppet ") + what);
}

long peek(pid_t pid, const volatile void *address)
{
	return ptrace(PTRACE_PEEKDATA, pid, address, nullptr);
}

void poke(pid_t pid, const volatile void *address, long word)
{
	require(!ptrace(PTRACE_POKEDATA, pid, address, word), "cannot be written to");
}

[[noreturn]] void obey(const char *domain_name, const lgpu_task_params &params)
{
	own_params = params;
	own_params.domain = domain_name;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	stepping_make_repeatable();
	if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) ||
	    lgpu_domain_open(&own_domain, domain_name))
		_exit(1);
	for (;;) {
		asm volatile("int3");
		last_result = next_call(own_task);
		next_call = nullptr;
	}
}

} // namespace

bool Puppet::is_possible()
{
	const pid_t probe = fork();
	int status = -1;

	if (!probe)
		_exit(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0);
	waitpid(probe, &status, 0);
	return !status;
}

int Puppet::start(lgpu_task *)
{
	return lgpu_task_start(&own_task, &own_params);
}

lgpu_task *Puppet::task()
{
	return own_task;
}

lgpu_domain *Puppet::domain()
{
	return own_domain;
}

Puppet::Puppet(const char *domain_name, const lgpu_task_params &params) : pid(fork())
{
	int status = 0;

	require(pid >= 0, "cannot be forked");
	if (!pid)
		obey(domain_name, params);
	require(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status), "has not started");
}

void Puppet::resume(int request)
{
	int status = 0;

	ptrace(static_cast<__ptrace_request>(request), pid, nullptr, nullptr);
	require(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) &&
			WSTOPSIG(status) == SIGTRAP,
		"has crashed");
}

int Puppet::run(Call call)
{
	aim(call);
	resume(PTRACE_CONT);
	return result();
}

void Puppet::aim(Call call)
{
	poke(pid, &next_call, reinterpret_cast<long>(call));
}

bool Puppet::step()
{
	resume(PTRACE_SINGLESTEP);
	return peek(pid, &next_call);
}

void Puppet::run_to(uintptr_t address, unsigned int times)
{
	const auto *code = reinterpret_cast<const void *>(address);
	const long original = peek(pid, code);

	while (times--) {
		poke(pid, code, (original & ~0xffL) | breakpoint);
		resume(PTRACE_CONT);
		poke(pid, code, original);
		require(next_address() == address + 1, "has taken another path");
		ptrace(PTRACE_POKEUSER, pid, program_counter, address);
		if (times)
			step();
	}
}

uintptr_t Puppet::next_address() const
{
	return ptrace(PTRACE_PEEKUSER, pid, program_counter, nullptr);
}

bool Puppet::is_at_system_call() const
{
	return (peek(pid, reinterpret_cast<const void *>(next_address())) & 0xffff) == system_call;
}

int Puppet::result() const
{
	return static_cast<int>(peek(pid, &last_result));
}

void Puppet::kill()
{
	if (pid) {
		::kill(pid, SIGKILL);
		waitpid(pid, nullptr, 0);
	}
	pid = 0;
}
