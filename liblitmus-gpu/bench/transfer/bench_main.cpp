// SPDX-License-Identifier: MIT
// Chunked copies, small writes and the choice of method, each beside its baseline.
#include "figures.h"
#include "on_card.h"
#include "table.h"

using namespace bench;

namespace {

Result measure()
{
	const TableElsewhere none; // the user's own table is neither read nor replaced
	const lgpu_device device = device_named("auto");
	Result result{ "transfer" };

	if (device == LGPU_DEVICE_CUDA)
		require_nvcc();
	else
		result.notes.emplace_back(
			"The device is emulated, and the sizes are smaller: these "
			"are not a GPU's figures.");
	measure_chunks(device, result);
	measure_choice(device, result);
	return result;
}

} // namespace

int main()
{
	return report(measure);
}
