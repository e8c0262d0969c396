// SPDX-License-Identifier: MIT
// The variants that do without PTask.
#include <algorithm>
#include <bitset>
#include <condition_variable>
#include <mutex>
#include <queue>
#include <thread>

#include "variant.hpp"

namespace micro {
namespace {

using Kind = Command::Kind;

size_t aligned(size_t bytes)
{
	return (bytes + 255) / 256 * 256;
}

// The steps whose outputs @step reads, each once.
Ids producers(const Workload &workload, const Step &step)
{
	Ids found;

	for (const uint32_t id : step.inputs)
		if (const int writer = workload.values[id].writer;
		    writer >= 0 && !std::ranges::count(found, writer))
			found.push_back(writer);
	return found;
}

// @start is where the first output lies.
Outputs outputs_at(const Stage &stage, const std::byte *start)
{
	Outputs outputs;

	for (const uint32_t id : stage.workload.outputs)
		outputs.emplace_back(start + (stage.offsets[id] - stage.input_bytes),
				     stage.workload.values[id].bytes());
	return outputs;
}

// Each step is a subroutine that copies its operands in, launches, copies its results out and
// waits. Workers, the caller among them, call whichever is ready, the oldest instance's first.
class Modular : public Variant {
public:
	Modular(const Stage &given, unsigned int worker_count)
		: stage(given), workload(given.workload), workers(worker_count)
	{
		const size_t slot_bytes = stage.bytes - stage.input_bytes;
		size_t scratch_bytes = 0;

		// Graphs too large for an instance per worker are wide enough to occupy them all.
		slots.resize(std::min<size_t>(worker_count,
					      std::max<size_t>((256 << 20) / slot_bytes, 2)));
		for (Slot &slot : slots)
			slot.host = stage.device.pinned(slot_bytes);
		for (const Step &step : workload.steps) {
			size_t bytes = 0;

			needs.push_back(0);
			for (const uint32_t id : step.inputs) {
				needs.back() += workload.values[id].writer >= 0;
				bytes += aligned(workload.values[id].bytes());
			}
			for (const uint32_t id : step.outputs)
				bytes += aligned(workload.values[id].bytes());
			scratch_bytes = std::max(scratch_bytes, bytes);
		}
		for (Worker &worker : workers) {
			worker.stream = stage.device.stream();
			worker.scratch = stage.device.memory(scratch_bytes);
		}
		for (Worker &worker : std::span(workers).subspan(1))
			helpers.emplace_back([this, &worker] {
				std::unique_lock lock(mutex);

				work(worker, lock, [&] { return is_closing; });
			});
	}

	~Modular() override
	{
		std::unique_lock lock(mutex);

		is_closing = true;
		lock.unlock();
		changed.notify_all();
		helpers.clear();
	}

	void run(unsigned int instances) override
	{
		std::unique_lock lock(mutex);

		unstarted = unfinished = instances;
		for (uint32_t slot = 0; slot < slots.size() && unstarted; slot++)
			start(slot);
		work(workers[0], lock, [&] { return !unfinished; });
		if (failure)
			std::rethrow_exception(failure);
	}

	Outputs outputs() const override { return outputs_at(stage, slots[last_slot].host); }

private:
	struct Worker {
		Device::Handle stream;
		std::byte *scratch;
		Command copy{ .buffers = { nullptr, nullptr } }, launch{ Kind::launch };
	};

	// An instance in flight.
	struct Slot {
		std::byte *host;
		Ids missing; // inputs, by step
		size_t steps_left;
		uint32_t rank; // older instances have higher ones
	};

	struct Ready {
		uint32_t rank, step, slot;

		bool operator<(const Ready &other) const
		{
			return rank != other.rank ? rank < other.rank : step > other.step;
		}
	};

	void start(uint32_t slot)
	{
		slots[slot].missing = needs;
		slots[slot].steps_left = needs.size();
		slots[slot].rank = unstarted--;
		for (uint32_t step = 0; step < needs.size(); step++)
			if (!needs[step])
				ready.push({ slots[slot].rank, step, slot });
	}

