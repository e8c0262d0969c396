// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "token_model.h"

#include <algorithm>
#include <optional>
#include <tuple>

static bool has(const Ids &ids, u32 id)
{
	return std::find(ids.begin(), ids.end(), id) != ids.end();
}

TokenModel::TokenModel(const gpusync_config &config, const Cluster &cluster)
	: config_(config), cluster_(cluster),
	  queues_(config.params.gpus * config.params.tokens_per_gpu)
{
	u32 tokens = queues_.size();

	max_queued_ = config.params.max_queued ? config.params.max_queued :
						 std::max(config.params.cpus, tokens);
	max_length_ = (max_queued_ + tokens - 1) / tokens;
}

bool TokenModel::above(u32 a, u32 b) const
{
	return std::pair(tasks_.at(a).deadline, a) < std::pair(tasks_.at(b).deadline, b);
}

bool TokenModel::holds(u32 id) const
{
	return is_queued(id) && queues_[tasks_.at(id).token][0] == id;
}

u32 TokenModel::distance(u32 id, u32 token) const
{
	u32 from = tasks_.at(id).last_gpu;

	return from == none ? 0 : config_.distance[from][gpu_of(token)];
}

Ids TokenModel::ranking() const
{
	Ids ids;

	for (const auto &[id, task] : tasks_) {
		if (task.requests)
			ids.push_back(id);
	}
	std::sort(ids.begin(), ids.end(), [this](u32 a, u32 b) { return above(a, b); });
	return ids;
}

Ids TokenModel::top() const
{
	Ids ids = ranking();

	ids.resize(std::min<size_t>(ids.size(), max_queued_));
	return ids;
}

u32 TokenModel::donee_of(u32 id) const
{
	for (const auto &[other, task] : tasks_) {
		if (task.donor == id)
			return other;
	}
	return none;
}

void TokenModel::join(u32 id, u32 token)
{
	tasks_.at(id).token = token;
	tasks_.at(id).charged_ns = gpusync_estimate_ns(cluster_, id, distance(id, token));
	queues_[token].push_back(id);
}

void TokenModel::leave(u32 id)
{
	std::erase(queues_[tasks_.at(id).token], id);
	tasks_.at(id).token = GPUSYNC_NO_TOKEN;
}

void TokenModel::admit(u32 id)
{
	const Task &task = tasks_.at(id);
	Ids holders(config_.params.gpus), residents(config_.params.gpus);
	std::vector<std::tuple<bool, u64, bool, u32, u32, u32>> choices;

	for (u32 token = 0; token < queues_.size(); token++)
		holders[gpu_of(token)] += !queues_[token].empty();
	for (const auto &[other, state] : tasks_) {
		if (state.last_gpu != none)
			residents[state.last_gpu]++;
	}
	for (u32 token = 0; token < queues_.size(); token++) {
		u32 gpu = gpu_of(token);
		bool full = queues_[token].size() >= max_length_;
		u64 cost = gpusync_estimate_ns(cluster_, id, distance(id, token));

		if (task.pinned_gpu != none && task.pinned_gpu != gpu)
			continue;
		for (u32 member : queues_[token])
			cost += tasks_.at(member).charged_ns;
		if (config_.params.affinity && !full)
			choices.emplace_back(full, cost, gpu != task.last_gpu, residents[gpu],
					     holders[gpu], token);
		else
			choices.emplace_back(full, queues_[token].size(), 0, 0, holders[gpu],
					     token);
	}
	join(id, std::get<5>(*std::min_element(choices.begin(), choices.end())));
}

void TokenModel::steal(u32 freed)
{
	std::optional<std::pair<u64, u32>> best_key;
	u32 best = none;

	for (u32 token = 0; token < queues_.size(); token++) {
		for (size_t at = 1; at < queues_[token].size(); at++) {
			u32 id = queues_[token][at];
			const Task &task = tasks_.at(id);
			u32 lender = task.donor == none ? id : task.donor;
			std::pair<u64, u32> key(tasks_.at(lender).deadline, lender);

			if (config_.params.affinity)
				key = { 3 + distance(id, freed) - distance(id, token), 0 };
			if ((task.pinned_gpu == none || task.pinned_gpu == gpu_of(freed)) &&
			    (!best_key || key < *best_key)) {
				best_key = key;
				best = id;
			}
		}
	}
	if (best != none) {
		leave(best);
		join(best, freed);
	}
}

