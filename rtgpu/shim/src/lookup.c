// SPDX-License-Identifier: MIT
/*
 * A program finds the driver's functions in three ways. The dynamic linker gives it the wrappers,
 * as they come first. dlsym() on the driver's handle is answered here, and so is
 * cuGetProcAddress(), through which the CUDA runtime finds all the rest.
 *
 * No lock is taken here: the caller may be a constructor, which holds the dynamic linker's.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

/* A sanitizer's runtime calls dlsym() before it can serve instrumented code. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *dlsym_fn(void *handle, const char *symbol);
typedef int get_address_fn(const char *name, void **found, int version, uint64_t flags,
			   int *why_not); /* the first version ignores this */

/*
 * RTLD_NEXT and RTLD_DEFAULT depend on the caller, whom glibc knows by the return address. So this
 * dlsym() jumps to the function that choose_dlsym() picks, and C cannot promise a jump.
 */
#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#define JUMP_TO_CHOICE                                                                 \
	"endbr64; push %rdi; push %rsi; mov 16(%rsp), %rdx; push %rdx\n"               \
	".cfi_adjust_cfa_offset 24; call choose_dlsym; pop %rdx; pop %rsi; pop %rdi\n" \
	".cfi_adjust_cfa_offset -24; jmp *%rax\n"
#elif defined(__aarch64__)
#define FIRST_GLIBC "GLIBC_2.17"
#define JUMP_TO_CHOICE                                                                        \
	"hint 34; stp x29, x30, [sp, -32]!; .cfi_adjust_cfa_offset 32; .cfi_offset 30, -24\n" \
	"stp x0, x1, [sp, 16]; mov x2, x30; bl choose_dlsym; mov x16, x0\n"                   \
	"ldp x0, x1, [sp, 16]; ldp x29, x30, [sp], 32; .cfi_adjust_cfa_offset -32; br x16\n"
#endif

__asm__(".pushsection .text; .balign 16; .globl dlsym; .type dlsym, %function\n"
	"dlsym: .cfi_startproc\n" JUMP_TO_CHOICE
	".cfi_endproc; .size dlsym, . - dlsym; .popsection");

EARLY static dlsym_fn *real_dlsym(void)
{
	static void *known;
	void *found = __atomic_load_n(&known, __ATOMIC_RELAXED);

	if (!found) {
		found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34") ?:
				dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
		__atomic_store_n(&known, found, __ATOMIC_RELAXED);
	}
	return (dlsym_fn *)found;
}

void *driver_symbol(const char *symbol)
{
	static void *_Atomic driver;

	if (!driver)
		driver = dlopen(secure_getenv("LGPU_CUDA_DRIVER") ?: "libcuda.so.1",
				RTLD_LAZY | RTLD_NOLOAD);
	return driver ? real_dlsym()(driver, symbol) : NULL;
}

void *entry_resolve(struct entry *entry)
{
	void *real = entry->real;

	if (!real) {
		real = driver_symbol(entry->symbol);
		if (real)
			driver_load();
		entry->real = real;
	}
	return real;
}

static struct entry *find_entry(const char *symbol)
{
	for (struct entry *const *entry = entries; *entry; entry++)
		if (!strcmp((*entry)->symbol, symbol))
			return *entry;
	return NULL;
}

/* The caller's own look-up comes last, so that dlerror() tells of that one. */
static void *dlsym_wrapped(void *handle, const char *symbol)
{
	struct entry *entry = find_entry(symbol);
	void *real = entry_resolve(entry), *found = real_dlsym()(handle, symbol);

	return found && found == real ? entry->wrapper : found;
}

/* liblitmus-gpu arbitrates its own work. */
static bool is_in_library(const void *address)
{
	Dl_info caller, library;

	return dladdr(address, &caller) && dladdr((void *)lgpu_thread_is_task, &library) &&
	       caller.dli_fbase == library.dli_fbase;
}

EARLY __attribute__((used)) static dlsym_fn *choose_dlsym(void *handle, const char *symbol,
							  const void *caller)
{
	if (handle == RTLD_NEXT || handle == RTLD_DEFAULT || symbol[0] != 'c' || symbol[1] != 'u' ||
	    !find_entry(symbol) || is_in_library(caller))
		return real_dlsym();
	return dlsym_wrapped;
}

static void *address_of(const struct entry *entry)
{
	get_address_fn *ask =
		driver_symbol("cuGetProcAddress_v2") ?: driver_symbol("cuGetProcAddress");
	uint64_t flags = entry->is_per_thread ? CUABI_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM :
						CUABI_GET_PROC_ADDRESS_LEGACY_STREAM;
	void *found = NULL;
	int why_not;

	return ask && !ask(entry->name, &found, entry->version, flags, &why_not) ? found : NULL;
}

/*
 * One name stands for several functions, by version and by default stream. Rather than guess at the
 * driver's rules, this asks it for each function that is known here, and looks for the same answer.
 */
void *entry_for(const char *name, int version, void *found)
{
	bool is_superseded = true; /* it is older than all that are known */

	for (struct entry *const *entry = entries; *entry; entry++) {
		if (strcmp((*entry)->name, name) != 0)
			continue;
		if (address_of(*entry) == found && entry_resolve(*entry))
			return (*entry)->wrapper;
		is_superseded &= version < (*entry)->version;
	}
	if (!is_superseded)
		count_missed(MISSED_NEWER, name);
	return found;
}