	void finish(const Ready &done)
	{
		Slot &slot = slots[done.slot];

		for (const uint32_t id : workload.steps[done.step].outputs)
			for (const uint32_t reader : workload.values[id].readers)
				if (!--slot.missing[reader])
					ready.push({ done.rank, reader, done.slot });
		if (--slot.steps_left)
			return;
		last_slot = done.slot;
		if (unstarted)
			start(done.slot);
		if (!--unfinished)
			changed.notify_all();
	}

	// A worker wakes another only for what it leaves behind, so a chain stays on one thread.
	template <typename Done>
	void work(Worker &worker, std::unique_lock<std::mutex> &lock, Done is_done)
	{
		for (;;) {
			changed.wait(lock, [&] { return failure || is_done() || !ready.empty(); });
			if (failure || is_done())
				return;
			const Ready next = ready.top();

			ready.pop();
			if (!ready.empty())
				changed.notify_one();
			lock.unlock();
			try {
				call(worker, workload.steps[next.step], slots[next.slot].host);
				lock.lock();
			} catch (const std::exception &) {
				lock.lock();
				failure = std::current_exception();
				changed.notify_all();
			}
			finish(next);
		}
	}

	void call(Worker &worker, const Step &step, std::byte *host) const
	{
		std::vector<void *> &buffers = worker.launch.buffers;
		std::byte *next = worker.scratch;
		const auto copy = [&](Kind kind, uint32_t id, void *on_device) {
			const size_t offset = stage.offsets[id];
			void *on_host = offset < stage.input_bytes ?
						stage.inputs[0].data() + offset :
						host + (offset - stage.input_bytes);

			worker.copy.kind = kind;
			worker.copy.buffers[0] = kind == Kind::copy_in ? on_device : on_host;
			worker.copy.buffers[1] = kind == Kind::copy_in ? on_host : on_device;
			worker.copy.bytes = workload.values[id].bytes();
			stage.device.enqueue(worker.stream, worker.copy);
		};

		buffers.clear();
		for (const Ids *ids : { &step.inputs, &step.outputs })
			for (const uint32_t id : *ids)
				buffers.push_back(std::exchange(
					next, next + aligned(workload.values[id].bytes())));
		for (size_t i = 0; i < step.inputs.size(); i++)
			copy(Kind::copy_in, step.inputs[i], buffers[i]);
		worker.launch.step = &step;
		stage.device.enqueue(worker.stream, worker.launch);
		for (size_t i = 0; i < step.outputs.size(); i++)
			copy(Kind::copy_out, step.outputs[i], buffers[step.inputs.size() + i]);
		stage.device.wait_for_stream(worker.stream);
	}

	const Stage &stage;
	const Workload &workload;
	Ids needs; // by step: its inputs that other steps make
	std::vector<Worker> workers;

	std::mutex mutex; // for all below
	std::condition_variable changed;
	std::vector<Slot> slots;
	std::priority_queue<Ready> ready;
	uint32_t unstarted = 0, unfinished = 0, last_slot = 0;
	std::exception_ptr failure;
	bool is_closing = false;
	std::vector<std::jthread> helpers;
};

enum class Launches { one_by_one, as_graph };

// One thread. An instance is one copy in, the kernels and one copy out, with no wait between them.
// Instances take turns on the streams, and the thread waits only to reuse a buffer for results.
class Handcoded : public Variant {
public:
	Handcoded(const Stage &given, unsigned int streams, Launches launches)
		: stage(given), device(given.device)
	{
		for (unsigned int i = 0; i < window; i++) {
			Lane &lane = lanes[i];

			lane.stream = i < streams ? device.stream() : lanes[i % streams].stream;
			lane.memory = i < streams ? device.memory(stage.bytes) :
						    lanes[i % streams].memory;
			lane.results = device.pinned(stage.output_bytes);
			lane.done = device.event();
			lane.commands = commands_of(lane);
			if (launches == Launches::as_graph)
				lane.graph = device.graph(lane.commands);
		}
	}

