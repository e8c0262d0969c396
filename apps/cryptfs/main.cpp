// SPDX-License-Identifier: MIT
// The cryptfs command.
#include "app_main.h"
#include "common/options.h"
#include "common/text.h"
#include "mount/server.h"
#include "volume/passphrase.h"

#include <climits>
#include <cstdio>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <syslog.h>

namespace rtgpu::cryptfs {
namespace {

constexpr char usage[] = R"(Usage: cryptfs init VOLUME [OPTION]...
       cryptfs mount VOLUME MOUNTPOINT [OPTION]...

A FUSE file system that encrypts files' contents with AES-256-XTS on the GPU, each request at
the nice value of its client. It is a case study in scheduling: it has no integrity protection,
and hides neither names nor sizes.

init makes a volume in a new or empty folder. mount serves it until `fusermount3 -u MOUNTPOINT`,
Ctrl-C or SIGTERM. Both ask for the passphrase at the terminal, unless one of these is given:
  --passphrase-file FILE  its first line
  --passphrase-fd N       the first line from that descriptor; 0 is standard input

init
  --cost N                deriving the key takes 2^N KiB, 10 to 22 [17]

mount
  --cipher gpu|cpu        the CUDA kernel (emulated without a card), or OpenSSL [gpu]
  --threads N             requests served at once, 1 to 32 [4]
  --background            return once the volume is mounted

  -h, --help              show this text

Example
  cryptfs init vault && mkdir plain
  cryptfs mount vault plain --background
  nice cp -r ~/photos plain
  fusermount3 -u plain

Exit status: 0 done, 2 bad input or a wrong passphrase, 3 the mount or the GPU failed.
)";

struct Options {
	std::vector<std::string> folders;
	std::optional<std::string> passphrase_file;
	std::optional<int> passphrase_fd;
	int cost = Volume::default_cost;
	int threads = 4;
	bool on_gpu = true;
	bool in_background = false;
};

using Rule = OptionRule<Options>;

constexpr Rule from_file = { "--passphrase-file",
			     [](Options &o, OptionValue v) { o.passphrase_file = v.text; } };
constexpr Rule from_fd = { "--passphrase-fd", [](Options &o, OptionValue v) {
				  o.passphrase_fd = v.integer(0, INT_MAX);
			  } };

constexpr Rule init_rules[] = {
	from_file,
	from_fd,
	{ "--cost", [](Options &o,
		       OptionValue v) { o.cost = v.integer(Volume::min_cost, Volume::max_cost); } },
};

constexpr Rule mount_rules[] = {
	from_file,
	from_fd,
	{ "--cipher",
	  [](Options &o, OptionValue v) {
		  if (v.text != "gpu" && v.text != "cpu")
			  throw v.is_not("gpu or cpu");
		  o.on_gpu = v.text == "gpu";
	  } },
	{ "--threads", [](Options &o, OptionValue v) { o.threads = v.integer(1, 32); } },
	{ "--background", [](Options &o, OptionValue) { o.in_background = true; }, true },
};

template <size_t count>
Options parse(std::span<char *const> words, const Rule (&rules)[count], size_t folders,
	      const char *synopsis)
{
	Options options;

	while (!words.empty()) {
		const std::string_view word = words[0];

		words = words.subspan(1);
		if (word.starts_with('-'))
			take_option(options, rules, word, words);
		else if (word.empty())
			throw BadInput("a folder's name is empty");
		else
			options.folders.emplace_back(word);
	}
	if (options.folders.size() != folders)
		throw BadInput(std::string("give ") + synopsis + "; --help has an example");
	if (options.passphrase_file && options.passphrase_fd)
		throw BadInput("give --passphrase-file or --passphrase-fd, not both");
	return options;
}

void get_passphrase(const Options &options, bool is_new, Passphrase &passphrase)
{
	if (const auto &path = options.passphrase_file) {
		const Descriptor file(open(path->c_str(), O_RDONLY | O_CLOEXEC));

		if (file < 0)
			throw BadInput("cannot open " + *path + ": " + describe_errno(errno));
		return passphrase.read(file, *path);
	}
	if (const auto fd = options.passphrase_fd)
		return passphrase.read(*fd, "descriptor " + std::to_string(*fd));
	passphrase.ask(is_new ? "New passphrase: " : "Passphrase: ");
	if (is_new) {
		Secret<Passphrase> again;

		again.ask("Once more: ");
		if (std::string_view(again) != std::string_view(passphrase))
			throw BadInput("the two passphrases differ");
	}
}

void init(const Options &options)
{
	const std::string &path = options.folders[0];
	Secret<Passphrase> passphrase;

	Volume::check_vacant(path);
	get_passphrase(options, true, passphrase);
	Volume::create(path, passphrase, options.cost);
	std::printf("Made the volume %s. Without the passphrase and its %s, nothing can read it.\n",
		    printable(path).c_str(), Volume::header_name);
}

std::string resolve_folder(const std::string &path)
{
	char resolved[PATH_MAX];

	if (realpath((path + "/").c_str(), resolved) &&
	    Descriptor(open(resolved, O_DIRECTORY | O_CLOEXEC)) >= 0)
		return resolved;
	throw BadInput(path + ": " +
		       (errno == ENOTCONN ? "its server has died; clear it with fusermount3 -u" :
			errno == ENOENT	  ? "there is no such folder; make it first" :
					    describe_errno(errno)));
}

// The parent ends as the child does, or with 0 once that writes to the descriptor returned.
Descriptor go_to_background(Volume &volume)
{
	int ends[2], status = 0;
	const pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	char byte;

	if (child < 0)
		throw Failure("cannot go to the background: " + describe_errno(errno));
	close(ends[child ? 1 : 0]);
	if (!child)
		return Descriptor(ends[1]);
	explicit_bzero(volume.key.bytes, sizeof(volume.key.bytes));
	if (read(ends[0], &byte, 1) == 1)
		_exit(exit_done);
	waitpid(child, &status, 0);
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : exit_failed);
}

