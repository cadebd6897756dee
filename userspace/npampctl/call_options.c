// SPDX-License-Identifier: MIT
/* npampctl call: the command line, and the request that it describes. */
#include <unistd.h>

#include "call.h"

static enum npamp_content parse_content(const char *text)
{
	if (!strcasecmp(text, "json"))
		return NPAMP_CONTENT_JSON;
	if (!strcasecmp(text, "cbor"))
		return NPAMP_CONTENT_CBOR;
	if (strcasecmp(text, "grpc"))
		usage_error("--content takes json, cbor, grpc or a media type, not \"%s\"", text);
	return NPAMP_CONTENT_GRPC;
}

static void take_option(struct call *call, int option, struct npamp_things **things)
{
	switch (option) {
	case 'p':
		call->options.protocol = optarg;
		break;
	case 'e':
		call->request.label = parse_effect("--effect", optarg, NPAMP_EFFECT_NONE);
		call->request.unlabelled = !call->request.label;
		break;
	case 'm':
		call->request.method = npamp_str(optarg);
		break;
	case 'd':
		load_description(things, optarg);
		break;
	case 't':
		call->timeout_ms = parse_milliseconds("--timeout", optarg);
		break;
	case 'w':
		call->wait_ms = parse_milliseconds("--wait", optarg);
		break;
	case 'c':
		if (strchr(optarg, '/'))
			call->request.media = npamp_str(optarg);
		else
			call->content = parse_content(optarg);
		break;
	case 'H':
		if (!parse_field(&call->headers[call->http.header_count++], npamp_str(optarg)))
			usage_error("--header takes \"Name: value\", not \"%s\"", optarg);
		break;
	case 'o':
		call->request.scope = npamp_str(optarg);
		break;
	case 'n':
		call->request.kind = NPAMP_NOTIFY;
		break;
	case 'l':
		call->lines = true;
		call->session = true;
		break;
	case 's':
		call->session = true;
		break;
	case 'v':
		call->verbose = true;
	}
}

static void parse_arguments(struct call *call, int argc, char **argv)
{
	static const struct option options[] = {
		{ "proto", required_argument, NULL, 'p' },
		{ "effect", required_argument, NULL, 'e' },
		{ "method", required_argument, NULL, 'm' },
		{ "td", required_argument, NULL, 'd' },
		{ "timeout", required_argument, NULL, 't' },
		{ "wait", required_argument, NULL, 'w' },
		{ "content", required_argument, NULL, 'c' },
		{ "header", required_argument, NULL, 'H' },
		{ "scope", required_argument, NULL, 'o' },
		{ "notify", no_argument, NULL, 'n' },
		{ "session", no_argument, NULL, 's' },
		{ "lines", no_argument, NULL, 'l' },
		{ "verbose", no_argument, NULL, 'v' },
		{}
	};
	struct npamp_things *things = NULL;
	int option;

	/* There are fewer headers than arguments, with the content-type too. */
	call->headers = must(calloc(argc, sizeof(*call->headers)));
	while ((option = next_option(argc, argv, options)) != -1)
		take_option(call, option, &things);
	call->files = operands(argc, argv, 1, call->session && !call->lines ? argc : 2);
	call->address = *call->files++;
	parse_address(call->address);
	if (!call->options.protocol)
		usage_error("call needs --proto, such as nlip, lmos or mcp");
	call->options.things = things;
}

/* "GET /path", "GET" or "/path" */
static void make_http(struct call *call)
{
	const char *text = call->request.method.ptr ?: "";
	size_t len = *text == '/' ? 0 : strcspn(text, " ");

	call->http.method = (struct npamp_span){ text, len };
	call->http.target = npamp_str(text + len + strspn(text + len, " "));
	call->http.headers = call->headers;
	call->request.http = &call->http;
	call->request.method = npamp_str(NULL);
}

