// SPDX-License-Identifier: MIT
/* npamp-gateway ingress|egress: the command line. */
#include <getopt.h>
#include <limits.h>
#include <malloc.h>
#include <stdarg.h>

#include "credential.h"
#include "egress.h"
#include "ingress.h"
#include "mapping.h"
#include "unit_file.h"

#define EXIT_USAGE	2
#define DRAIN_MS	30000
#define READ_MS		30000
/* Less than any common server waits before it closes an idle connection. */
#define KEEP_ALIVE_MS	1000
#define MAX_SERVERS	64
/* Buffers are freed whenever they are empty; this much stays for the next. */
#define HEAP_RESERVE	(8 << 20)

struct settings settings = {
	.drain_ms = DRAIN_MS, .read_ms = READ_MS, .keep_alive_ms = KEEP_ALIVE_MS,
	.max_servers = MAX_SERVERS,
};

/* The role is "pin"; the name of an option that was given and is only for MCP. */
static bool pinning;
static const char *for_mcp;

static const struct mapping *const mappings[] = {
	&http_mapping, &nlip_mapping, &lmos_mapping, &mcp_mapping
};

static const char help[] =
	"Usage: npamp-gateway ingress --proto NAME --listen HOST:PORT --to ADDRESS\n"
	"       npamp-gateway egress  --proto NAME --listen ADDRESS --to URL\n"
	"       npamp-gateway ingress --proto mcp --stdio --to ADDRESS\n"
	"       npamp-gateway egress  --proto mcp --listen ADDRESS -- COMMAND...\n"
	"       npamp-gateway pin [--tools FILE] (--to URL | -- COMMAND...)\n"
	"\n"
	"Ingress takes HTTP and WebSocket clients to an AF_NPAMP service.  Egress is\n"
	"such a service, and delivers to an HTTP or WebSocket server.  An ADDRESS is\n"
	"@name or npamp://host:port.  Ingress can also listen on unix:PATH.  NAME is an\n"
	"agreement of class http, nlip, lmos or mcp.  \"pin\" writes down the tools of an\n"
	"MCP server, for --tools.\n"
	"\n"
	"  --td FILE|URL         label and check LMOS actions by this description\n"
	"  --allow-uid USER      also admit this user, or \"any\"\n"
	"  --max-effect EFFECT   the most that is accepted (non_idempotent_write)\n"
	"  --timeout S           the deadline of each request (none)\n"
	"  --drain-timeout S     how long SIGTERM waits for open work (30)\n"
	"  --memory MIB          the most that large messages take at once (128)\n"
	"  --check-unit FILE     refuse to start if systemd has skipped a line of FILE\n"
	"Ingress:\n"
	"  --allow-host NAME     also admit this Host, or \"any\"\n"
	"  --allow-origin URL    also admit this Origin, or \"any\"\n"
	"  --allow-remote        listen beyond loopback, and admit other hosts\n"
	"  --read-timeout S      the time for a head, and for a pause in a body (30)\n"
	"  --stdio               be an MCP server on standard input and output\n"
	"Egress:\n"
	"  --allow-path PATH     also deliver to this path and those below it\n"
	"  --allow-peer NAME     admit only the peers so named\n"
	"  --header-file FILE    add these secret \"Name: value\" lines to each request\n"
	"  --header-credential NAME   the same, from a credential of the systemd unit\n"
	"  --ca-file FILE        trust these certificates, not the system's\n"
	"  --keep-alive S        how long an idle connection to the server is kept (1)\n"
	"  --tools FILE          offer only the MCP tools that are pinned there\n"
	"  --allow-roots         let MCP clients tell the server which folders to use\n"
	"  --max-servers N       the most processes of COMMAND at once (64)\n"
	"\n"
	"Example:\n"
	"  npamp-gateway egress --proto nlip --listen @agent --to http://127.0.0.1:8010 &\n"
	"  npamp-gateway ingress --proto nlip --listen 127.0.0.1:8080 --to @agent &\n"
	"  curl -L --json @message.json http://127.0.0.1:8080/nlip\n";

