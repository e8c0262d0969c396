// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "scenario.h"

#include <sstream>

namespace {

constexpr u32 max_name = 100;

// With one copy engine each, GPU i has locks 2i and 2i + 1.
constexpr u32 execution0 = 0, copy0 = 1, copy1 = 3;

// Jobs 30, 40 and 50 last used GPU 0, and expect 10 there and 35 on GPU 1.
void train_s7(Cluster &cluster)
{
	for (u32 id : { 30, 40, 50 }) {
		cluster.add(id, id);
		cluster.move_state(id, 0);
		cluster.request(id);
		cluster.release(id, 10);
		// Two others fill FQ 0, which sends it to GPU 1.
		for (u32 other : { 1, 2 }) {
			cluster.add(other, other, 0);
			cluster.request(other);
		}
		cluster.request(id);
		for (u32 other : { 2, 1 })
			cluster.done(other, gpusync_task_remove(cluster, other));
		cluster.release(id, 35);
		cluster.move_state(id, 0);
	}
}

void place_s10(Cluster &cluster)
{
	for (auto [id, gpu] : { std::pair<u32, u32>{ 50, 0 }, { 60, 1 }, { 5, 1 }, { 10, 0 } }) {
		cluster.add(id, id, gpu);
		cluster.move_state(id, id == 10 ? 1 : gpu);
		cluster.request(id);
	}
}

int send(Cluster &cluster, u32 id, const std::string &verb)
{
	if (verb == "+")
		return gpusync_token_request(cluster, id);
	if (verb == "-")
		return gpusync_token_release(cluster, id, GPUSYNC_NO_SAMPLE);
	if (verb == "x")
		return gpusync_token_abort(cluster, id);
	if (verb == "U")
		return gpusync_engine_release_all(cluster, id);
	if (verb == "G")
		return gpusync_engine_request_group(cluster, id, copy1, copy0);
	if (verb == "E")
		return gpusync_engine_request(cluster, id, execution0);
	return gpusync_engine_request(cluster, id, verb == "C0" ? copy0 : copy1);
}

std::string play_event(Cluster &cluster, const std::string &event)
{
	size_t start = event.find_first_of("0123456789"), digits;
	u32 id = std::stoul(event.substr(start), &digits);

	if (gpusync_place_of(cluster, id) == GPUSYNC_ABSENT)
		cluster.add(id, id);
	int result = send(cluster, id, start ? event.substr(0, start) : event.substr(digits));
	return result < 0 ? gpusync_strerror(result) : cluster.finish(id);
}

void append(std::string &text, const std::string &word)
{
	text += text.empty() ? word : " " + word;
}

std::string describe_queues(const Cluster &cluster, const Scenario &scenario)
{
	u32 tokens = scenario.locks_shown.empty() ? scenario.gpus * scenario.tokens_per_gpu : 0;
	std::string text;

	for (u32 token = 0; token < tokens; token++) {
		std::string members;

		for (u32 id : cluster.queue(token))
			append(members, std::to_string(id));
		append(text, "[" + members + "]");
	}
	for (u32 lock : scenario.locks_shown) {
		std::string members;

		for (u32 id : cluster.owners(lock))
			append(members,
			       std::to_string(id) + (gpusync_waits(cluster, id) ? "" : "*"));
		for (u32 id : cluster.waiters(lock))
			append(members, std::to_string(id));
		append(text, "[" + members + "]");
	}
	return text;
}

std::string describe(const Cluster &cluster, const Scenario &scenario)
{
	std::string donations, pq, raised, text = describe_queues(cluster, scenario);

	for (u32 id = 0; id < max_name; id++) {
		std::string name = std::to_string(id);

		if (gpusync_donee_of(cluster, id) != none)
			append(donations,
			       name + ">" + std::to_string(gpusync_donee_of(cluster, id)));
		if (gpusync_place_of(cluster, id) == GPUSYNC_IN_PQ)
			append(pq, name);
		if (gpusync_effective(cluster, id) != id)
			append(raised, name + "@" + std::to_string(gpusync_effective(cluster, id)));
	}
	for (const std::string &column : { donations, pq, raised })
		text += " | " + (column.empty() ? "-" : column);
	return text;
}

} // namespace

Outcome play(const Scenario &scenario)
{
	gpusync_config config =
		plain_config(max_name, scenario.cpus, scenario.gpus, scenario.tokens_per_gpu);
	Outcome outcome;

	config.params.max_queued = scenario.max_queued;
	config.params.affinity = scenario.affinity;
	Cluster cluster(config);
	if (scenario.prepare)
		scenario.prepare(cluster);
	for (const Row &row : scenario.rows) {
		std::istringstream events(row.events);

		for (std::string event; outcome.violation.empty() && events >> event;)
			outcome.violation = play_event(cluster, event);
		outcome.states.push_back(describe(cluster, scenario));
		if (!outcome.violation.empty())
			break;
	}
	return outcome;
}

