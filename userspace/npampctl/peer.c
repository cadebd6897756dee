// SPDX-License-Identifier: MIT
/* npampctl peer: edit the peer list, and give it to the kernel. */
#include <errno.h>
#include <netdb.h>
#include <sys/file.h>
#include <unistd.h>

#include "config/folder.h"
#include "config/identity.h"
#include "config/peers.h"
#include "npampctl.h"
#include "output.h"

/* The lines that a command line names. */
struct change {
	struct entry *entries;
	size_t count;
};

static void check(const char *text, const char *problem)
{
	if (problem)
		usage_error("\"%s\": %s", text, problem);
}

static struct entry *change_grow(struct change *change)
{
	change->entries = must(reallocarray(change->entries, ++change->count,
					    sizeof(struct entry)));
	return memset(&change->entries[change->count - 1], 0, sizeof(struct entry));
}

/* The list holds only numbers, so that DNS has no say after this. */
static void take_host(struct change *change, const char *host)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found, *at;
	int err = getaddrinfo(host, NULL, &hints, &found);
	char text[NI_MAXHOST];

	if (err)
		die("cannot look up %s: %s", host, gai_strerror(err));
	for (at = found; at; at = at->ai_next) {
		if (getnameinfo(at->ai_addr, at->ai_addrlen, text, sizeof(text), NULL, 0,
				NI_NUMERICHOST))
			die("%s has an address of an unknown kind", host);
		check(text, entry_set_address(change_grow(change), text));
	}
	freeaddrinfo(found);
}

static void take_address(struct change *change, const char *text)
{
	struct in_addr legacy;

	/* getaddrinfo() would read 10.1 and 010.0.0.1 in ways that few intend. */
	if (strpbrk(text, ":/") || !text[strspn(text, "0123456789.")] ||
	    inet_aton(text, &legacy))
		check(text, entry_set_address(change_grow(change), text));
	else
		take_host(change, text);
}

/* Returns the peer's name.  A second word, if @words allows it, is a key. */
static const char *parse_change(struct change *change, int argc, char **argv, int words)
{
	static const struct option options[] = {
		{ "address", required_argument, NULL, 'a' },
		{ "key", required_argument, NULL, 'k' },
		{ "generation", required_argument, NULL, 'g' },
		{ "flow-control", required_argument, NULL, 'f' },
		{}
	};
	struct entry named;
	char **word;
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		const struct option *given = options;

		while (given->val != option)
			given++;
		if (option == 'a')
			take_address(change, optarg);
		else
			check(optarg, entry_set(change_grow(change), given->name, optarg));
	}
	word = operands(argc, argv, 1, words);
	check(word[0], entry_set_name(&named, word[0]));
	if (word[1])
		check(word[1], entry_set_key(change_grow(change), word[1]));
	return word[0];
}

/* The lock is held until the process ends. */
static void begin_edit(struct peers *peers)
{
	const char *folder = daemon_folder();

	if (folder_create(folder))
		exit(EXIT_FAILURE);
	if (peers_lock(folder, LOCK_EX) < 0)
		die("cannot lock the peer list in %s: %m", folder);
	if (peers_read(peers, folder, false))
		exit(EXIT_FAILURE);
}

static int finish_edit(struct peers *peers, struct change *change)
{
	struct netlink nl;
	int err;

	if (peers_write(peers, folder_default()))
		exit(EXIT_FAILURE);
	err = netlink_open(&nl);
	if (err == -EAFNOSUPPORT) {
		say("saved; the module is not loaded, so it applies when npampd starts");
	} else if (err) {
		die("saved, but not in force: %s", nl.error);
	} else {
		if (peers_send(peers, &nl))
			die("the change is saved, but not in force");
		netlink_close(&nl);
	}
	peers_free(peers);
	free(change->entries);
	return 0;
}

static struct entry *first_of_kind(const struct peers *peers, const char *name,
				   enum entry_kind kind)
{
	for (size_t i = 0; i < peers->count; i++)
		if (peers->entries[i].kind == kind && !strcmp(peers->entries[i].name, name))
			return &peers->entries[i];
	return NULL;
}

static void replace_setting(struct peers *peers, const struct entry *entry)
{
	struct entry *old = first_of_kind(peers, entry->name, entry->kind);

	if (old)
		peers_remove(peers, old);
	if (entry->setting)
		peers_add(peers, entry);
}

static int peer_add(int argc, char **argv)
{
	struct change change = {};
	const char *name = parse_change(&change, argc, argv, 2);
	struct entry *entry, *listed;
	struct peers peers;

	if (!change.count)
		usage_error("add needs a name and a key");

	begin_edit(&peers);
	for (entry = change.entries; entry < change.entries + change.count; entry++) {
		entry_set_name(entry, name);
		if (entry->kind >= ENTRY_GENERATION) {
			replace_setting(&peers, entry);
			continue;
		}
		listed = peers_find(&peers, entry, entry->kind == ENTRY_KEY ? NULL : name);
		if (!listed)
			peers_add(&peers, entry);
		else if (strcmp(listed->name, name))
			die("that key belongs to the peer %s", listed->name);
	}
	if (!first_of_kind(&peers, name, ENTRY_KEY))
		usage_error("%s is a new peer, and needs a key", name);
	return finish_edit(&peers, &change);
}

