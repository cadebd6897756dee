// SPDX-License-Identifier: MIT
/* npampctl run: the command line, and the process that stays outside the sandbox. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "entries.h"
#include "run.h"

#define NOGROUP		65534

void words_add(struct words *words, const char *word)
{
	words->at = must(reallocarray(words->at, words->count + 2, sizeof(*words->at)));
	words->at[words->count++] = must(strdup(word));
	words->at[words->count] = NULL;
}

static struct grant *add_grant(struct sandbox *sandbox, struct sockaddr_npamp service)
{
	struct grant *grant;

	sandbox->grants = must(reallocarray(sandbox->grants, ++sandbox->grant_count,
					    sizeof(*grant)));
	grant = &sandbox->grants[sandbox->grant_count - 1];
	*grant = (struct grant){ .service = service };
	return grant;
}

static void take_allow(struct sandbox *sandbox, const char *text)
{
	char *copy = must(strdup(text)), *rest = copy;
	struct grant *grant = add_grant(sandbox, parse_service(strsep(&rest, "=")));

	while (rest)
		words_add(&grant->targets, rule_parse_target("--allow", strsep(&rest, ",")));
	free(copy);
}

static void take_port(struct sandbox *sandbox, const char *text)
{
	char *copy = must(strdup(text)), *rest = copy;
	struct port port = { .number = parse_number("--http", strsep(&rest, "="), UINT16_MAX) };

	if (!port.number || !rest)
		usage_error("--http takes PORT=@SERVICE, such as 8080=@model");
	if (sandbox->port_count == MAX_PORTS)
		usage_error("there can be up to %d of --http", MAX_PORTS);
	for (size_t i = 0; i < sandbox->port_count; i++)
		if (sandbox->ports[i].number == port.number)
			usage_error("the port %u is given twice", port.number);
	port.service = parse_service(strsep(&rest, "="));
	if (rest)
		port.protocol = must(strdup(parse_text("an agreement", rest, NPAMP_NAME_SIZE)));
	sandbox->ports[sandbox->port_count++] = port;
	free(copy);
}

static void take_path(struct words *paths, const char *text)
{
	char *path = realpath(text, NULL);

	if (!path)
		die("%s: %m", text);
	words_add(paths, path);
	free(path);
}

static void take_user(struct sandbox *sandbox, const char *text)
{
	const struct passwd *user;

	sandbox->uid = parse_uid("--uid", text);
	user = getpwuid(sandbox->uid);
	sandbox->gid = user ? user->pw_gid : NOGROUP;
	sandbox->user = user ? must(strdup(user->pw_name)) : NULL;
}

static void take_once(const char **value, const char *name)
{
	if (*value)
		usage_error("%s is given twice", name);
	*value = optarg;
}

/* Returns the ceiling of a grant that names no target. */
static enum npamp_effect parse_sandbox(struct sandbox *sandbox, int argc, char **argv)
{
	static const struct option options[] = {
		{ "uid", required_argument, NULL, 'u' },
		{ "allow", required_argument, NULL, 'a' },
		{ "max-effect", required_argument, NULL, 'm' },
		{ "rate", required_argument, NULL, 'r' },
		{ "http", required_argument, NULL, 'p' },
		{ "read", required_argument, NULL, 'R' },
		{ "write", required_argument, NULL, 'W' },
		{ "env", required_argument, NULL, 'e' },
		{}
	};
	const char *user = NULL, *ceiling = NULL;
	int option;

	while ((option = next_leading_option(argc, argv, options)) != -1) {
		if (option == 'u')
			take_once(&user, "--uid");
		else if (option == 'm')
			take_once(&ceiling, "--max-effect");
		else if (option == 'r')
			take_once(&sandbox->rate, "--rate");
		else if (option == 'a')
			take_allow(sandbox, optarg);
		else if (option == 'p')
			take_port(sandbox, optarg);
		else if (option != 'e')
			take_path(option == 'R' ? &sandbox->readable : &sandbox->writable, optarg);
		else if (*optarg && *optarg != '=')
			words_add(&sandbox->variables, optarg);
		else
			usage_error("--env takes NAME or NAME=VALUE");
	}
	if (!user)
		usage_error("a sandbox needs --uid");
	if (optind == argc)
		usage_error("a sandbox needs a command, after --");
	take_user(sandbox, user);
	sandbox->command = argv + optind;
	return parse_effect("--max-effect", ceiling ?: "read_only", NPAMP_EFFECT_READ_ONLY);
}

/* Asks the host's listener, unless the command line has named the agreement. */
static const struct npamp_mapping *find_protocol(struct port *port)
{
	const char *name = port->service.snp_service;
	const struct npamp_mapping *mapping;
	struct listener listener;

	if (!port->protocol) {
		if (!listener_find(&listener, &port->service) || listener.protocol_count != 1)
			die("@%s does not listen with one agreement; %s --http %u=@%s=NAME",
			    name, "start it, or write", port->number, name);
		port->protocol = must(strdup(listener.protocols[0]));
	}
	agreements_load();
	mapping = agreement_mapping(port->protocol);
	if (!mapping)
		die("--http %u: there is no agreement %s", port->number, port->protocol);
	return mapping;
}

static bool is_granted(const struct sandbox *sandbox, const struct sockaddr_npamp *service)
{
	for (size_t i = 0; i < sandbox->grant_count; i++)
		if (!strcmp(sandbox->grants[i].service.snp_service, service->snp_service))
			return true;
	return false;
}

