// SPDX-License-Identifier: MIT
#include "domain/domain.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "domain/audit.h"
#include "posix/cluster.h"

#define SHARED_MAGIC UINT64_C(0x4d4f445550475452) /* "RTGPUDOM" */
#define SHARED_VERSION 12
#define PAGE 4096
#define DEFAULT_RING_EVENTS 32768
#define MAX_RING_EVENTS (1U << 24)
#define JOIN_ATTEMPTS 100

/* The domains that this process has open. */
static pthread_mutex_t registry_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lgpu_domain *registry;

static void lock_registry(void)
{
	pthread_mutex_lock(&registry_mutex);
}

static void unlock_registry(void)
{
	pthread_mutex_unlock(&registry_mutex);
}

/* A child inherits neither record locks nor threads, so it is no member, and must join afresh. */
static void forget_domains(void)
{
	static struct lgpu_domain *volatile inherited; /* still reachable, for leak checkers */

	inherited = registry ?: inherited;
	registry = NULL;
	unlock_registry();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(lock_registry, unlock_registry, forget_domains);
}

/* A program that exits without stopping its tasks leaves no file behind either. */
__attribute__((destructor)) static void leave_domains(void)
{
	if (pthread_mutex_trylock(&registry_mutex))
		return;
	for (struct lgpu_domain *domain = registry; domain; domain = domain->next) {
		segment_leave(&domain->segment);
		plugin_put_back(&domain->plugin);
	}
	unlock_registry();
}

static struct lgpu_domain **find(const char *name)
{
	struct lgpu_domain **link = &registry;

	while (*link && strcmp((*link)->segment.name, name) != 0)
		link = &(*link)->next;
	return link;
}

static bool is_open(const char *name)
{
	return *find(name);
}

static uint64_t pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) ? 0 : status.st_ino;
}

static bool is_ring_size(uint32_t events)
{
	return events && events <= MAX_RING_EVENTS && !(events & (events - 1));
}

static size_t ring_bytes(uint32_t events)
{
	return align_up(JOB_RING_RECORDS * sizeof(struct lgpu_trace_job) +
				INVOCATION_RING_RECORDS * sizeof(struct lgpu_trace_invocation) +
				events * sizeof(struct lgpu_trace_event),
			PAGE);
}

size_t domain_ring_bytes(const struct lgpu_domain *domain)
{
	return ring_bytes(domain->shared->ring_events);
}

struct tracer domain_tracer(const struct lgpu_domain *domain, unsigned int id)
{
	char *memory = (char *)domain->segment.memory + domain->rings_offset;
	struct lgpu_trace_job *jobs = (void *)(memory + id * domain_ring_bytes(domain));
	struct lgpu_trace_invocation *invocations = (void *)(jobs + JOB_RING_RECORDS);

	return (struct tracer){
		.event_ring = &domain->slots[id].events,
		.job_ring = &domain->slots[id].job_records,
		.invocation_ring = &domain->slots[id].invocations,
		.events = (struct lgpu_trace_event *)(invocations + INVOCATION_RING_RECORDS),
		.jobs = jobs,
		.invocations = invocations,
		.event_capacity = domain->shared->ring_events,
		.task = (uint16_t)id,
	};
}

char *domain_outlines(const struct lgpu_domain *domain)
{
	return (char *)domain->segment.memory + domain->segment.bytes - OUTLINE_RING_BYTES;
}

/* Cluster n's state starts at this offset, and the rings at that of the cluster past the last. */
static size_t cluster_offset(const struct platform *platform, unsigned int cluster)
{
	size_t offset = sizeof(struct shared) + platform->info.max_tasks * sizeof(struct slot);

	while (cluster--)
		offset += cluster_bytes(platform, cluster);
	return offset;
}

static size_t rings_offset(const struct platform *platform)
{
	return align_up(cluster_offset(platform, platform->info.clusters), PAGE);
}

static size_t segment_bytes(const struct platform *platform, uint32_t ring_events)
{
	return rings_offset(platform) + platform->info.max_tasks * ring_bytes(ring_events) +
	       OUTLINE_RING_BYTES;
}

static int attach(struct lgpu_domain *domain, bool initialise)
{
	struct shared *shared = domain->segment.memory;
	char *memory = (char *)shared + cluster_offset(&shared->platform, 0);
	int err = 0;

	domain->shared = shared;
	domain->slots = (struct slot *)(shared + 1);
	domain->rings_offset = rings_offset(&shared->platform);
	domain->clusters = calloc(shared->platform.info.clusters, sizeof(*domain->clusters));
	if (!domain->clusters)
		return refuse(ENOMEM);
	for (unsigned int i = 0; !err && i < shared->platform.info.clusters; i++) {
		err = cluster_attach(&domain->clusters[i], domain, i, memory, initialise);
		memory += cluster_bytes(&shared->platform, i);
	}
	return err;
}

