// SPDX-License-Identifier: MIT
#include "volume/passphrase.h"

#include "common/error.h"
#include "volume/descriptor.h"

#include <cstring>

#include <fcntl.h>
#include <openssl/evp.h>

namespace rtgpu::cryptfs {
namespace {

// Random bytes would be cut at their first newline, and leave a short passphrase unnoticed.
void check(std::string_view text, const std::string &source)
{
	if (text.empty())
		throw BadInput(source + ": the passphrase is empty");
	if (text.size() > Passphrase::max_bytes)
		throw BadInput(source + ": the passphrase is longer than " +
			       std::to_string(Passphrase::max_bytes) + " bytes");
	for (const unsigned char c : text)
		if (c < ' ' && c != '\t')
			throw BadInput(source + ": the passphrase has a control character; " +
				       "give a line of text in UTF-8");
}

} // namespace

void Passphrase::read(int fd, const std::string &source)
{
	constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

	for (size = 0; size < sizeof(bytes); size++) {
		const ssize_t got = ::read(fd, bytes + size, 1);

		if (got < 0)
			throw BadInput(source +
				       ": cannot read the passphrase: " + describe_errno(errno));
		if (!got || bytes[size] == '\n' || bytes[size] == '\r')
			break;
	}
	if (std::string_view(*this).starts_with(byte_order_mark)) {
		size -= byte_order_mark.size();
		std::memmove(bytes, bytes + byte_order_mark.size(), size);
	}
	check(*this, source);
}

void Passphrase::ask(const char *prompt)
{
	// OpenSSL would turn to standard input.
	if (Descriptor(open("/dev/tty", O_RDWR | O_CLOEXEC)) < 0)
		throw BadInput("there is no terminal to ask for the passphrase; "
			       "give --passphrase-file or --passphrase-fd");
	if (EVP_read_pw_string(bytes, sizeof(bytes) - 1, prompt, 0))
		throw BadInput("the terminal gave no passphrase");
	size = std::strlen(bytes);
	check(*this, "the terminal");
}

} // namespace rtgpu::cryptfs