/* A port whose service has no --allow grants it.  A model's API is of no use without POST. */
static void complete_grants(struct sandbox *sandbox, enum npamp_effect ceiling)
{
	for (size_t i = 0; i < sandbox->grant_count; i++)
		sandbox->grants[i].ceiling = ceiling;
	for (size_t i = 0; i < sandbox->port_count; i++) {
		struct port *port = &sandbox->ports[i];
		bool http = find_protocol(port)->carriage == NPAMP_CARRIAGE_HTTP;

		if (!is_granted(sandbox, &port->service))
			add_grant(sandbox, port->service)->ceiling =
				http ? NPAMP_EFFECT_NON_IDEMPOTENT_WRITE : ceiling;
	}
}

/* It is no error, since a catalog may grow.  HTTP services list no paths. */
static void warn_of_unknown_targets(const struct sandbox *sandbox)
{
	char service[NPAMP_ADDRESS_SIZE];
	bool loaded = false;

	for (size_t i = 0; i < sandbox->grant_count; i++) {
		npamp_address_format(&sandbox->grants[i].service, service);
		for (char **target = sandbox->grants[i].targets.at; target && *target; target++) {
			if (!loaded)
				offered_load();
			loaded = true;
			if (is_offered(service, "", "") && !is_offered(service, "", *target))
				say("warning: %s has no target \"%s\"", service, *target);
		}
	}
}

/* This runs as PID 1 of the new namespace.  @signals is the pipe's end for reading. */
static __noreturn void start_sandbox(const struct sandbox *sandbox, int signals)
{
	struct pollfd parent = { .fd = signals };

	/*
	 * bwrap looks its child up in /proc.  The mounts are private because one that
	 * the host made later would arrive writable.
	 */
	if (setsid() < 0 || unshare(CLONE_NEWNS) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL))
		die("cannot make the sandbox's mounts: %m");
	if (setgroups(0, NULL) || setgid(sandbox->gid) || setuid(sandbox->uid))
		die("cannot become the user %u: %m", sandbox->uid);
	/* setuid() would clear the request.  A parent that died before it has closed the pipe. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || poll(&parent, 1, 0))
		exit(EXIT_FAILURE);
	sandbox_exec(sandbox, signals);
}

/* A terminal's signals, which come from the kernel, are for the whole process group. */
static int pass_signals(pid_t child, const sigset_t *set, int signals)
{
	siginfo_t info;
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		int number = sigwaitinfo(set, &info);

		if (number < 0 || number == SIGCHLD || number == SIGPIPE)
			continue;
		if (info.si_code == SI_KERNEL)
			number = -number;
		if (write(signals, &number, sizeof(number)) < 0 && errno != EPIPE)
			say("cannot pass on a signal: %m");
	}
	return exit_status(status);
}

static int supervise(const struct sandbox *sandbox)
{
	/* If SIGTSTP stopped this process, the command would go on reading the shell's input. */
	static const int caught[] = {
		SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP,
		SIGCONT, SIGCHLD, SIGPIPE
	};
	sigset_t set, before;
	int signals[2];
	pid_t child;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&set, caught[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, &before);
	if (pipe2(signals, O_CLOEXEC | O_NONBLOCK) || unshare(CLONE_NEWPID))
		die("cannot make a PID namespace: %m");
	child = fork();
	if (child < 0)
		die("cannot start the sandbox: %m");
	if (!child) {
		close(signals[1]);
		sigprocmask(SIG_SETMASK, &before, NULL);
		start_sandbox(sandbox, signals[0]);
	}
	close(signals[0]);
	return pass_signals(child, &set, signals[1]);
}

static int run_run(int argc, char **argv)
{
	static struct sandbox sandbox;
	enum npamp_effect ceiling;

	ceiling = parse_sandbox(&sandbox, argc, argv);
	streams_confine();
	complete_grants(&sandbox, ceiling);
	warn_of_unknown_targets(&sandbox);
	sandbox_enter_network(&sandbox);
	/* A sanitizer's exit handler could not fork, now that the PID namespace has ended. */
	_exit(supervise(&sandbox));
}

COMMAND(run) = {
	.name = "run",
	.summary = "run a command in a sandbox that reaches only the services named",
	.help =
	"Usage: npampctl run --uid USER [--allow @SERVICE[=TARGET,...]]... [OPTION]...\n"
	"                    -- COMMAND...\n"
	"\n"
	"COMMAND runs as USER with no capabilities, no network, a read-only view of the\n"
	"system and its own /tmp.  Its input, output, signals and exit status are passed\n"
	"on.  The host's rules hold as well.\n"
	"\n"
	"  --allow @SERVICE      allow what is read_only there\n"
	"  --allow @SERVICE=A,B  allow those targets, or /paths, with any effect\n"
	"  --max-effect EFFECT   what the first form allows, in place of read_only\n"
	"  --rate N/s|N/min|N/h  one budget for all that the sandbox sends\n"
	"  --http PORT=@SERVICE  lead 127.0.0.1:PORT to that service.  Unless --allow\n"
	"                        names it, an HTTP service takes non_idempotent_write.\n"
	"                        Add =AGREEMENT if it does not listen yet.\n"
	"  --read PATH           show a path that /tmp or /run would hide\n"
	"  --write PATH          let COMMAND change that file or directory\n"
	"  --env NAME[=VALUE]    pass a variable.  Only search paths, the locale, TERM\n"
	"                        and TZ are passed otherwise.\n"
	"\n"
	"Example:\n"
	"  npampctl run --uid agent --allow @files --allow @valves=getForecast \\\n"
	"      --rate 10/min --http 8080=@model -- python3 agent.py\n",
	.run = run_run,
};