	void run(unsigned int instances) override
	{
		for (unsigned int i = 0; i < instances + window; i++) {
			const Lane &lane = lanes[i % window];

			if (i >= window)
				device.wait_for_event(lane.done);
			if (i >= instances)
				continue;
			if (lane.graph)
				device.replay(lane.stream, lane.graph);
			else
				for (const Command &command : lane.commands)
					device.enqueue(lane.stream, command);
			device.record(lane.stream, lane.done);
			last = &lane;
		}
	}

	Outputs outputs() const override { return outputs_at(stage, last->results); }

private:
	struct Lane {
		Device::Handle stream, done, graph;
		std::byte *memory, *results;
		std::vector<Command> commands;
	};

	// Step i is command i + 1.
	std::vector<Command> commands_of(const Lane &lane) const
	{
		const Workload &workload = stage.workload;
		std::vector<Command> all = { { Kind::copy_in,
					       { lane.memory, stage.inputs[0].data() },
					       stage.input_bytes } };

		for (const Step &step : workload.steps) {
			Command &launch =
				all.emplace_back(Command{ .kind = Kind::launch, .step = &step });

			for (const Ids *ids : { &step.inputs, &step.outputs })
				for (const uint32_t id : *ids)
					launch.buffers.push_back(lane.memory + stage.offsets[id]);
			for (const uint32_t producer : producers(workload, step))
				launch.after.push_back(producer + 1);
			if (launch.after.empty())
				launch.after = { 0 };
		}
		all.push_back({ Kind::copy_out,
				{ lane.results, lane.memory + stage.input_bytes },
				stage.output_bytes });
		for (const uint32_t producer : producers(workload, { .inputs = workload.outputs }))
			all.back().after.push_back(producer + 1);
		return all;
	}

	const Stage &stage;
	Device &device;
	Lane lanes[window] = {};
	const Lane *last = lanes;
};

template <typename Kind, auto... parameters>
std::unique_ptr<Variant> make(const Stage &stage)
{
	return std::make_unique<Kind>(stage, parameters...);
}

} // namespace

// To spare the cache, a value takes the place of one whose readers are all among its writer's
// ancestors. That is safe in every order that the DAG allows.
Stage::Stage(const Workload &given, Device &on)
	: workload(given), device(on), offsets(given.values.size())
{
	std::vector<std::bitset<2048>> ancestors(workload.steps.size());
	Ids tenants;
	const auto append = [&](uint32_t id) {
		offsets[id] = std::exchange(bytes, bytes + aligned(workload.values[id].bytes()));
	};

	std::ranges::for_each(workload.inputs, append);
	input_bytes = bytes;
	std::ranges::for_each(workload.outputs, append);
	output_bytes = bytes - input_bytes;
	for (size_t i = 0; i < workload.steps.size(); i++) {
		for (const uint32_t producer : producers(workload, workload.steps[i]))
			(ancestors[i] |= ancestors[producer]).set(producer);
		for (const uint32_t id : workload.steps[i].outputs) {
			if (std::ranges::count(workload.outputs, id))
				continue;
			const auto dead = std::ranges::find_if(tenants, [&](uint32_t tenant) {
				const Value &old = workload.values[tenant];

				return old.bytes() == workload.values[id].bytes() &&
				       std::ranges::all_of(old.readers, [&](uint32_t r) {
					       return ancestors[i].test(r);
				       });
			});

			if (dead == tenants.end())
				append(tenants.emplace_back(id));
			else
				offsets[id] = offsets[std::exchange(*dead, id)];
		}
	}
	std::byte *const start = device.pinned(input_bytes);

	for (const uint32_t id : workload.inputs)
		inputs.emplace_back(start + offsets[id], workload.values[id].bytes());
}

std::span<const Baseline> baselines()
{
	static constexpr Baseline all[] = {
		{ "single_threaded", 1, make<Modular, 1> },
		{ "modular", 8, make<Modular, 8> },
		{ "handcoded", window, make<Handcoded, 1, Launches::one_by_one> },
		{ "handcoded_streams", 2 * window, make<Handcoded, window, Launches::one_by_one> },
		{ "cuda_graphs", 2 * window, make<Handcoded, window, Launches::as_graph> },
	};

	return all;
}

} // namespace micro
