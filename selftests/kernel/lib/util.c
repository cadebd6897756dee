// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util.h"

bool complain(const char *format, ...)
{
	char line[512];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, "# %s\n", line);
	return false;
}

void nap_ms(int ms)
{
	usleep(ms * 1000);
}

long result(long returned)
{
	return returned == -1 ? -errno : returned;
}

void *noise(size_t size, unsigned int seed)
{
	__u64 *words = malloc(size + sizeof(*words));

	for (size_t i = 0; i <= size / sizeof(*words); i++)
		words[i] = (i + 1 + ((__u64)seed << 24)) * 0x9e3779b97f4a7c15;
	return words;
}

unsigned int test_seed(void)
{
	return strtoul(getenv("NPAMP_SEED") ?: "1", NULL, 0);
}

void *shared_zeros(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

void *before_fault(size_t size)
{
	size_t page = getpagesize(), room = (size / page + 1) * page;
	char *map = mmap(NULL, room + page, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(map + room, page, PROT_NONE);
	return map + room - size;
}

bool write_file(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY), written;
	va_list args;

	if (fd < 0)
		return complain("%s: %m", path);
	va_start(args, format);
	written = vdprintf(fd, format, args);
	va_end(args);
	close(fd);
	return written > 0;
}

/* The text lasts until this thread's next call. */
static const char *read_file(const char *path)
{
	static __thread char text[4096];
	int fd = open(path, O_RDONLY);
	ssize_t size = read(fd, text, sizeof(text) - 1);

	close(fd);
	text[size < 0 ? 0 : size] = 0;
	return text;
}

long read_number(const char *path, const char *key)
{
	const char *at = strstr(read_file(path), key);

	return at && *at ? strtol(at + strlen(key), NULL, 10) : -1;
}

/* A file of /proc/sys/net belongs to the namespace in which it was opened. */
int open_limit(const char *name)
{
	int initial = open(getenv("NPAMP_INITIAL_NETNS") ?: "/proc/1/ns/net", O_RDONLY);
	int own = open("/proc/self/ns/net", O_RDONLY), fd;
	char path[64];

	sprintf(path, "/proc/sys/net/npamp/%s", name);
	setns(initial, CLONE_NEWNET);
	fd = open(path, O_RDWR);
	setns(own, CLONE_NEWNET);
	return fd;
}

bool set_limit(const char *name, long value)
{
	return dprintf(open_limit(name), "%ld", value) > 0;
}

bool child_passed(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return !status || complain("the child's wait status is %#x", status);
}

static void *sleeper_main(void *arg)
{
	struct sleeper *sleeper = arg;

	sleeper->tid = gettid();
	sleeper->result = result(sleeper->call(sleeper->fd));
	sleeper->returned = true;
	return NULL;
}

void sleeper_start(struct sleeper *sleeper, long (*call)(int fd), int fd)
{
	*sleeper = (struct sleeper){ .call = call, .fd = fd };
	pthread_create(&sleeper->thread, NULL, sleeper_main, sleeper);
}

static bool asleep(pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	return strstr(read_file(path), ") S ");
}

bool sleeper_waits(struct sleeper *sleeper)
{
	if (!eventually(sleeper->returned || asleep(sleeper->tid)))
		return complain("the call neither sleeps nor returns");
	return !sleeper->returned ||
	       complain("the call returned %ld at once", sleeper->result);
}

bool sleeps(struct sleeper *sleeper, long (*call)(int fd), int fd)
{
	sleeper_start(sleeper, call, fd);
	return sleeper_waits(sleeper);
}

long sleeper_result(struct sleeper *sleeper)
{
	pthread_join(sleeper->thread, NULL);
	return sleeper->result;
}
