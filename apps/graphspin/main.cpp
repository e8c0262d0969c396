// SPDX-License-Identifier: MIT
#include "common/app_main.h"

int main(int argc, char **argv)
{
	return rtgpu::graphspin_main(argc, argv);
}
