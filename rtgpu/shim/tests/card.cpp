// SPDX-License-Identifier: MIT
#include "card.h"

#include <atomic>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

using card::Kernel;
using Graph = std::vector<Kernel>;

struct CUstream_st {
	std::deque<Kernel> queued;
	Graph *capture = nullptr;
	uint64_t clock_ns = 0;
	bool is_destroyed = false;
};

struct CUevent_st {
	bool is_timed;
	int recorded = 0, reached = 0;
	uint64_t time_ns = 0;
};

namespace {

constexpr int not_ready = CUABI_ERROR_NOT_READY;
constexpr uint64_t bytes_per_ns = 10;

std::recursive_mutex mutex;
// Never freed, as the shim may ask after them while the process exits.
auto &streams = *new std::list<CUstream_st>(1); // the legacy stream is the first
auto &events = *new std::list<CUevent_st>;
auto &graphs = *new std::list<Graph>;
auto &answers = *new std::map<std::pair<std::string, bool>, void **>;
auto &calls = *new card::Log;
uint64_t queued_ns;
int captures;
thread_local int capture_mode;

auto guard()
{
	return std::unique_lock(mutex);
}

// Each of these would be an error or an invalidated capture on a card.
void require(bool condition, const char *otherwise)
{
	if (!condition) {
		std::fprintf(stderr, "the card complains: %s\n", otherwise);
		std::abort();
	}
}

CUstream_st &named(cu_stream stream)
{
	thread_local CUstream_st *own;
	cu_context context = nullptr;

	cuCtxGetCurrent(&context);
	require(context, "no context is current");
	if (stream == CUABI_STREAM_PER_THREAD)
		return *(own = own ? own : &streams.emplace_back());
	if (!stream || stream == CUABI_STREAM_LEGACY)
		return streams.front();
	require(!stream->is_destroyed, "a destroyed stream");
	return *stream;
}

cu_stream per_thread(cu_stream stream)
{
	return stream ? stream : CUABI_STREAM_PER_THREAD;
}

int queue(const char *symbol, cu_stream handle, const Kernel &work)
{
	const auto held = guard();
	CUstream_st &stream = named(handle);

	if (stream.capture) {
		stream.capture->push_back(work);
		return 0;
	}
	stream.queued.push_back(work);
	if (symbol)
		calls.calls.emplace_back(symbol);
	calls.queued += work.cost_ns != 0;
	queued_ns += work.cost_ns;
	calls.most_queued_ns = std::max(calls.most_queued_ns, queued_ns);
	return 0;
}

// One piece of work on each stream, and the events around it.
void advance()
{
	for (CUstream_st &stream : streams) {
		for (bool has_worked = false; !stream.queued.empty();) {
			const Kernel &work = stream.queued.front();

			if ((work.cost_ns && std::exchange(has_worked, true)) || !work.step())
				break;
			stream.clock_ns += work.cost_ns;
			queued_ns -= work.cost_ns;
			calls.queued -= work.cost_ns != 0;
			stream.queued.pop_front();
		}
	}
}

int query(const std::function<bool()> &is_done)
{
	const auto held = guard();

	require(!captures || capture_mode == CUABI_STREAM_CAPTURE_MODE_RELAXED,
		"a query during a global capture");
	named(nullptr);
	if (!is_done())
		advance();
	return is_done() ? 0 : not_ready;
}

int await(const std::function<bool()> &is_done)
{
	for (;; std::this_thread::yield()) {
		const auto held = guard();

		if (is_done())
			return 0;
		advance();
	}
}

int copy(const char *symbol, size_t size, cu_stream stream, const std::function<void()> &move)
{
	const auto held = guard();

	calls.copies.push_back(size);
	return queue(symbol, stream, { size / bytes_per_ns + 1, [=] { return move(), true; } });
}

void newer_function() {}

} // namespace

card::Log card::take_log()
{
	const auto held = guard();

	return std::exchange(calls, { .queued = calls.queued });
}

int card::queued()
{
	const auto held = guard();

	return calls.queued;
}

void **card::answer_to(const std::string &name, bool per_thread)
{
	return answers[{ name, per_thread }];
}

