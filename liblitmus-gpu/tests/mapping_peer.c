// SPDX-License-Identifier: MIT
/* Stands for a device's driver: maps the buffer that comes on standard input, and inverts it. */
#include <stdio.h>

#include <litmus_gpu_io.h>

int main(void)
{
	lgpu_mapping *mapping;
	unsigned char *memory, byte;

	if (lgpu_mapping_receive(&mapping, 0)) {
		fprintf(stderr, "%s\n", lgpu_last_error());
		return 1;
	}
	memory = lgpu_mapping_address(mapping);
	for (size_t i = 0; i < lgpu_mapping_size(mapping); i++) {
		lgpu_mapped_read(&byte, memory + i, 1);
		byte = ~byte;
		lgpu_mapped_write(memory + i, &byte, 1);
	}
	lgpu_mapping_close(mapping);
	return 0;
}
