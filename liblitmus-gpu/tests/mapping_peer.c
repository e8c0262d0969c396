// SPDX-License-Identifier: MIT
/*
 * Inverts the buffer that comes on standard input: as a device's driver that maps it, or as a
 * member of the domain that is named, through the pinned buffer that follows it.
 */
#include <stdio.h>
#include <stdlib.h>

#include <litmus_gpu_io.h>
#include <litmus_gpu_shared.h>

#define SHARED_BYTES 5000

static void check(int err)
{
	if (err) {
		fprintf(stderr, "%s\n", lgpu_last_error());
		exit(1);
	}
}

static void invert_shared(const char *name)
{
	struct lgpu_task_params params = { .domain = name, .release = LGPU_BEST_EFFORT };
	lgpu_buffer *device, *host;
	unsigned char *memory;
	lgpu_domain *domain;
	lgpu_task *task;

	check(lgpu_domain_join(&domain, name));
	params.gpu = lgpu_domain_get_info(domain)->gpus;
	check(lgpu_shared_receive(domain, &device, 1U << (params.gpu - 1), 0));
	check(lgpu_shared_receive(domain, &host, 1U << (params.gpu - 1), 0));
	check(lgpu_task_start(&task, &params) ?: lgpu_job_wait(task) ?: lgpu_token_acquire(task));
	check(lgpu_copy_pieces(task, LGPU_OUT,
			       &(struct lgpu_piece){ host, 0, device, 0, SHARED_BYTES }, 1));
	memory = lgpu_shared_host_address(host);
	for (size_t i = 0; i < SHARED_BYTES; i++)
		memory[i] = ~memory[i];
	check(lgpu_copy_in(task, device, memory, SHARED_BYTES) ?: lgpu_task_stop(task));
	lgpu_domain_close(domain);
	lgpu_shared_destroy(device);
	lgpu_shared_destroy(host);
}

int main(int argc, char **argv)
{
	lgpu_mapping *mapping;
	unsigned char *memory, byte;

	if (argc > 1) {
		invert_shared(argv[1]);
		return 0;
	}
	check(lgpu_mapping_receive(&mapping, 0));
	memory = lgpu_mapping_address(mapping);
	for (size_t i = 0; i < lgpu_mapping_size(mapping); i++) {
		lgpu_mapped_read(&byte, memory + i, 1);
		byte = ~byte;
		lgpu_mapped_write(memory + i, &byte, 1);
	}
	lgpu_mapping_close(mapping);
	return 0;
}