/* Every line of the peer, or those of its lines that are @like.  Counts them. */
static size_t remove_lines(struct peers *peers, const char *name, const struct entry *like)
{
	size_t before = peers->count;

	for (size_t i = before; i--;)
		if (!strcmp(peers->entries[i].name, name) &&
		    (!like || !entry_compare(&peers->entries[i], like)))
			peers_remove(peers, &peers->entries[i]);
	return before - peers->count;
}

static int peer_del(int argc, char **argv)
{
	struct change change = {};
	const char *name = parse_change(&change, argc, argv, 1);
	struct peers peers;

	begin_edit(&peers);
	if (!change.count && !remove_lines(&peers, name, NULL))
		die("there is no peer %s", name);
	for (size_t i = 0; i < change.count; i++)
		if (!remove_lines(&peers, name, &change.entries[i]))
			die("the peer %s has no such %s", name,
			    change.entries[i].kind == ENTRY_KEY ? "key" :
			    change.entries[i].kind == ENTRY_ADDRESS ? "address" : "setting");
	return finish_edit(&peers, &change);
}

static void cell_entries(const struct entry **lines, size_t count, enum entry_kind kind)
{
	char **texts = must(calloc(count, sizeof(*texts)));
	char text[ENTRY_TEXT_SIZE];
	size_t found = 0;

	for (; count--; lines++)
		if (lines[0]->kind == kind)
			texts[found++] = must(strdup(entry_value(lines[0], text)));
	cell_list((const char *const *)texts, found);
	while (found)
		free(texts[--found]);
	free(texts);
}

static void cell_setting(const struct entry **lines, size_t count, enum entry_kind kind)
{
	struct entry setting = { .kind = kind };
	char text[ENTRY_TEXT_SIZE];

	for (; count--; lines++)
		if (lines[0]->kind == kind)
			setting = *lines[0];
	cell_text(entry_value(&setting, text));
}

static int peer_show(int argc, char **argv)
{
	static const char *const columns[] = {
		"name", "keys", "addresses", "generation", "flow_control", NULL
	};
	const struct entry **list, **at;
	struct peers peers;
	size_t count;

	next_option(argc, argv, NULL);
	operands(argc, argv, 0, 0);
	if (peers_read(&peers, netns_name ? daemon_folder() : folder_default(), false))
		return EXIT_FAILURE;

	list = peers_sorted(&peers);
	table_begin(columns);
	for (at = list; *at; at += count) {
		count = peers_run(at);
		cell_text(at[0]->name);
		cell_entries(at, count, ENTRY_KEY);
		cell_entries(at, count, ENTRY_ADDRESS);
		cell_setting(at, count, ENTRY_GENERATION);
		cell_setting(at, count, ENTRY_FLOW_CONTROL);
	}
	table_end();
	free(list);
	peers_free(&peers);
	return 0;
}

COMMAND(peer) = {
	.name = "peer",
	.summary = "add, delete and show the hosts that this one talks to",
	.help =
	"Usage: npampctl peer add NAME [KEY] [--address HOST[/PREFIX]]...\n"
	"                         [--generation 2|3|any] [--flow-control on|auto]\n"
	"       npampctl peer del NAME [--key KEY]... [--address HOST[/PREFIX]]...\n"
	"       npampctl peer [show] [--json]\n"
	"\n"
	"KEY is what \"npampctl identity\" prints on that host.  Adding to a listed\n"
	"peer gives it a further key or address.  del removes the keys and addresses\n"
	"named, or else the whole peer; a key's associations end at once.\n"
	"\n"
	"  --address       where this host may connect to the peer.  A host name is\n"
	"                  looked up now.  Its own connections may come from anywhere.\n"
	"  --generation    n-pamp/2 or n-pamp/3 alone; any prefers n-pamp/3\n"
	"  --flow-control  on n-pamp/3; auto waits until the peer sends FLOW_UPDATE\n"
	"\n"
	"The list is the file \"peers\" in $NPAMP_CONFIG (/etc/npamp).  Each change\n"
	"makes it the list of this network namespace.\n"
	"\n"
	"Examples:\n"
	"  npampctl peer add billing \"$key\" --address 192.0.2.7\n"
	"  npampctl peer del billing --key \"$key\"\n",
	.verbs = (const struct verb[]){
		{ "add", peer_add },
		{ "del", peer_del },
		{ "show", peer_show },
		{}
	},
	.run = peer_show,
};
