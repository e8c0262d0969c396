// SPDX-License-Identifier: MIT
// Who may join a domain, and what a joiner makes of a file that is not as its library left it.
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include <grp.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <gmock/gmock.h>
#include <litmus_gpu_watch.h>

#include "support.h"

namespace fs = std::filesystem;
using testing::HasSubstr;

namespace {

constexpr uid_t nobody = 65534;
#ifdef __SANITIZE_THREAD__
constexpr int trials = 20; // each is ten times dearer, and has no threads to race
#else
constexpr int trials = 100;
#endif

// Whatever stands under a domain's name, until the end of the test.
struct Entry {
	~Entry() { fs::remove(path); }

	const std::string name = unique_name();
	const fs::path folder = "/dev/shm", path = folder / ("rtgpu." + name);
};

int try_join(const std::string &name)
{
	lgpu_domain *domain = nullptr;
	const int result = lgpu_domain_open(&domain, name.c_str());

	lgpu_domain_close(domain);
	return result;
}

// What `rtgpu top` does.
int try_watch(const std::string &name)
{
	static const auto snapshot = std::make_unique<lgpu_snapshot>();
	lgpu_watch *watch = nullptr;
	int err = lgpu_watch_open(&watch, name.c_str(), 0);

	err = err ?: lgpu_watch_sample(watch) ?: lgpu_watch_snapshot(watch, snapshot.get());
	lgpu_watch_close(watch);
	return err;
}

void expect_refusal(const std::string &name, int error, const char *cause)
{
	for (const auto attempt : { try_join, try_watch }) {
		EXPECT_EQ(attempt(name), -error) << cause;
		EXPECT_THAT(lgpu_last_error(), HasSubstr(cause));
	}
}

std::string contents_of(const fs::path &path)
{
	std::string bytes(fs::file_size(path), 0);

	std::ifstream(path).read(bytes.data(), std::ssize(bytes));
	return bytes;
}

void overwrite(const fs::path &path, size_t at, const std::string &bytes)
{
	std::fstream(path).seekp(std::streamoff(at)).write(bytes.data(), std::ssize(bytes));
}

// A domain of another process. Its tasks were killed as a holder, a donor and waiters of each kind,
// and in the middle of a step. So a joiner has to follow all of its state to get a token.
class Wreck : public Entry {
public:
	explicit Wreck(lgpu_engine_order order = LGPU_ORDER_FIFO)
		: keeper([this, order] { keep(order); })
	{
		EXPECT_TRUE(eventually([this] { return fs::exists(wrecked.path); }));
	}

private:
	void keep(lgpu_engine_order order) const
	{
		Child victim([this, order] { live(order); });
		lgpu_domain *domain = nullptr;

		ASSERT_TRUE(eventually([this] { return fs::exists(built.path); }));
		ASSERT_OK(lgpu_domain_open(&domain, name.c_str()));
		victim.kill();
		std::ofstream(wrecked.path).close();
		pause();
	}

	void live(lgpu_engine_order order) const
	{
		const Domain domain(free_running({ .name = name.c_str(),
						   .backend = LGPU_BACKEND_POSIX,
						   .max_tasks = 6,
						   .cpu_count = 1,
						   .tokens_per_gpu = 3,
						   .engine_order = order,
						   .trace_events = 16,
						   .chunk_bytes = 4 * KiB }));
		Actor owner(domain, due_in(5)), waiter(domain, due_in(4)), idle(domain, due_in(6));
		Actor donor(domain, due_in(3)), last(domain, due_in(7));

		for (Actor *holder : { &owner, &waiter, &idle })
			check(holder->run(lgpu_token_acquire));
		check(owner.run(lock_execute));
		waiter.block_in(lock_execute);
		donor.block_in(lgpu_token_acquire);
		last.block_in(lgpu_token_acquire);
		inspect_lock(domain);
		inspect_begin_release(domain, idle.id, false);
		std::ofstream(built.path).close();
		pause();
	}