extern "C" {

int cuDriverGetVersion(int *version)
{
	*version = 99000; // no runtime is too new for it
	return 0;
}

int cuCtxGetDevice(int *device)
{
	cu_context context = nullptr;

	cuCtxGetCurrent(&context);
	*device = *reinterpret_cast<int *>(context); // the stand-in's contexts begin with it
	return 0;
}

int cuDevicePrimaryCtxReset_v2(int)
{
	const auto held = guard();

	for (CUevent_st &event : events)
		event.recorded = -1;
	return 0;
}

int cuCtxSynchronize()
{
	return await([] { return !calls.queued; });
}

int cuStreamCreate(cu_stream *stream, unsigned int)
{
	const auto held = guard();

	*stream = &streams.emplace_back();
	return 0;
}

int cuStreamDestroy_v2(cu_stream stream)
{
	const auto held = guard();

	stream->is_destroyed = true;
	return 0;
}

int cuStreamQuery(cu_stream stream)
{
	return query([=] {
		require(!named(stream).capture, "a query of a capturing stream");
		return named(stream).queued.empty();
	});
}

int cuStreamSynchronize(cu_stream stream)
{
	return await([=] { return named(stream).queued.empty(); });
}

int cuStreamSynchronize_ptsz(cu_stream stream)
{
	return cuStreamSynchronize(per_thread(stream));
}

int cuStreamWaitEvent(cu_stream stream, cu_event event, unsigned int)
{
	const auto held = guard();

	return queue(nullptr, stream,
		     { 0, [=, n = event->recorded] { return event->reached >= n; } });
}

int cuStreamWaitValue32_v2(cu_stream stream, void *word, unsigned int value, unsigned int)
{
	const auto *awaited = static_cast<std::atomic<unsigned int> *>(word);

	return queue(nullptr, stream, { 0, [=] { return *awaited >= value; } });
}

int cuStreamBeginCapture_v2(cu_stream stream, int)
{
	const auto held = guard();

	named(stream).capture = &graphs.emplace_back();
	captures++;
	return 0;
}

int cuStreamEndCapture(cu_stream stream, void **graph)
{
	const auto held = guard();

	*graph = std::exchange(named(stream).capture, nullptr);
	captures--;
	return 0;
}

int cuStreamIsCapturing(cu_stream stream, int *status)
{
	const auto held = guard();

	*status = named(stream).capture != nullptr;
	return 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
	std::swap(*mode, capture_mode);
	return 0;
}

int cuEventCreate(cu_event *event, unsigned int flags)
{
	const auto held = guard();

	*event = &events.emplace_back(CUevent_st{ !(flags & CUABI_EVENT_DISABLE_TIMING) });
	return 0;
}

int cuEventDestroy_v2(cu_event event)
{
	const auto held = guard();

	require(event->recorded >= 0, "an event that its context has taken along");
	return 0;
}

int cuEventRecord(cu_event event, cu_stream handle)
{
	const auto held = guard();
	CUstream_st *stream = &named(handle);

	require(!stream->capture, "an event on a capturing stream");
	require(event->recorded >= 0, "an event that its context has taken along");
	calls.records++;
	return queue(nullptr, handle, { 0, [=, n = ++event->recorded] {
					       event->reached = std::max(event->reached, n);
					       event->time_ns = stream->clock_ns;
					       return true;
				       } });
}

int cuEventQuery(cu_event event)
{
	return query([=] { return event->reached >= event->recorded; });
}

int cuEventElapsedTime(float *elapsed_ms, cu_event start, cu_event end)
{
	const auto held = guard();

	require(start->is_timed && end->is_timed, "the time of an event that keeps none");
	*elapsed_ms = static_cast<float>(end->time_ns - start->time_ns) / 1e6F;
	return 0;
}

int cuGraphLaunch(void *graph, cu_stream stream)
{
	Kernel whole = { 0, [=] {
				for (const Kernel &node : *static_cast<Graph *>(graph))
					node.step();
				return true;
			} };

	for (const Kernel &node : *static_cast<Graph *>(graph))
		whole.cost_ns += node.cost_ns;
	return queue(__func__, stream, whole);
}

int cuLaunchKernel CARD_LAUNCH
{
	if (kernel)
		kernel->in_launch();
	return kernel ? queue(__func__, stream, *kernel) : CUABI_ERROR_NOT_FOUND;
}

int cuLaunchKernel_ptsz CARD_LAUNCH
{
	return queue(__func__, per_thread(stream), *kernel);
}

int cuLaunchKernelEx(const cu_launch_config *how, Kernel *kernel, void **, void **)
{
	return queue(__func__, how->stream, *kernel);
}

int cuMemsetD8Async(void *to, unsigned char value, size_t size, cu_stream stream)
{
	return queue(__func__, stream, { 1000, [=] { return std::memset(to, value, size); } });
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, cu_stream stream)
{
	return copy(__func__, size, stream, [=] { std::memcpy(to, from, size); });
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t size)
{
	copy(__func__, size, nullptr, [=] { std::memcpy(to, from, size); });
	return cuStreamSynchronize(nullptr);
}

int cuMemcpy2DAsync_v2(const cu_copy_2d *rows, cu_stream stream)
{
	return copy(__func__, rows->width * rows->height, stream, [of = *rows] {
		auto *to = reinterpret_cast<char *>(of.to.device);
		const auto *from = static_cast<const char *>(of.from.host);

		for (size_t y = 0; y < of.height; y++)
			std::memcpy(to + (of.to.y + y) * of.to.pitch + of.to.x,
				    from + (of.from.y + y) * of.from.pitch + of.from.x, of.width);
	});
}

int cuMemPrefetchAsync(void *, size_t, int, cu_stream stream)
{
	return queue(__func__, stream, {});
}

int cuGetProcAddress_v2(const char *name, void **found, int version, uint64_t flags, int *)
{
	const bool wants_twin = flags & CUABI_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
	const struct {
		std::string name;
		int version;
		bool is_twin;
		void *function;
	} known[] = {
		{ "cuGetProcAddress", 12000, false, reinterpret_cast<void *>(cuGetProcAddress_v2) },
		{ "cuInit", 2000, false, reinterpret_cast<void *>(cuInit) },
		{ "cuDriverGetVersion", 2020, false, reinterpret_cast<void *>(cuDriverGetVersion) },
		{ "cuLaunchKernel", 4000, false, reinterpret_cast<void *>(cuLaunchKernel) },
		{ "cuLaunchKernel", 7000, true, reinterpret_cast<void *>(cuLaunchKernel_ptsz) },
		{ "cuGraphLaunch", 10000, false, reinterpret_cast<void *>(cuGraphLaunch) },
		{ "cuGraphLaunch", 98000, false, reinterpret_cast<void *>(newer_function) },
	};

	*found = nullptr;
	for (const auto &each : known)
		if (each.name == name && each.version <= version && (wants_twin || !each.is_twin))
			*found = each.function;
	answers.try_emplace({ name, wants_twin }, found);
	return 0;
}

} // extern "C"
