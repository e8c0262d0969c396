// SPDX-License-Identifier: MIT
#include "volume/volume.h"

#include "common/error.h"

#include <dirent.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace rtgpu::cryptfs {
namespace {

using Header = Volume::Header;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(Header) == 120);

constexpr Header model = { "cryptfs", 1, 0, 8, 1 };

struct Derived {
	Key key;
	unsigned char verifier[sizeof(Header::verifier)];
};

void derive(const Header &header, std::string_view passphrase, Derived &derived)
{
	if (!EVP_PBE_scrypt(passphrase.data(), passphrase.size(), header.salt, sizeof(header.salt),
			    uint64_t(1) << header.cost, header.block_size, header.parallelism,
			    UINT64_MAX, reinterpret_cast<unsigned char *>(&derived),
			    sizeof(derived)))
		throw Failure("cannot derive the key, which takes " +
			      std::to_string(1 << (header.cost - 10)) + " MiB of memory");
}

Header with_checksum(Header header)
{
	if (!EVP_Digest(&header, offsetof(Header, checksum), header.checksum, nullptr, EVP_sha256(),
			nullptr))
		throw Failure("OpenSSL's SHA-256 failed");
	return header;
}

Header make_header(std::string_view passphrase, int cost)
{
	Header header = model;
	Secret<Derived> derived;

	header.cost = cost;
	if (RAND_bytes(header.salt, sizeof(header.salt)) != 1)
		throw Failure("OpenSSL has no random bytes for a salt");
	derive(header, passphrase, derived);
	std::memcpy(header.verifier, derived.verifier, sizeof(header.verifier));
	return with_checksum(header);
}

void check_header(const Header &header, bool is_whole, const std::string &name)
{
	const bool is_ours = !std::memcmp(header.magic, model.magic, sizeof(model.magic));
	const Header sealed = with_checksum(header);

	if (is_ours && header.format > model.format)
		throw BadInput(name + " is of format " + std::to_string(header.format) +
			       ", which needs a later cryptfs");
	if (!is_ours || !is_whole || std::memcmp(&sealed, &header, sizeof(header)) != 0 ||
	    header.format != model.format || header.cost < Volume::min_cost ||
	    header.cost > Volume::max_cost || header.block_size != model.block_size ||
	    header.parallelism != model.parallelism)
		throw BadInput(name + " is damaged; put a copy of it back");
}

// An unmount returns before its server has let go of the GPU, and then of the volume.
bool claim(int header_file)
{
	constexpr unsigned int pause_us = 20'000, attempts = 100;

	for (unsigned int attempt = 0; attempt < attempts; attempt++) {
		if (!flock(header_file, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK)
			return true;
		usleep(pause_us);
	}
	return false;
}

BadInput refused(const std::string &what)
{
	return BadInput(what + ": " + describe_errno(errno));
}

} // namespace

void Volume::check_vacant(const std::string &path)
{
	const std::unique_ptr<DIR, void (*)(DIR *)> folder(opendir(path.c_str()),
							   [](DIR *open) { closedir(open); });

	if (!folder && errno == ENOENT)
		return;
	if (!folder)
		throw refused("cannot make a volume in " + path);
	// NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): an open folder has a descriptor
	if (!faccessat(dirfd(folder.get()), header_name, F_OK, 0))
		throw BadInput(path + " is a volume already, and stays as it is");
	while (const dirent *entry = readdir(folder.get()))
		if (const std::string_view name = entry->d_name;
		    name != "." && name != ".." && name != "lost+found")
			throw BadInput(path + " is not empty; give a new folder, and copy " +
				       "files into its mount to encrypt them");
}

void Volume::create(const std::string &path, std::string_view passphrase, int cost)
{
	check_vacant(path);
	const Header header = make_header(passphrase, cost);

	if (mkdir(path.c_str(), 0700) && errno != EEXIST)
		throw refused("cannot make " + path);
	const Descriptor folder(open(path.c_str(), O_DIRECTORY | O_CLOEXEC));

	// Of two who race here, one makes the tree.
	if (folder < 0 || mkdirat(folder, tree_name, 0700))
		throw refused("cannot make a volume in " + path);
	const Descriptor file(
		openat(folder, header_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400));

	if (file >= 0 && write(file, &header, sizeof(header)) == sizeof(header) && !fsync(file) &&
	    !fsync(folder))
		return;
	const std::string cause = describe_errno(errno);

	if (file >= 0)
		unlinkat(folder, header_name, 0);
	unlinkat(folder, tree_name, AT_REMOVEDIR);
	throw Failure("cannot write " + path + "/" + header_name + ": " + cause);
}

Volume::Volume(const std::string &folder_path) : path(folder_path)
{
	const std::string header_path = path + "/" + header_name,
			  tree_path = path + "/" + tree_name;
	char beyond;

	header_file = Descriptor(open(header_path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	if (header_file < 0 && (errno == ENOENT || errno == ENOTDIR))
		throw BadInput(path + " is not a volume, as it has no " + header_name +
			       "; cryptfs init makes one");
	if (header_file < 0)
		throw refused("cannot open " + header_path);
	const ssize_t got = read(header_file, &header, sizeof(header));

	if (got < 0)
		throw refused("cannot read " + header_path);
	check_header(header, got == sizeof(header) && !read(header_file, &beyond, 1), header_path);
	if (!claim(header_file))
		throw BadInput(path + " is mounted already");
	tree = Descriptor(open(tree_path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (tree < 0)
		throw refused("cannot open " + tree_path);
}

void Volume::unlock(std::string_view passphrase)
{
	Secret<Derived> derived;

	derive(header, passphrase, derived);
	if (CRYPTO_memcmp(derived.verifier, header.verifier, sizeof(header.verifier)))
		throw BadInput("wrong passphrase for " + path);
	std::memcpy(key.bytes, derived.key.bytes, sizeof(key.bytes));
}

} // namespace rtgpu::cryptfs