bool is_detached;

// Lets go of the terminal, and of pipes whose readers wait for their end.
void detach(int parent)
{
	const Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));

	is_detached = true;
	setsid();
	for (int fd = 0; fd < 3 && null >= 0; fd++)
		dup2(null, fd);
	if (chdir("/") || write(parent, "", 1) != 1)
		throw Failure("cannot go to the background: " + describe_errno(errno));
}

void unlock(Volume &volume, const Options &options)
{
	Secret<Passphrase> passphrase;

	get_passphrase(options, false, passphrase);
	volume.unlock(passphrase);
}

void mount(const Options &options)
{
	// Else the number might come to be one of the volume's own.
	if (const auto fd = options.passphrase_fd; fd && fcntl(*fd, F_GETFD) < 0)
		throw BadInput("descriptor " + std::to_string(*fd) + " is not open");
	Volume volume(options.folders[0]);
	Service service = { resolve_folder(options.folders[1]), unsigned(options.threads) };

	// The server would wait for itself.
	if ((service.mount_point + "/").starts_with(resolve_folder(volume.path) + "/"))
		throw BadInput(options.folders[1] + " is in the volume; mount it elsewhere");
	unlock(volume, options);
	const Descriptor parent = options.in_background ? go_to_background(volume) : Descriptor();

	service.make_cipher = [&] {
		return options.on_gpu ? make_gpu_cipher(volume.key, nullptr) :
					make_cpu_cipher(volume.key);
	};
	service.on_mounted = [&](const char *hardware) {
		std::printf("Mounted %s at %s, with AES-256-XTS on %s.\n",
			    printable(volume.path).c_str(), printable(options.folders[1]).c_str(),
			    hardware);
		std::fflush(stdout);
		if (parent >= 0)
			detach(parent);
	};
	serve(volume, service);
}

void run(std::span<char *const> words)
{
	constexpr rlimit none = {};
	const std::string_view command = words.empty() ? "" : words[0];

	for (const std::string_view word : words)
		if (word == "--help" || word == "-h")
			return void(std::fputs(usage, stdout));
	setrlimit(RLIMIT_CORE, &none); // it would hold the key
	if (command == "init")
		init(parse(words.subspan(1), init_rules, 1, "init one folder, the volume"));
	else if (command == "mount")
		mount(parse(words.subspan(1), mount_rules, 2,
			    "mount two folders, the volume and the mount point"));
	else
		throw BadInput("give init or mount first; --help has an example");
}

} // namespace
} // namespace rtgpu::cryptfs

int main(int argc, char **argv)
{
	using namespace rtgpu;

	try {
		cryptfs::run({ argv + 1, argv + argc });
		return exit_done;
	} catch (const std::exception &error) {
		std::fprintf(stderr, "cryptfs: %s\n", printable(error.what()).c_str());
		if (cryptfs::is_detached)
			syslog(LOG_ERR, "%s", printable(error.what()).c_str());
		return dynamic_cast<const BadInput *>(&error) ? exit_bad_input : exit_failed;
	}
}