static void choose_carriage(struct call *call, const struct npamp_mapping *mapping)
{
	/* On the wire, too, a request with no method opens a session. */
	if (mapping->session_method && call->request.method.ptr && !call->request.method.len)
		call->session = true;
	call->request.session = call->session && mapping->session_method;
	if (call->session && !call->request.session && mapping->carriage != NPAMP_CARRIAGE_JSONRPC)
		usage_error("only NLIP, MCP and JSON-RPC have sessions");
	if (mapping->carriage == NPAMP_CARRIAGE_HTTP && !call->session)
		make_http(call);
	else if (call->http.header_count)
		usage_error("only HTTP carriage has headers");
}

static void add_content_type(struct call *call)
{
	if (!call->request.body.len || find_header(&call->http, "content-type"))
		return;
	call->headers[call->http.header_count++] = (struct npamp_field){
		.name = npamp_str("content-type"),
		.value = npamp_str(media_type(call->request.content)),
	};
}

/* A file that LMOS cannot carry is named before there is a connection. */
static void check_lmos_file(struct call *call, const char *file)
{
	static struct npamp_lmos lmos;
	struct npamp_failure why;

	if (npamp_lmos_parse(&lmos, call->request.body, call->request.content, &why))
		die("%s: %s", file ?: "standard input", why.text);
	call->request.lmos = &lmos;
}

static int call_main(int argc, char **argv)
{
	static struct call call;
	const struct npamp_mapping *mapping;
	const char *file;

	parse_arguments(&call, argc, argv);
	mapping = find_mapping(&call.options);
	choose_carriage(&call, mapping);

	file = *call.files;
	if (call.lines)
		call.input = open_input(file);
	else if (file || !npamp_span_is(call.http.method, "GET") || !isatty(STDIN_FILENO))
		call_read_file(&call, &call.request);
	if (call.request.http)
		add_content_type(&call);
	if (mapping == npamp_mapping_of(NPAMP_CLASS_LMOS))
		check_lmos_file(&call, file);
	return call_run(&call);
}

COMMAND(call) = {
	.name = "call",
	.summary = "send a message and print its reply",
	.help =
	"Usage: npampctl call ADDRESS --proto NAME [OPTIONS] [FILE]\n"
	"       npampctl call ADDRESS --proto NAME --session [OPTIONS] [FILE]...\n"
	"\n"
	"Sends FILE, or standard input, unchanged and labelled as its mapping says.\n"
	"The reply's body goes to standard output, and a stream's events each get a\n"
	"line.  Ctrl-C cancels.  An ADDRESS is @name or npamp://host:port.\n"
	"\n"
	"  --effect EFFECT   read_only, idempotent_write, non_idempotent_write,\n"
	"                    destructive, or none for no label\n"
	"  --scope TEXT      the label's scope\n"
	"  --method METHOD   on HTTP carriage, such as \"GET /path\" (POST /nlip)\n"
	"  --header FIELD    \"Name: value\"; may be repeated\n"
	"  --content TYPE    json, cbor or grpc (cbor for a CBOR map, else json); on\n"
	"                    opaque carriage also a media type, such as image/png\n"
	"  --td FILE         a Thing Description, for the effect of an LMOS action\n"
	"                    when the service has no catalog or is on another host\n"
	"  --wait SECONDS    for the service to appear (not at all)\n"
	"  --timeout SECONDS for the whole exchange (none)\n"
	"  --notify          send a one-way message\n"
	"  --session         send each FILE in one NLIP session; on MCP and JSON-RPC,\n"
	"                    on one connection, each after the answer to the one before\n"
	"  --lines           the same, for each line of the input as it comes\n"
	"  --verbose         show HTTP status and fields on standard error\n"
	"\n"
	"Exit status: 0 answered, 1 failed, 2 bad usage, 3 the service's own error\n"
	"or an HTTP status from 300, 130 cancelled.\n"
	"\n"
	"Examples:\n"
	"  npampctl call @agent --proto nlip message.json\n"
	"  npampctl call @lamp --proto lmos --wait 10 toggle.json\n"
	"  npampctl call @files --proto mcp --lines requests.jsonl\n"
	"  npampctl call @agent --proto nlip --method 'POST /nlip/upload/' \\\n"
	"      --header 'Content-Type: image/png' photo.png\n",
	.run = call_main,
};
