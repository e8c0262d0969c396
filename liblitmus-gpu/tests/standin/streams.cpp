// SPDX-License-Identifier: MIT
// The stand-in's streams and events.
#include "state.h"

using namespace standin;

struct CUevent_st {
	int card;
	cu_stream stream = nullptr;
};

namespace {

int drain(cu_stream stream)
{
	const auto held = guard();

	stream->polled = false;
	for (const auto &work : std::exchange(stream->queued, {}))
		work();
	return driver.faulty ? illegal_address : 0;
}

} // namespace

extern "C" {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
	*least = 0;
	return answer(greatest, -5);
}

int cuStreamCreateWithPriority(cu_stream *stream, unsigned int flags, int)
{
	const auto held = guard();

	if (flags != CUABI_STREAM_NON_BLOCKING)
		return complain("a stream that the default stream would block");
	*stream = new CUstream_st{ current->card };
	driver.log.streams_created++;
	return count_object(1);
}

int cuStreamDestroy_v2(cu_stream stream)
{
	delete stream;
	return count_object(-1);
}

int cuStreamQuery(cu_stream stream)
{
	const auto held = guard();

	return std::exchange(stream->polled, true) ? drain(stream) : CUABI_ERROR_NOT_READY;
}

int cuStreamSynchronize(cu_stream stream)
{
	return drain(stream);
}

int cuStreamWriteValue32_v2(cu_stream stream, cu_address flag, unsigned int value, unsigned int)
{
	if (!drain(stream))
		*static_cast<unsigned int *>(pointer(flag)) = value;
	return 0;
}

int cuEventCreate(cu_event *event, unsigned int)
{
	*event = new CUevent_st{ current->card };
	return count_object(1);
}

int cuEventDestroy_v2(cu_event event)
{
	delete event;
	return count_object(-1);
}

int cuEventRecord(cu_event event, cu_stream stream)
{
	const auto held = guard();

	return event->card == stream->card ? answer(&event->stream, stream) :
					     complain("an event of another context");
}

int cuEventQuery(cu_event event)
{
	return cuStreamQuery(event->stream);
}

int cuEventSynchronize(cu_event event)
{
	return drain(event->stream);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // extern "C"