/* FNV-1a */
static uint64_t hash_more(uint64_t hash, const void *bytes, size_t count)
{
	for (const unsigned char *byte = bytes; count--; byte++)
		hash = (hash ^ *byte) * UINT64_C(0x100000001b3);
	return hash;
}

static uint64_t seal_of(const struct shared *shared)
{
	uint64_t hash =
		hash_more(UINT64_C(0xcbf29ce484222325), shared, offsetof(struct shared, seal));

	hash = hash_more(hash, &shared->ring_events, sizeof(shared->ring_events));
	return hash_more(hash, &shared->platform, offsetof(struct platform, emulated));
}

static void initialise_shared(struct shared *shared, const struct shared *plan)
{
	struct slot *slots = (struct slot *)(shared + 1);

	memcpy(shared, plan, sizeof(*shared));
	shared->magic = SHARED_MAGIC;
	shared->version = SHARED_VERSION;
	shared->pid_namespace = pid_namespace();
	shared->seal = seal_of(shared);
	shared->end_ns = LGPU_FOREVER;
	if (shared->platform.info.flags & LGPU_DOMAIN_FREE_RUNNING)
		shared->start_ns = now_ns();
	shared_mutex_init(&shared->roster, false);
	for (unsigned int engine = 0; engine < MAX_ENGINES; engine++) {
		shared_mutex_init(&shared->platform.emulated[engine].busy, true);
		shared_mutex_init(&shared->platform.emulated[engine].background, true);
	}
	for (unsigned int id = 0; id < shared->platform.info.max_tasks; id++)
		shared_mutex_init(&slots[id].alive, false);
}

static int build(struct lgpu_domain *domain, const struct lgpu_domain_params *params)
{
	struct shared *plan = aligned_alloc(_Alignof(struct shared), sizeof(*plan));
	struct segment *segment = &domain->segment;
	int err;

	if (!plan)
		return refuse(ENOMEM);
	memset(plan, 0, sizeof(*plan));
	plan->ring_events = params->trace_events ?: DEFAULT_RING_EVENTS;
	err = is_ring_size(plan->ring_events) ?
		      platform_plan(&plan->platform, params, &domain->plugin, &plan->top_rank) :
		      fail(EINVAL, "trace_events must be a power of two, up to %u",
			   MAX_RING_EVENTS);
	if (!err) {
		memcpy(plan->platform.info.name, segment->name, LGPU_NAME_SIZE);
		segment_remove_orphans(is_open);
		err = segment_create(segment, segment_bytes(&plan->platform, plan->ring_events),
				     params->group);
	}
	err = err ?: segment_reserve(segment, 0, rings_offset(&plan->platform));
	if (!err)
		initialise_shared(segment->memory, plan);
	free(plan);
	err = err ?: attach(domain, true);
	return err || params->flags & LGPU_DOMAIN_PRIVATE ? err : segment_publish(segment);
}

/* @shared is the start of the segment, or a copy of that. */
static int check_header(const struct segment *segment, const struct shared *shared)
{
	bool has_magic = segment->bytes >= offsetof(struct shared, top_rank) &&
			 shared->magic == SHARED_MAGIC;

	if (has_magic && shared->version != SHARED_VERSION)
		return fail(
			LGPU_EDOMAIN,
			"another version of the library made the domain %s (layout %u, not %u): "
			"run all its programs with one version",
			segment->name, shared->version, SHARED_VERSION);
	if (!has_magic || segment->bytes < sizeof(*shared) || shared->seal != seal_of(shared) ||
	    !platform_is_sound(&shared->platform) || !is_ring_size(shared->ring_events))
		return refuse_damaged(segment, "its header is not what its creator wrote");
	if (segment->bytes != segment_bytes(&shared->platform, shared->ring_events))
		return refuse_damaged(segment, "its file has the wrong size");
	if (strncmp(shared->platform.info.name, segment->name, LGPU_NAME_SIZE) != 0)
		return refuse_damaged(segment, "its file is another domain's, linked or renamed");
	/* The mutexes and the scheduler calls name threads by their ids. */
	if (shared->pid_namespace != pid_namespace())
		return fail(EXDEV,
			    "the domain %s is in another PID namespace: run all its tasks "
			    "in one",
			    segment->name);
	return 0;
}

static int adopt(struct lgpu_domain *domain)
{
	int err = segment_open(&domain->segment);
	const struct shared *shared = domain->segment.memory;

	err = err ?: check_header(&domain->segment, shared) ?: audit_segment(&domain->segment);
	if (!err && shared->platform.info.backend == LGPU_BACKEND_LITMUS)
		err = plugin_open(&domain->plugin, &shared->platform.info, false);
	return err ?: attach(domain, false);
}

