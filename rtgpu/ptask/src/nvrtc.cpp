// SPDX-License-Identifier: MIT
#include "nvrtc.hpp"

#include <cstdlib>

#include <dlfcn.h>

#include "driver.hpp"
#include "errors.hpp"

namespace ptask::detail {
namespace {

struct Nvrtc {
	PTASK_NVRTC_FUNCTIONS(PTASK_POINTER)
};

void *open_library()
{
	if (const char *path = secure_getenv("PTASK_NVRTC"))
		return dlopen(path, RTLD_NOW);
	for (const char *name : { "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so",
				  "/usr/local/cuda/lib64/libnvrtc.so" })
		if (void *library = dlopen(name, RTLD_NOW))
			return library;
	return nullptr;
}

Nvrtc load_nvrtc()
{
	void *library = open_library();
	Nvrtc table{};

	if (!library || find_symbols(library, { PTASK_NVRTC_FUNCTIONS(PTASK_SYMBOL) }))
		throw Error(ENOTSUP, "a kernel's source needs NVRTC: install the CUDA toolkit, "
				     "or set PTASK_NVRTC to the path of libnvrtc.so");
	return table;
}

std::string fetch(void *program, int (*get_size)(void *, size_t *), int (*get)(void *, char *))
{
	size_t size = 0;

	get_size(program, &size);
	std::string bytes(size, '\0');
	get(program, bytes.data());
	return bytes;
}

} // namespace

Image compile(const Kernel &kernel, const std::string &file, int architecture, bool is_portable)
{
	static const Nvrtc nvrtc = load_nvrtc();
	const std::string target =
		(is_portable ? "-arch=compute_" : "-arch=sm_") + std::to_string(architecture);
	std::vector<const char *> options = { target.c_str() };
	const char *lowered = nullptr;
	void *program = nullptr;

	for (const std::string &option : kernel.options)
		options.push_back(option.c_str());
	if (nvrtc.nvrtcCreateProgram(&program, kernel.source.c_str(), file.c_str(), 0, nullptr,
				     nullptr))
		throw Error(ENOMEM, "NVRTC cannot take the source");
	const std::unique_ptr<void *, int (*)(void **)> owner(&program, nvrtc.nvrtcDestroyProgram);

	// By this, a kernel needs no extern "C", and may be a template's instance.
	nvrtc.nvrtcAddNameExpression(program, kernel.entry.c_str());
	if (nvrtc.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) ||
	    nvrtc.nvrtcGetLoweredName(program, kernel.entry.c_str(), &lowered)) {
		const std::string log =
			fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);

		refuse("its source does not compile:\n" + log.substr(0, log.find('\0')));
	}
	return { is_portable ? fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX) :
			       fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN),
		 lowered };
}

} // namespace ptask::detail