#define INGRESS_OPTIONS	"HORIS"
#define EGRESS_OPTIONS	"PECKFGorn"
#define MCP_OPTIONS	"Sorn"

static const struct option options[] = {
	{ "proto", required_argument, NULL, 'p' },
	{ "listen", required_argument, NULL, 'l' },
	{ "to", required_argument, NULL, 't' },
	{ "td", required_argument, NULL, 'd' },
	{ "max-effect", required_argument, NULL, 'm' },
	{ "timeout", required_argument, NULL, 'T' },
	{ "drain-timeout", required_argument, NULL, 'w' },
	{ "allow-uid", required_argument, NULL, 'U' },
	{ "allow-host", required_argument, NULL, 'H' },
	{ "allow-origin", required_argument, NULL, 'O' },
	{ "allow-remote", no_argument, NULL, 'R' },
	{ "allow-path", required_argument, NULL, 'P' },
	{ "allow-peer", required_argument, NULL, 'E' },
	{ "ca-file", required_argument, NULL, 'C' },
	{ "read-timeout", required_argument, NULL, 'I' },
	{ "keep-alive", required_argument, NULL, 'K' },
	{ "header-file", required_argument, NULL, 'F' },
	{ "header-credential", required_argument, NULL, 'G' },
	{ "memory", required_argument, NULL, 'M' },
	{ "check-unit", required_argument, NULL, 'u' },
	{ "stdio", no_argument, NULL, 'S' },
	{ "tools", required_argument, NULL, 'o' },
	{ "allow-roots", no_argument, NULL, 'r' },
	{ "max-servers", required_argument, NULL, 'n' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{}
};

void usage_error(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	say("%s", vasprintf(&text, format, args) < 0 ? format : text);
	va_end(args);
	fputs("Try \"npamp-gateway --help\".\n", stderr);
	exit(EXIT_USAGE);
}

static void list_add(struct list *list, const char *value)
{
	list->at = must(reallocarray(list->at, list->count + 1, sizeof(*list->at)));
	list->at[list->count++] = value;
}

static __u64 parse_ms(const char *what)
{
	return parse_seconds(what, optarg) / 1000000;
}

static void take_option(int option, char **argv)
{
	switch (option) {
	case 'p':
		settings.options.protocol = optarg;
		break;
	case 'l':
		settings.listen = optarg;
		break;
	case 't':
		settings.to = optarg;
		break;
	case 'd':
		list_add(&settings.descriptions, optarg);
		break;
	case 'm':
		settings.options.max_effect = parse_effect("--max-effect", optarg,
							   NPAMP_EFFECT_READ_ONLY);
		break;
	case 'T':
		settings.timeout_ns = parse_seconds("--timeout", optarg);
		break;
	case 'w':
		settings.drain_ms = parse_ms("--drain-timeout");
		break;
	case 'I':
		settings.read_ms = parse_ms("--read-timeout");
		break;
	case 'K':
		settings.keep_alive_ms = parse_ms("--keep-alive");
		break;
	case 'U':
		list_add(&settings.uids, optarg);
		break;
	case 'H':
		list_add(&settings.hosts, optarg);
		break;
	case 'O':
		list_add(&settings.origins, optarg);
		break;
	case 'R':
		settings.allow_remote = true;
		break;
	case 'P':
		if (*optarg != '/')
			usage_error("--allow-path takes a path that begins with \"/\"");
		list_add(&settings.paths, optarg);
		break;
	case 'E':
		list_add(&settings.peers, optarg);
		break;
	case 'C':
		settings.ca_file = optarg;
		break;
	case 'F':
		credential_load_file(optarg);
		break;
	case 'G':
		credential_load(optarg);
		break;
	case 'M':
		memory_quota.left = parse_number("--memory", optarg, SIZE_MAX >> 20) << 20;
		if (memory_quota.left < NPAMP_MAX_FRAME)
			usage_error("--memory takes 16 or more, so that the largest message fits");
		break;
	case 'u':
		unit_file_check(optarg);
		break;
	case 'S':
		settings.stdio = true;
		break;
	case 'o':
		settings.tools = optarg;
		break;
	case 'r':
		settings.allow_roots = true;
		break;
	case 'n':
		settings.max_servers = parse_number("--max-servers", optarg, INT_MAX);
		if (!settings.max_servers)
			usage_error("--max-servers takes 1 or more");
		break;
	case 'h':
		fputs(help, stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		puts("npamp-gateway " NPAMP_VERSION);
		exit(EXIT_SUCCESS);
	case ':':
		usage_error("%s needs a value", argv[optind - 1]);
	default:
		usage_error("unknown option %s", argv[optind - 1]);
	}
}

/* Returns how many arguments come before "--". */
static int take_command(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--"))
			continue;
		if (!argv[i + 1])
			usage_error("a command must follow \"--\"");
		settings.command = &argv[i + 1];
		return i;
	}
	return argc;
}

static void check_ends(const char *role)
{
	if (settings.ingress && settings.command)
		usage_error("a command is not for ingress");
	if (settings.stdio && settings.listen)
		usage_error("give either --stdio or --listen");
	if (settings.command && settings.to)
		usage_error("give either --to or a command");
	if (pinning && (settings.listen || (!settings.to && !settings.command)))
		usage_error("pin needs --to or a command, and takes no --listen");
	if (!pinning && (!settings.options.protocol || (!settings.listen && !settings.stdio) ||
			 (!settings.to && !settings.command)))
		usage_error("%s needs --proto, --listen and --to", role);
}

static void parse_arguments(int argc, char **argv)
{
	const char *role, *for_ingress = NULL, *for_egress = NULL;
	int option, index;
	bool ingress;

	argc = take_command(argc, argv);
	while ((option = getopt_long(argc, argv, ":h", options, &index)) != -1) {
		take_option(option, argv);
		if (strchr(INGRESS_OPTIONS, option))
			for_ingress = options[index].name;
		if (strchr(EGRESS_OPTIONS, option))
			for_egress = options[index].name;
		if (strchr(MCP_OPTIONS, option))
			for_mcp = options[index].name;
	}
	role = optind == argc - 1 ? argv[optind] : "";
	ingress = !strcmp(role, "ingress");
	pinning = !strcmp(role, "pin");
	if (!ingress && !pinning && strcmp(role, "egress"))
		usage_error("say either ingress or egress, or pin, and nothing else but options");
	settings.ingress = ingress;
	check_ends(role);
	if (ingress ? for_egress : for_ingress)
		usage_error("--%s is not for %s", ingress ? for_egress : for_ingress, role);
}

static void choose_mapping(void)
{
	const char *name = settings.options.protocol;
	struct npamp_failure why;
	/* Pinning uses no association, and so needs no agreement. */
	int class = pinning ? NPAMP_CLASS_MCP : npamp_carriage(name, &why);

	if (class < 0)
		die("%s: %s", name, why.text);
	for (size_t i = 0; i < ARRAY_SIZE(mappings); i++)
		if ((int)mappings[i]->class == class)
			settings.mapping = mappings[i];
	if (!settings.mapping)
		usage_error("the gateway does not carry \"%s\", which is of class %s", name,
			    npamp_class_name(class));
	if (class != NPAMP_CLASS_LMOS && settings.descriptions.count)
		usage_error("--td is for LMOS");
	if (class != NPAMP_CLASS_MCP && (for_mcp || settings.command))
		usage_error("--%s is for MCP", for_mcp ?: " COMMAND");
	settings.options.gateway = !settings.ingress && settings.mapping->relay;
	if (settings.mapping->setup)
		settings.mapping->setup();
}

int main(int argc, char **argv)
{
	parse_arguments(argc, argv);
	choose_mapping();
	mallopt(M_MMAP_THRESHOLD, HEAP_RESERVE / 2);
	mallopt(M_TRIM_THRESHOLD, HEAP_RESERVE);
	allow_descriptors();
	loop_init();
	if (pinning) {
		settings.mapping->pin();
		return EXIT_SUCCESS;
	}
	if (settings.mapping->start)
		settings.mapping->start();
	else if (settings.ingress)
		ingress_start();
	else
		egress_start();
	service_ready();
	return loop_run();
}