int domain_lay_out_mirror(struct lgpu_domain *mirror)
{
	struct shared *header = aligned_alloc(CACHE_LINE, sizeof(*header));
	struct segment *segment = &mirror->segment;
	int err;

	if (!header)
		return refuse(ENOMEM);
	memset(header, 0, sizeof(*header));
	if (pread(segment->fd, header, sizeof(*header), 0) < 0)
		header->magic = 0;
	err = check_header(segment, header);
	if (!err) {
		segment->memory = aligned_alloc(CACHE_LINE, rings_offset(&header->platform));
		err = segment->memory ? 0 : refuse(ENOMEM);
	}
	if (!err)
		memcpy(segment->memory, header, sizeof(*header));
	free(header);
	if (!err && attach(mirror, true))
		return refuse_damaged(segment, lgpu_last_error());
	return err;
}

/* A member lends its own descriptor, since closing another would end its membership. */
int domain_borrow_file(struct segment *segment, bool writable, struct stat *status)
{
	const struct lgpu_domain *joined;
	int err;

	lock_registry();
	joined = *find(segment->name);
	segment->fd = joined ? joined->segment.fd : -1;
	if (joined)
		err = fstat(segment->fd, status) ? fail_errno("cannot read the domain's size") : 0;
	else
		err = segment_open_outside(segment, writable, status);
	if (err)
		domain_return_file(segment);
	return err;
}

void domain_return_file(struct segment *segment)
{
	if (segment->fd >= 0 && !is_open(segment->name))
		close(segment->fd);
	segment->fd = -1;
	unlock_registry();
}

static void destroy(struct lgpu_domain *domain)
{
	if (domain->device)
		device_ops_of(domain_info(domain)->device)->close(domain->device);
	segment_close(&domain->segment);
	plugin_close(&domain->plugin);
	free(domain->clusters);
	free(domain);
}

/* Makes the domain if @params is given, or else opens it. The registry is locked. */
static int enrol(struct lgpu_domain **result, const char *name,
		 const struct lgpu_domain_params *params)
{
	struct lgpu_domain *domain = *find(name);
	int err;

	if (domain && params)
		return fail(EEXIST, "the domain %s is in use: choose another name", name);
	if (!domain) {
		domain = calloc(1, sizeof(*domain));
		if (!domain)
			return refuse(ENOMEM);
		domain->segment.fd = -1;
		domain->plugin = NO_PLUGIN;
		err = segment_set_name(&domain->segment, name);
		err = err ?: params ? build(domain, params) : adopt(domain);
		if (err) {
			destroy(domain);
			return err;
		}
		domain->next = registry;
		registry = domain;
	}
	domain->users++;
	*result = domain;
	return 0;
}

static int enrol_locked(struct lgpu_domain **domain, const char *name,
			const struct lgpu_domain_params *params)
{
	int err;

	if (!domain || !name)
		return fail(EINVAL, "a domain needs a name, and a place for its handle");
	lock_registry();
	err = enrol(domain, name, params);
	unlock_registry();
	return err;
}

int lgpu_domain_create(lgpu_domain **domain, const struct lgpu_domain_params *params)
{
	return enrol_locked(domain, params ? params->name : NULL, params);
}

int lgpu_domain_open(lgpu_domain **domain, const char *name)
{
	return enrol_locked(domain, name, NULL);
}

/* The domain of that name, or of $LGPU_DOMAIN, or else the user's default one, made if need be. */
int lgpu_domain_join(lgpu_domain **domain, const char *name)
{
	char default_name[LGPU_NAME_SIZE];
	struct lgpu_domain_params defaults = { default_name, .flags = LGPU_DOMAIN_FREE_RUNNING };
	int err = -EEXIST;

	name = name ?: getenv("LGPU_DOMAIN");
	if (name && *name)
		return lgpu_domain_open(domain, name);
	segment_default_name(default_name);
	/* Others may be making it, or leaving it last, at the same time. */
	for (int attempt = 0; err == -EEXIST && attempt < JOIN_ATTEMPTS; attempt++) {
		err = lgpu_domain_open(domain, default_name);
		if (err == -ENOENT)
			err = lgpu_domain_create(domain, &defaults);
	}
	return err;
}

void lgpu_domain_close(lgpu_domain *domain)
{
	if (!domain)
		return;
	lock_registry();
	if (*find(domain->segment.name) == domain && !--domain->users) {
		if (domain->recorder)
			lgpu_domain_record_end(domain);
		*find(domain->segment.name) = domain->next;
		destroy(domain);
	}
	unlock_registry();
}

int domain_get_device(struct lgpu_domain *domain, struct device **device)
{
	int err = 0;

	lock_registry();
	if (!domain->device)
		err = device_ops_of(domain_info(domain)->device)
			      ->open(&domain->device, &domain->shared->platform);
	*device = domain->device;
	unlock_registry();
	return err;
}

const struct lgpu_domain_info *lgpu_domain_get_info(const lgpu_domain *domain)
{
	return domain_info(domain);
}

const struct lgpu_gpu_info *lgpu_domain_get_gpu(const lgpu_domain *domain, unsigned int gpu)
{
	return gpu < domain_info(domain)->gpus ? &domain->shared->platform.gpus[gpu] : NULL;
}