// Ends the donations that break I3, then pairs what is left of its two sets, highest with lowest.
void TokenModel::pair_up()
{
	Ids in_top = top(), donors, donees;

	for (auto &[id, task] : tasks_) {
		if (task.donor != none && (has(in_top, id) || !has(in_top, task.donor)))
			task.donor = none;
	}
	for (u32 id : ranking()) {
		if (has(in_top, id) && !is_queued(id) && donee_of(id) == none)
			donors.push_back(id);
		if (!has(in_top, id) && is_queued(id) && tasks_.at(id).donor == none)
			donees.insert(donees.begin(), id);
	}
	for (size_t i = 0; i < donors.size(); i++)
		tasks_.at(donees.at(i)).donor = donors[i];
}

void TokenModel::request(u32 id)
{
	bool has_room = ranking().size() < max_queued_;

	tasks_.at(id).requests = true;
	if (has_room)
		admit(id);
	else
		pair_up();
}

void TokenModel::withdraw(u32 id)
{
	Task &task = tasks_.at(id);
	u32 token = task.token, next = none;

	task.requests = false;
	if (!is_queued(id)) {
		pair_up();
		return;
	}
	leave(id);
	task.donor = none;

	// F1 and F2 both admit the one member of TOP that is neither queued nor needed as a donor.
	Ids in_top = top();
	for (u32 member : in_top) {
		if (has(in_top, tasks_.at(member).donor))
			tasks_.at(member).donor = none;
	}
	for (u32 member : in_top) {
		if (!is_queued(member) && donee_of(member) == none)
			next = member;
	}
	if (next != none)
		admit(next);
	if (queues_[token].empty() &&
	    (next == none || !config_.params.affinity || tasks_.at(next).pinned_gpu != none))
		steal(token);
}

void TokenModel::add(u32 id, u64 deadline, u32 pinned_gpu)
{
	tasks_.emplace(id, Task{ deadline, pinned_gpu });
}

void TokenModel::remove(u32 id)
{
	tasks_.at(id).last_gpu = none;
	if (tasks_.at(id).requests)
		withdraw(id);
	tasks_.erase(id);
}

void TokenModel::set_deadline(u32 id, u64 deadline)
{
	Task &task = tasks_.at(id);
	bool again = task.requests && !holds(id) && deadline != task.deadline;

	if (again)
		withdraw(id);
	task.deadline = deadline;
	if (again)
		request(id);
	else
		pair_up();
}

void TokenModel::abort(u32 id)
{
	if (!holds(id))
		withdraw(id);
}

void TokenModel::release(u32 id)
{
	tasks_.at(id).last_gpu = gpu_of(tasks_.at(id).token);
	withdraw(id);
}

std::string TokenModel::difference() const
{
	for (u32 token = 0; token < queues_.size(); token++) {
		if (cluster_.queue(token) != queues_[token])
			return "model: FQ " + std::to_string(token) + " differs";
	}
	for (const auto &[id, task] : tasks_) {
		bool same = gpusync_donor_of(cluster_, id) == task.donor &&
			    gpusync_last_gpu(cluster_, id) == task.last_gpu &&
			    gpusync_waits_for_token(cluster_, id) == (task.requests && !holds(id));

		if (same && holds(id))
			same = gpusync_token_of(cluster_, id) == task.token &&
			       gpusync_charged_ns(cluster_, id) == task.charged_ns &&
			       gpusync_distance_of(cluster_, id) ==
				       (task.last_gpu == none ? none : distance(id, task.token));
		if (!same)
			return "model: task " + std::to_string(id) + " differs";
	}
	return "";
}
