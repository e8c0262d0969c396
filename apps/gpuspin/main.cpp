// SPDX-License-Identifier: MIT
#include "app_main.h"

int main(int argc, char **argv)
{
	return rtgpu::gpuspin_main(argc, argv);
}