const std::vector<Scenario> &scenarios()
{
	// clang-format off
	static const std::vector<Scenario> all = {
	{ "S1_HoldersInheritAndFreeTokensSteal", 4, 2, 1, 4, {
		{ "+50 +60 +20 +10",	"[50 20] [60 10] | - | - | 50@20 60@10" },
		{ "-50",		"[20] [60 10] | - | - | 60@10" },
		{ "-20",		"[10] [60] | - | - | -" },
		{ "-60",		"[10] [] | - | - | -" } } },
	{ "S2_LateRequestsWaitDonateOrDisplace", 2, 1, 1, 2, {
		{ "+50 +60 +70",	"[50 60] | - | 70 | -" },
		{ "+30",		"[50 60] | 30>60 | 70 | 50@30" },
		{ "+20",		"[50 60] | 20>50 30>60 | 70 | 50@20" },
		{ "+10",		"[50 60] | 10>60 20>50 | 30 70 | 50@10" },
		{ "-50",		"[60 20] | 10>60 | 30 70 | 60@10" },
		{ "-60",		"[20 10] | - | 30 70 | 20@10" },
		{ "-20",		"[10 30] | - | 70 | -" } } },
	{ "S3_TheHeadOfPqCanGoBeforeADonor", 2, 2, 1, 2, {
		{ "+20 +50 +10 +30",	"[20] [50] | 10>50 | 30 | 50@10" },
		{ "-20",		"[30] [50] | 10>50 | - | 50@10" },
		{ "-50",		"[30] [10] | - | - | -" } } },
	{ "S4_ADoneeThatRisesIntoTopFreesItsDonor", 2, 2, 1, 2, {
		{ "+20 +50 +10 +60",	"[20] [50] | 10>50 | 60 | 50@10" },
		{ "-20",		"[10] [50] | - | 60 | -" },
		{ "-10",		"[60] [50] | - | - | -" } } },
	{ "S5_TheRightDonorIsNotTheHighest", 3, 3, 1, 3, {
		{ "+20 +30 +90 +10 +40 +15",
					"[20] [30] [90] | 10>90 15>30 | 40 | 30@15 90@10" },
		{ "-20",		"[15] [30] [90] | 10>90 | 40 | 90@10" },
		{ "-30",		"[15] [40] [90] | 10>90 | - | 90@10" } } },
	{ "S6_AbortsRepairTheDonations", 2, 1, 1, 2, {
		{ "+50 +60 +10 +20",	"[50 60] | 10>60 20>50 | - | 50@10" },
		{ "x10",		"[50 60] | 20>60 | - | 50@20" },
		{ "+15 +30 +70 x70",	"[50 60] | 15>50 20>60 | 30 | 50@15" },
		{ "x20",		"[50 60] | 15>50 30>60 | - | 50@15" },
		{ "x60",		"[50 30] | 15>50 | - | 50@15" },
		{ "x15",		"[50 30] | - | - | 50@30" } } },
	{ "S7_AffinityWaitsForANearGpuWhileThereIsRoom", 4, 2, 1, 4, {
		{ "+50",		"[50] [] | - | - | -" },
		{ "+40",		"[50 40] [] | - | - | 50@40" },
		{ "+30",		"[50 40] [30] | - | - | 50@40" },
		{ "-30",		"[50] [40] | - | - | -" } },
	  {}, true, train_s7 },
	{ "S8_TokensBeyondMStayFree", 2, 4, 1, 2, {
		{ "+10 +20 +30",	"[10] [20] [] [] | - | 30 | -" },
		{ "+5",			"[10] [20] [] [] | 5>20 | 30 | 20@5" } } },
	{ "S8_TheDefaultMUsesEveryToken", 2, 4, 1, 0, {
		{ "+10 +20 +30 +5",	"[10] [20] [30] [5] | - | - | -" } } },
	{ "S9_ADonationReachesAnEngineOwner", 2, 1, 2, 2, {
		{ "+50 +60 50E 60E",	"[50* 60] | - | - | -" },
		{ "+10",		"[50* 60] | 10>60 | - | 50@10 60@10" },
		{ "50U",		"[60*] | 10>60 | - | 60@10" },
		{ "60U",		"[] | 10>60 | - | 60@10" },
		{ "-60 10E",		"[10*] | - | - | -" } },
	  { execution0 } },
	{ "S10_AGroupPushesOnOneOwnerAtATime", 4, 2, 2, 4, {
		{ "50C0 60C1 10G",	"[50* 10] [60* 10] | - | - | 60@10" },
		{ "60U",		"[50* 10] [10] | - | - | 50@10" },
		{ "5C1",		"[50* 10] [10 5] | - | - | 10@5 50@5" },
		{ "50U",		"[10*] [10* 5] | - | - | 10@5" },
		{ "10U",		"[] [5*] | - | - | -" } },
	  { copy0, copy1 }, false, place_s10 },
	};
	// clang-format on
	return all;
}
