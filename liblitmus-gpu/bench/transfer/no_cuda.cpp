// SPDX-License-Identifier: MIT
#include "on_card.h"

namespace bench {

void require_nvcc()
{
	throw std::runtime_error(
		"on a card this needs CUDA code: run make again with nvcc on PATH");
}

int launch_matrix(const MatrixWork &, void *)
{
	return -LGPU_EDEVICE;
}

void plain_copy(void *, void *, lgpu_direction, size_t, size_t)
{
	require_nvcc();
}

} // namespace bench
