// SPDX-License-Identifier: MIT
#include "trace_file.h"

#include <cstring>
#include <filesystem>

#include <fcntl.h>

#include "handles.h"

namespace bench {
namespace {

bool read_exactly(int fd, void *to, size_t size)
{
	return read(fd, to, size) == static_cast<ssize_t>(size);
}

template <typename Record>
void read_records(int fd, const lgpu_trace_block &block, std::vector<Record> &records)
{
	const size_t before = records.size();

	records.resize(before + block.records);
	if (block.record_bytes != sizeof(Record) ||
	    !read_exactly(fd, records.data() + before, block.records * sizeof(Record)))
		throw std::runtime_error("a block of the trace is damaged");
}

} // namespace

Recording::Recording(lgpu_domain *recorded) : domain(recorded)
{
	const auto path = std::filesystem::temp_directory_path() / (unique_name() + ".trace");

	check(lgpu_domain_record(domain, path.c_str()));
	fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
	std::filesystem::remove(path);
}

Recording::~Recording()
{
	close(fd);
}

Trace Recording::finish()
{
	std::vector<lgpu_trace_run> runs;
	lgpu_trace_header header{};
	Trace trace;

	check(lgpu_domain_record_end(domain));
	if (!read_exactly(fd, &header, sizeof(header)) || header.format != LGPU_TRACE_FORMAT ||
	    std::memcmp(header.magic, LGPU_TRACE_MAGIC, sizeof(header.magic)) != 0)
		throw std::runtime_error("the trace has no header");
	for (lgpu_trace_block block{}; read_exactly(fd, &block, sizeof(block));) {
		if (block.kind == LGPU_BLOCK_TASKS)
			read_records(fd, block, trace.tasks);
		else if (block.kind == LGPU_BLOCK_EVENTS)
			read_records(fd, block, trace.events);
		else if (block.kind == LGPU_BLOCK_JOBS)
			read_records(fd, block, trace.jobs);
		else if (block.kind == LGPU_BLOCK_GRAPH)
			read_records(fd, block, trace.graphs);
		else if (block.kind == LGPU_BLOCK_PTASKS)
			read_records(fd, block, trace.ptasks);
		else if (block.kind == LGPU_BLOCK_CHANNELS)
			read_records(fd, block, trace.channels);
		else if (block.kind == LGPU_BLOCK_INVOCATIONS)
			read_records(fd, block, trace.invocations);
		else if (block.kind == LGPU_BLOCK_RUN)
			read_records(fd, block, runs);
		else
			lseek(fd, static_cast<off_t>(block.records * block.record_bytes), SEEK_CUR);
	}
	if (runs.empty() || !runs.back().complete)
		throw std::runtime_error("the trace is not complete");
	trace.run = runs.back();
	return trace;
}

} // namespace bench
