// SPDX-License-Identifier: MIT
// xform and filter as modules, which know nothing of each other. So each takes its input from the
// host, and brings its result back there. That lasts until the next call.
#pragma once

#include "core/calibration.h"
#include "device/gpu.h"

namespace rtgpu::gesture {

class Module {
public:
	enum class Kind { xform, filter };

	Module(Kind what, const Calibration &calibration, Gpu &on)
		: input_bytes(what == Kind::xform ? calibration.pair_bytes() :
						    calibration.raw_cloud_bytes()),
		  output_bytes(what == Kind::xform ? calibration.raw_cloud_bytes() :
						     calibration.cloud_bytes()),
		  kind(what), projections{ calibration.projection(0), calibration.projection(1) },
		  gpu(on), input(gpu.allocate(input_bytes)), output(gpu.allocate(output_bytes)),
		  result(gpu.pin(output_bytes))
	{
	}

	const void *operator()(const void *pinned)
	{
		gpu.begin(0);
		gpu.copy_in(input, pinned, input_bytes);
		if (kind == Kind::xform)
			gpu.transform(projections, input, output);
		else
			gpu.filter(projections[0].grid, input, output);
		gpu.copy_out(result, output, output_bytes);
		gpu.end();
		gpu.wait(0);
		return result;
	}

	const size_t input_bytes, output_bytes;

private:
	Kind kind;
	Projection projections[camera_count];
	Gpu &gpu;
	Gpu::Buffer input, output;
	void *result;
};

} // namespace rtgpu::gesture