	const Entry built{ name + "-built", testing::TempDir() },
		wrecked{ name + "-wrecked", testing::TempDir() };
	Child keeper;
};

enum Outcome { worked = 10, refused };

void run_a_job_in(const std::string &name)
{
	const Task task(name.c_str(), due_in(1));

	if (check(lgpu_job_wait(task)) == LGPU_STOP)
		return; // any time is a possible end of the run
	check(lgpu_token_acquire(task));
	check(lgpu_execute_synthetic(task, 1));
	check(lgpu_token_release(task));
	check(lgpu_job_finish(task));
}

// In a process of its own, so that a crash or a hang is an exit status.
int outcome_of_a_job_in(const std::string &name)
{
	const auto body = [&] {
		constexpr rlimit cpu_seconds = { 3, 3 };

		setrlimit(RLIMIT_CPU, &cpu_seconds);
		alarm(30);
		const int watched = try_watch(name), joined = try_join(name);

		ASSERT_THAT(watched, testing::AnyOf(0, -LGPU_EDOMAIN)) << lgpu_last_error();
		if (joined != -LGPU_EDOMAIN)
			run_a_job_in(name);
		_exit(joined ? refused : worked);
	};

	return Child(body).wait();
}

// Most blocks are zeroes, or idle mutexes. One of each will do.
std::vector<size_t> distinct_words(const std::string &bytes)
{
	constexpr size_t block = 64;
	std::set<std::string> seen;
	std::vector<size_t> offsets;

	for (size_t at = 0; at + block <= bytes.size(); at += block)
		if (seen.insert(bytes.substr(at, block)).second)
			for (size_t word = at; word < at + block; word += sizeof(uint32_t))
				offsets.push_back(word);
	return offsets;
}

// --gtest_random_seed=N tries other damage.
TEST(Damage, AJoinerIsRefusedOrRunsItsJobAndAViewerSurvives)
{
	std::mt19937 random(GTEST_FLAG_GET(random_seed));
	std::map<int, int> outcomes;

	for (const auto order : { LGPU_ORDER_FIFO, LGPU_ORDER_PRIORITY }) {
		const Wreck wreck(order);
		std::string whole = contents_of(wreck.path);

		whole.resize(whole.find_last_not_of('\0') + 16 * KiB);
		const std::vector<size_t> offsets = distinct_words(whole);

		ASSERT_EQ(outcome_of_a_job_in(wreck.name), worked);
		for (int trial = 0; trial < trials; trial++) {
			const size_t at = offsets[random() % offsets.size()];
			const uint32_t word = trial % 4 ? static_cast<uint32_t>(random()) : 0;
			std::string damaged = whole;

			std::memcpy(&damaged[at], &word, sizeof(word));
			overwrite(wreck.path, 0, damaged);
			const int outcome = outcome_of_a_job_in(wreck.name);

			EXPECT_THAT(outcome, testing::AnyOf(worked, refused))
				<< "with " << word << " at byte " << at;
			outcomes[outcome]++;
		}
	}
	EXPECT_GT(outcomes[worked], 0);
	EXPECT_GT(outcomes[refused], 0);
}

TEST(Damage, AnotherVersionAChangedSettingAndACutFileAreToldApart)
{
	const Wreck wreck;
	const std::string whole = contents_of(wreck.path);
	const size_t version_at = 8, hardware_at = whole.find("emulated");

	overwrite(wreck.path, version_at, "\x01");
	expect_refusal(wreck.name, LGPU_EDOMAIN, "another version of the library");
	overwrite(wreck.path, version_at, whole.substr(version_at, 1));
	overwrite(wreck.path, hardware_at, "E");
	expect_refusal(wreck.name, LGPU_EDOMAIN, "is damaged: its header");
	overwrite(wreck.path, hardware_at, "e");
	fs::resize_file(wreck.path, whole.size() - 1);
	expect_refusal(wreck.name, LGPU_EDOMAIN, "wrong size");
	for (const size_t size : { 100, 5, 0 }) {
		fs::resize_file(wreck.path, size);
		expect_refusal(wreck.name, LGPU_EDOMAIN, "is damaged");
	}
}

TEST(Damage, BusyTasksAreNotTakenForIt)
{
	const Entry entry;
	Child busy([&] {
		const Domain domain(free_running({ .name = entry.name.c_str(),
						   .flags = LGPU_DOMAIN_NO_CPU_PRIORITIES,
						   .max_tasks = 3,
						   .tokens_per_gpu = 2 }));
		std::list<Actor> actors;

		for (int i = 0; i < 3; i++)
			actors.emplace_back(domain, best_effort).begin([](lgpu_task *task) {
				while (!lgpu_token_acquire(task) && !lock_execute(task) &&
				       !unlock_execute(task) && !lgpu_token_release(task))
					;
				return 0;
			});
		pause();
	});

	ASSERT_TRUE(eventually([&] { return fs::exists(entry.path); }));
	for (int join = 0; join < 3 * trials; join++)
		ASSERT_OK(try_join(entry.name));
}

TEST(Access, APlantedLinkIsNeitherFollowedNorWrittenThrough)
{
	const Entry link, target;
	const lgpu_domain_params params = free_running({ .name = link.name.c_str() });
	lgpu_domain *domain = nullptr;

	fs::create_symlink(target.path, link.path);
	expect_refusal(link.name, ELOOP, "is a symbolic link");
	EXPECT_EQ(lgpu_domain_create(&domain, &params), -ELOOP);
	EXPECT_FALSE(fs::exists(target.path));
	EXPECT_TRUE(fs::is_symlink(link.path));
}

TEST(Access, AHardLinkDoesNotLeadIntoAnotherDomain)
{
	const Wreck other;
	const Entry link;

	fs::create_hard_link(other.path, link.path);
	expect_refusal(link.name, LGPU_EDOMAIN, "another domain's");
}

TEST(Access, APipeOrAFileThatAllMayWriteIsNotJoined)
{
	const Wreck open_to_all;
	const Entry pipe;

	ASSERT_EQ(mkfifo(pipe.path.c_str(), 0600), 0);
	expect_refusal(pipe.name, EACCES, "not a plain file");
	fs::permissions(open_to_all.path, fs::perms::others_write, fs::perm_options::add);
	expect_refusal(open_to_all.name, EACCES, "every user");
}

TEST(Access, TheUmaskOpensNoDomainToOthers)
{
	const group *own = getgrgid(getegid());
	const mode_t before = umask(0);
	const Entry closed, shared;
	const Domain first(free_running({ .name = closed.name.c_str() }));

	EXPECT_EQ(fs::status(closed.path).permissions(), fs::perms(0600));
	if (own) {
		const Domain other(
			free_running({ .name = shared.name.c_str(), .group = own->gr_name }));

		EXPECT_EQ(fs::status(shared.path).permissions(), fs::perms(0660));
	}
	umask(before);
}

TEST(Access, AThreadThatIsRealTimeAlreadyCanStartATask)
{
	const Domain domain(free_running());
	const sched_param lowest = { 1 }, none = { 0 };

	if (sched_setscheduler(0, SCHED_FIFO, &lowest))
		GTEST_SKIP() << "SCHED_FIFO is refused here";
	EXPECT_NO_THROW(run_a_job_in(domain.name()));
	sched_setscheduler(0, SCHED_OTHER, &none);
}

// The user is made up, so that no real one's default domain is touched.
TEST(Access, ADefaultDomainThatAnotherUserOfTheGroupMadeIsNotJoined)
{
	if (geteuid() || !getgrgid(nobody))
		GTEST_SKIP() << "becoming another user needs root";
	const uid_t user = 1'000'000'000 + getpid();
	const std::string name = "default-" + std::to_string(user);
	const Domain planted(
		free_running({ .name = name.c_str(), .group = getgrgid(nobody)->gr_name }));
	const int status = Child([&] {
				   if (setgid(nobody) || setuid(user))
					   _exit(refused);
				   unsetenv("LGPU_DOMAIN");
				   EXPECT_THROW(Task(nullptr, due_in(1)), std::runtime_error);
				   EXPECT_THAT(lgpu_last_error(), HasSubstr("is another user's"));
			   }).wait();

	if (status == refused)
		GTEST_SKIP() << "this user namespace has no such user";
	EXPECT_EQ(status, 0);
}

} // namespace
