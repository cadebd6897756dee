// SPDX-License-Identifier: MIT
/* What a sandbox sees of the files and the environment, as options of bubblewrap. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "entries.h"
#include "run.h"

/* The host's sockets and FIFOs are mostly here, so the sandbox has empty ones of its own. */
static const char *const private_folders[] = { "/tmp", "/var/tmp", "/run" };
static const char *const writable_folders[] = { "/tmp", "/var/tmp", "/dev", "/proc" };
/* Any other variable could hold a secret of the operator's. */
static const char *const usual_variables[] = {
	"*PATH", "LANG", "LANGUAGE", "LC_*", "TERM", "COLORTERM", "TZ"
};

/* Writes an option and its values, up to a NULL, in the form of bwrap's --args. */
__attribute((sentinel)) static void put(FILE *options, ...)
{
	const char *word;
	va_list args;

	va_start(args, options);
	while ((word = va_arg(args, const char *)))
		fwrite(word, 1, strlen(word) + 1, options);
	va_end(args);
}

static bool is_hidden(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(private_folders); i++)
		if (*(path_below(path, private_folders[i]) ?: ""))
			return true;
	return false;
}

/* A path that the user cannot reach outside stays out of reach. */
static void keep_visible(FILE *options, const char *name)
{
	char *path = realpath(name, NULL);

	if (path && is_hidden(path) && !access(path, F_OK))
		put(options, "--ro-bind", path, path, NULL);
	free(path);
}

/* npampctl runs again inside, with its library and the gateway, wherever it was built. */
static void keep_programs_visible(FILE *options, const char *program)
{
	char *copy = must(strdup(program)), *folder = dirname(copy);
	char *libraries = text_format("%s/../lib", folder);

	keep_visible(options, folder);
	keep_visible(options, libraries);
	free(libraries);
	free(copy);
}

static void put_mounts(FILE *options, const struct sandbox *sandbox, const char *program)
{
	put(options, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(private_folders); i++)
		if (!access(private_folders[i], F_OK))
			put(options, "--tmpfs", private_folders[i], NULL);
	keep_programs_visible(options, program);
	keep_visible(options, ".");
	if (strchr(*sandbox->command, '/'))
		keep_visible(options, *sandbox->command);
	for (char **path = sandbox->readable.at; path && *path; path++)
		put(options, "--ro-bind", *path, *path, NULL);
	for (char **path = sandbox->writable.at; path && *path; path++)
		put(options, "--bind", *path, *path, NULL);
}

/* @setting is NAME=VALUE, or the NAME of one of this process's variables. */
static void put_variable(FILE *options, const char *setting)
{
	char *name = must(strndup(setting, strcspn(setting, "=")));
	const char *value = setting[strlen(name)] ? setting + strlen(name) + 1 : getenv(name);

	if (value)
		put(options, "--setenv", name, value, NULL);
	free(name);
}

static bool is_usual(const char *setting)
{
	char *name = must(strndup(setting, strcspn(setting, "=")));
	bool usual = false;

	for (size_t i = 0; i < ARRAY_SIZE(usual_variables); i++)
		usual |= !fnmatch(usual_variables[i], name, 0);
	free(name);
	return usual;
}

static void put_environment(FILE *options, const struct sandbox *sandbox)
{
	put_variable(options, "HOME=/tmp");
	if (sandbox->user)
		put(options, "--setenv", "USER", sandbox->user, "--setenv", "LOGNAME",
		    sandbox->user, NULL);
	for (char **setting = environ; *setting; setting++)
		if (is_usual(*setting))
			put_variable(options, *setting);
	for (char **setting = sandbox->variables.at; setting && *setting; setting++)
		put_variable(options, *setting);
}

/* Lets @fd outlast exec(), and gives its number. */
static char *pass_descriptor(int fd)
{
	if (fcntl(fd, F_SETFD, 0))
		die("cannot pass a descriptor to bwrap: %m");
	return text_format("%d", fd);
}

/* Returns a file that holds them, so that no variable shows in a listing of processes. */
static int make_options(const struct sandbox *sandbox, const char *program)
{
	int fd = memfd_create("bwrap-options", MFD_CLOEXEC);
	FILE *options = fd < 0 ? NULL : fdopen(fd, "w");

	if (!options)
		die("cannot make a file for bwrap's options: %m");
	put(options, "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--unshare-ipc",
	    "--unshare-pid", "--as-pid-1", "--seccomp", pass_descriptor(filter_system_calls()),
	    NULL);
	put_mounts(options, sandbox, program);
	put_environment(options, sandbox);
	if (fflush(options) || lseek(fd, 0, SEEK_SET))
		die("cannot write bwrap's options: %m");
	return fd;
}

static void add_option(struct words *words, const char *name, const char *value)
{
	words_add(words, name);
	words_add(words, value);
}

static void add_init_options(struct words *words, const struct sandbox *sandbox, int signals)
{
	add_option(words, "--signals", pass_descriptor(signals));
	for (size_t i = 0; i < ARRAY_SIZE(writable_folders); i++)
		add_option(words, "--write", writable_folders[i]);
	for (char **path = sandbox->writable.at; path && *path; path++)
		add_option(words, "--write", *path);
	for (const struct port *p = sandbox->ports; p < sandbox->ports + sandbox->port_count; p++)
		add_option(words, "--http", text_format("127.0.0.1:%u=@%s=%s", p->number,
							p->service.snp_service, p->protocol));
}

void sandbox_exec(const struct sandbox *sandbox, int signals)
{
	char *program = realpath("/proc/self/exe", NULL);
	struct words words = {};

	if (!program)
		die("the user %u cannot reach npampctl's own file: %m", sandbox->uid);
	if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC))
		die("cannot close the inherited descriptors: %m");
	words_add(&words, "bwrap");
	add_option(&words, "--args", pass_descriptor(make_options(sandbox, program)));
	add_option(&words, program, INIT_COMMAND);
	add_init_options(&words, sandbox, signals);
	words_add(&words, "--");
	for (char **word = sandbox->command; *word; word++)
		words_add(&words, *word);

	/* bwrap starts outside, so a variable such as LD_PRELOAD must not act on it. */
	execvpe(*words.at, words.at, (char *[]){ NULL });
	die("cannot run bwrap: %m%s", errno == ENOENT ? "; install bubblewrap" : "");
}
