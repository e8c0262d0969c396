// SPDX-License-Identifier: MIT
#include "programs.hpp"

#include "core.hpp"
#include "errors.hpp"
#include "nvrtc.hpp"

namespace ptask::detail {
namespace {

// Calls @action with each GPU's card, in that GPU's context.
template <typename Action>
void on_each_gpu(const Flow &flow, Action action)
{
	for (uint64_t gpus = flow.gpus; gpus; gpus &= gpus - 1) {
		const InContext entered(flow.core->contexts[std::countr_zero(gpus)]);
		int card = 0;

		check_cuda(driver().cuCtxGetDevice(&card), "cannot find a GPU's card");
		action(card);
	}
}

void check_arguments(const Node &node)
{
	size_t count = 0, offset = 0, bytes = 0;

	for (; !driver().cuKernelGetParamInfo(node.handle, count, &offset, &bytes); count++)
		if (count < node.arguments.size() && bytes != node.arguments[count].bytes())
			refuse("its kernel's argument " + std::to_string(count + 1) + " has " +
			       std::to_string(bytes) + " bytes, but is given " +
			       std::to_string(node.arguments[count].bytes()));
	if (count != node.arguments.size())
		refuse("its kernel takes " + std::to_string(count) + " arguments, but is given " +
		       std::to_string(node.arguments.size()));
}

// The limit is the kernel's, which other ptasks may share, so it is only ever raised.
void allow_shared_memory(const Node &node, int card)
{
	const auto wanted = static_cast<int>(node.call.geometry.shared_bytes);
	int allowed = 0;

	driver().cuKernelGetAttribute(&allowed, abi::most_dynamic_shared_bytes, node.handle, card);
	if (wanted > allowed)
		check_cuda(driver().cuKernelSetAttribute(abi::most_dynamic_shared_bytes, wanted,
							 node.handle, card),
			   "its kernel cannot have that much shared memory");
}

} // namespace

Programs::~Programs()
{
	for (void *library : libraries)
		driver().cuLibraryUnload(library);
}

std::set<int> Programs::architectures() const
{
	std::set<int> found;

	on_each_gpu(flow, [&](int card) {
		int major = 0, minor = 0;

		driver().cuDeviceGetAttribute(&major, abi::capability_major, card);
		driver().cuDeviceGetAttribute(&minor, abi::capability_minor, card);
		found.insert(10 * major + minor);
	});
	return found;
}

void *Programs::load_image(const std::string &image, const std::string &entry)
{
	void *library = nullptr, *kernel = nullptr;

	check_cuda(driver().cuLibraryLoadData(&library, image.c_str(), nullptr, nullptr, 0, nullptr,
					      nullptr, 0),
		   "its image cannot be loaded");
	libraries.push_back(library);
	if (driver().cuLibraryGetKernel(&kernel, library, entry.c_str()))
		refuse("its image has no kernel called " + entry + "; is that extern \"C\"?");
	return kernel;
}

void *Programs::find(const Node &node)
{
	const InContext entered(flow.core->contexts[std::countr_zero(flow.gpus)]);
	const Kernel &code = node.kernel;

	if (code.compiled) {
		void *kernel = code.compiled();

		if (!kernel)
			throw Error(EIO,
				    "the CUDA runtime has no code of its kernel for this card");
		return kernel;
	}
	std::vector<std::string> key = code.options;

	key.insert(key.end(), { code.image, code.source, code.entry });
	void *&kernel = kernels[key];
	if (!kernel && code.source.empty()) {
		kernel = load_image(code.image, code.entry);
	} else if (!kernel) {
		const std::set<int> cards = architectures();
		const Image image = compile(code, node.name, *cards.begin(), cards.size() > 1);

		kernel = load_image(image.bytes, image.entry);
	}
	return kernel;
}

void Programs::load(Node &node)
{
	node.handle = find(node);
	on_each_gpu(flow, [&](int card) {
		void *function = nullptr;

		// Now, and not in its first launch, which would stall the card's other users.
		check_cuda(driver().cuKernelGetFunction(&function, node.handle),
			   "its kernel cannot be loaded");
		allow_shared_memory(node, card);
		check_arguments(node);
	});
}

} // namespace ptask::detail
