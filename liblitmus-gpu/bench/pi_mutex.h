// SPDX-License-Identifier: MIT
// The baseline of the lock benchmarks.
#pragma once

#include <pthread.h>

namespace bench {

class PiMutex {
public:
	PiMutex()
	{
		pthread_mutexattr_t attributes;

		pthread_mutexattr_init(&attributes);
		pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
		pthread_mutex_init(&mutex, &attributes);
		pthread_mutexattr_destroy(&attributes);
	}

	void lock() { pthread_mutex_lock(&mutex); }
	void unlock() { pthread_mutex_unlock(&mutex); }

private:
	pthread_mutex_t mutex{};
};

} // namespace bench
