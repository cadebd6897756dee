// SPDX-License-Identifier: MIT
/* npampctl OBJECT [VERB]: find the command, and handle the common options. */
#include <ctype.h>
#include <fcntl.h>
#include <locale.h>
#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

#include "npampctl.h"
#include "output.h"

#define EXIT_USAGE	2
#define MAX_OPTIONS	32

enum { OPTION_HELP = 0x1000, OPTION_JSON, OPTION_NETNS, OPTION_VERSION };

const char *netns_name;
struct origin origin;
static const struct command *command;
static int first_namespace = -1;

void usage_error(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (origin.file)
		die("%s:%zu: %s", origin.file, origin.line, text);
	say("%s", text);
	fprintf(stderr, "Try \"npampctl %s%s--help\".\n",
		command ? command->name : "", command ? " " : "");
	exit(EXIT_USAGE);
}

static void print_overview(FILE *to)
{
	fputs("Usage: npampctl [-n NETNS] COMMAND [ARGUMENTS]\n\nCommands:\n", to);
	for (const struct command *c = __start_commands; c < __stop_commands; c++)
		if (c->summary)
			fprintf(to, "  %-10s  %s\n", c->name, c->summary);
	fputs("\nOptions:\n"
	      "  -n, --netns NETNS  act in a network namespace, by name or path\n"
	      "  -j, --json         print listings as JSON\n"
	      "  -h, --help         show a command's usage and examples\n"
	      "      --version\n"
	      "\nExample:\n"
	      "  npampctl agreement add nlip --id 0x10\n"
	      "  npampctl serve @echo --proto nlip --echo &\n"
	      "  npampctl call @echo --proto nlip message.json\n", to);
}

int open_namespace(const char *name)
{
	char *path = text_format("%s%s", strchr(name, '/') ? "" : "/run/netns/", name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		die("cannot enter the network namespace %s: %m", name);
	free(path);
	return fd;
}

int host_namespace(const char *name)
{
	return name ? open_namespace(name) : first_namespace;
}

static void enter_namespace(const char *name)
{
	int fd = open_namespace(name);

	if (first_namespace < 0)
		first_namespace = open_namespace(OWN_NAMESPACE);
	if (setns(fd, CLONE_NEWNET))
		die("cannot enter the network namespace %s: %m", name);
	close(fd);
	netns_name = name;
}

static void common_option(int option, char **argv)
{
	switch (option) {
	case 'h':
	case OPTION_HELP:
		if (command)
			fputs(command->help, stdout);
		else
			print_overview(stdout);
		exit(EXIT_SUCCESS);
	case OPTION_VERSION:
		puts("npampctl " NPAMP_VERSION);
		exit(EXIT_SUCCESS);
	case 'j':
	case OPTION_JSON:
		json_output = true;
		break;
	case 'n':
	case OPTION_NETNS:
		enter_namespace(optarg);
		break;
	case ':':
		usage_error("%s needs a value", argv[optind - 1]);
	default:
		usage_error("unknown option %s", argv[optind - 1]);
	}
}

/* With a "+" first in @letters it stops at an operand, and without @own at an unknown option. */
static int scan_options(int argc, char **argv, const char *letters,
			const struct option *own)
{
	struct option all[MAX_OPTIONS] = {
		{ "help", no_argument, NULL, OPTION_HELP },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "netns", required_argument, NULL, OPTION_NETNS },
		{ "version", no_argument, NULL, OPTION_VERSION },
	};
	const int common = 4;
	int option, which;

	for (int i = common; own && own->name && i < MAX_OPTIONS - 1; i++)
		all[i] = *own++;
	for (;;) {
		int start = optind ?: 1;

		/* A command's own options are all long, whatever their values. */
		which = 0;
		option = getopt_long(argc, argv, letters, all, &which);
		if (option == -1 || which >= common)
			return option;
		if (option == '?' && *letters == '+' && !own) {
			optind = start;
			return -1;
		}
		common_option(option, argv);
	}
}

static int scan_line(int argc, char **argv, const struct option *options)
{
	int next = optind, option;
	char *word;

	/* getopt passes over operands, and has taken each earlier option's value. */
	while (next < argc && *argv[next] != '-')
		next++;
	word = argv[next];
	for (char *c = word; c && *c && *c != '='; c++)
		*c = tolower((unsigned char)*c);
	option = getopt_long(argc, argv, ":", options, NULL);
	if (option == '?')
		usage_error("unknown option %s", word);
	if (option == ':')
		common_option(option, argv);
	return option;
}

int next_option(int argc, char **argv, const struct option *options)
{
	if (origin.file)
		return scan_line(argc, argv, options);
	return scan_options(argc, argv, ":hjn:", options);
}

int next_leading_option(int argc, char **argv, const struct option *options)
{
	return scan_options(argc, argv, "+:hjn:", options);
}

void take_options(int argc, char **argv, const struct option *options,
		  const char **values)
{
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		for (const struct option *o = options; values[option]; o++)
			if (o->val == option)
				usage_error("--%s is given twice", o->name);
		values[option] = optarg ?: "";
	}
}

char **operands(int argc, char **argv, int min, int max)
{
	if (argc - optind < min)
		usage_error("%s needs %d argument%s", argv[0], min, min > 1 ? "s" : "");
	if (argc - optind > max)
		usage_error("unexpected argument \"%s\"", argv[optind + max]);
	return argv + optind;
}

bool names_a_service(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (*argv[i] == '@' || !strncmp(argv[i], "--uid", strlen("--uid")))
			return true;
	return false;
}

/* The index of the first word after argv[0] and the common options, or argc. */
static int next_word(int argc, char **argv)
{
	int word;

	scan_options(argc, argv, "+:hjn:", NULL);
	word = optind;
	optind = 0;
	return word;
}

/* The verb may follow common options.  Without one, the rest goes to run(). */
static int run_verb(int argc, char **argv)
{
	int word = next_word(argc, argv);

	if (word == argc || !isalpha((unsigned char)*argv[word])) {
		argv[word - 1] = argv[0];
		return command->run(argc - word + 1, argv + word - 1);
	}
	for (const struct verb *verb = command->verbs; verb->name; verb++)
		if (!strcmp(verb->name, argv[word]))
			return verb->run(argc - word, argv + word);
	usage_error("%s has no verb \"%s\"", command->name, argv[word]);
}

int main(int argc, char **argv)
{
	int word = next_word(argc, argv), status;

	setlocale(LC_CTYPE, "");
	if (word == argc) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	for (const struct command *c = __start_commands; c < __stop_commands; c++)
		if (!strcmp(c->name, argv[word]))
			command = c;
	if (!command)
		usage_error("unknown %s \"%s\"", *argv[word] == '-' ? "option" : "command",
			    argv[word]);

	status = (command->verbs ? run_verb : command->run)(argc - word, argv + word);
	flush_output();
	return status;
}
