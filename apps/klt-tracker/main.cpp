// SPDX-License-Identifier: MIT
#include "app_main.h"

int main(int argc, char **argv)
{
	return rtgpu::klt_tracker_main(argc, argv);
}
