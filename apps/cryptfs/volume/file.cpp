// SPDX-License-Identifier: MIT
#include "volume/file.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <mutex>

#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

namespace rtgpu::cryptfs {
namespace {

constexpr off_t max_size = INT64_MAX - 2 * StoredFile::overhead_bytes;
constexpr char magic[8] = { 'c', 'r', 'y', 'p', 't', 'f', 's', '1' };

struct Header {
	char magic[8];
	Nonce nonce;
};

off_t block_start(off_t offset)
{
	return offset - offset % block_bytes;
}

off_t block_end(off_t offset)
{
	return block_start(offset + block_bytes - 1);
}

// Unless the disk fails, a transfer is short only where the file is damaged.
int all_of(size_t size, ssize_t transferred)
{
	return transferred < 0 ? -errno : size_t(transferred) == size ? 0 : -EIO;
}

} // namespace

int StoredFile::load_header()
{
	struct stat status;
	Header header;

	if (fstat(fd, &status))
		return -errno;
	file_size = size_of(status.st_size);
	if (!status.st_size)
		return 0;
	if (const int err = all_of(sizeof(header), pread(fd, &header, sizeof(header), 0)))
		return err;
	nonce = header.nonce;
	return std::memcmp(header.magic, magic, sizeof(magic)) ? -EIO : 0;
}

int StoredFile::store_header()
{
	Header header;

	if (const int err = all_of(sizeof(nonce), getrandom(&nonce, sizeof(nonce), 0)))
		return err;
	std::memcpy(header.magic, magic, sizeof(magic));
	header.nonce = nonce;
	return all_of(sizeof(header), pwrite(fd, &header, sizeof(header), 0));
}

int StoredFile::set_size(off_t size) const
{
	return ftruncate(fd, size ? size + overhead_bytes : 0) ? -errno : 0;
}

void StoredFile::turn(Direction direction, const unsigned char *from, off_t start, off_t end)
{
	cipher.turn({ direction, nonce, uint64_t(start / block_bytes),
		      uint32_t((end - start) / block_bytes) },
		    from);
}

// The plain block at @offset, with zeros past the file's end.
int StoredFile::load_block(off_t offset, unsigned char *to)
{
	std::memset(to, 0, block_bytes);
	if (offset >= file_size)
		return 0;
	if (const int err = all_of(block_bytes, pread(fd, to, block_bytes, header_bytes + offset)))
		return err;
	turn(decrypt, to, offset, offset + block_bytes);
	std::memset(to, 0, block_bytes);
	std::memcpy(to, cipher.buffer(), std::min<off_t>(block_bytes, file_size - offset));
	return 0;
}

// Makes all that is stored past the size read as zeros. A hole there stays one.
int StoredFile::clear_slack()
{
	const off_t start = block_start(file_size);
	const size_t size = file_size + block_bytes - start;
	unsigned char stored[2 * block_bytes], cleared[2 * block_bytes] = {};

	if (const int err = all_of(size, pread(fd, stored, size, header_bytes + start)))
		return err;
	if (start < file_size && std::memcmp(stored, cleared, block_bytes) != 0) {
		if (const int err = load_block(start, cleared))
			return err;
		turn(encrypt, cleared, start, start + block_bytes);
		std::memcpy(cleared, cipher.buffer(), block_bytes);
	}
	if (!std::memcmp(stored, cleared, size))
		return 0;
	return all_of(size, pwrite(fd, cleared, size, header_bytes + start));
}

// Before a change that leaves the bytes up to @offset as they are, or as zeros.
int StoredFile::prepare_to_reach(off_t offset)
{
	if (!file_size) {
		const int err = set_size(0);

		return err ? err : store_header();
	}
	return offset > file_size ? clear_slack() : 0;
}

ssize_t StoredFile::read(const unsigned char *&data, size_t size, off_t offset)
{
	if (offset < 0 || size > max_request_bytes)
		return -EINVAL;
	std::shared_lock reading(lock);

	data = cipher.buffer() + offset % block_bytes;
	if (const int err = load_header())
		return err;
	if (offset >= file_size || !size)
		return 0;
	size = std::min<off_t>(size, file_size - offset);
	const off_t start = block_start(offset), end = block_end(offset + size);

	if (const int err = all_of(end - start,
				   pread(fd, cipher.buffer(), end - start, header_bytes + start)))
		return err;
	reading.unlock();
	turn(decrypt, cipher.buffer(), start, end);
	return size;
}

// Returns how many of the bytes are now in the file.
ssize_t StoredFile::store(const unsigned char *data, size_t size, off_t offset)
{
	const off_t reach = offset + size, start = block_start(offset), end = block_end(reach);
	const off_t last = end - block_bytes, stop = reach > file_size ? reach + block_bytes : end;
	unsigned char *const buffer = cipher.buffer();

	if (start != offset || end != reach) {
		unsigned char head[block_bytes] = {}, tail[block_bytes] = {};
		const bool keeps_tail = reach < std::min(end, file_size);
		int err = 0;

		if (start != offset || (keeps_tail && last == start))
			err = load_block(start, head);
		if (!err && keeps_tail && last != start)
			err = load_block(last, tail);
		if (err)
			return err;
		std::memcpy(buffer + (last - start), tail, block_bytes);
		std::memcpy(buffer, head, block_bytes);
		std::memcpy(buffer + (offset - start), data, size);
		data = buffer;
	}
	turn(encrypt, data, start, end);
	std::memset(buffer + (end - start), 0, stop - end);
	off_t cut = start;
	ssize_t written = 1;

	// A short write does not say why, and the one after it does.
	while (cut < stop && written > 0) {
		written = pwrite(fd, buffer + (cut - start), stop - cut, header_bytes + cut);
		cut += std::max<ssize_t>(written, 0);
	}
	const off_t new_size = std::max(file_size, cut - block_bytes);
	const off_t reached = std::min({ reach, block_start(cut), new_size });

	return reached > offset ? reached - offset : written < 0 ? -errno : -EIO;
}

ssize_t StoredFile::write(const unsigned char *data, size_t size, off_t offset)
{
	if (offset < 0 || size > max_request_bytes)
		return -EINVAL;
	if (offset > max_size - off_t(size))
		return -EFBIG;
	if (!size)
		return 0;
	const std::lock_guard writing(lock);

	if (const int err = load_header())
		return err;
	const int err = prepare_to_reach(offset);
	const ssize_t result = err ? err : store(data, size, offset);

	if (result < 0 && offset + off_t(size) > file_size)
		set_size(file_size);
	return result;
}

int StoredFile::truncate(off_t size)
{
	if (size < 0 || size > max_size)
		return size < 0 ? -EINVAL : -EFBIG;
	const std::lock_guard writing(lock);
	int err = size ? load_header() : 0; // even a damaged file can be emptied

	if (!err && size)
		err = prepare_to_reach(size);
	return err ? err : set_size(size);
}

off_t StoredFile::seek(off_t offset, int whence)
{
	const std::shared_lock reading(lock);

	if (const int err = load_header())
		return err;
	if (offset < 0 || offset >= file_size)
		return -ENXIO;
	const off_t found = lseek(fd, header_bytes + offset, whence);

	if (found < 0)
		return -errno;
	if (found - header_bytes < file_size)
		return found - header_bytes;
	return whence == SEEK_HOLE ? file_size : -ENXIO;
}

} // namespace rtgpu::cryptfs
