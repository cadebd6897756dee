// SPDX-License-Identifier: MIT
/* npampctl doctor: what a call depends on, and the command that mends each. */
#include <errno.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/folder.h"
#include "config/identity.h"
#include "config/peers.h"
#include "doctor.h"
#include "entries.h"
#include "output.h"
#include "quoting.h"

const char *self = "npampctl";
static bool faulty;

static void show_line(const char *verdict, const char *check, const char *text)
{
	char *escaped = text_escape(text, strlen(text));

	printf("%-6s  %-10s  %s\n", verdict, check, escaped);
	free(escaped);
}

void finding(enum verdict verdict, const char *check, const char *format, ...)
{
	static const char *const names[] = {
		[GOOD] = "ok", [UNUSED] = "unused", [FAULT] = "fault"
	};
	va_list args;
	char *text;

	va_start(args, format);
	text = text_vformat(format, args);
	va_end(args);
	faulty |= verdict == FAULT;
	if (json_output) {
		cell_text(names[verdict]);
		cell_text(check);
		cell_text(text);
		if (verdict == GOOD)
			cell_text(NULL);
	} else {
		show_line(names[verdict], check, text);
	}
	free(text);
}

void remedy(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = text_vformat(format, args);
	va_end(args);
	if (json_output)
		cell_text(text);
	else
		show_line("", "      fix:", text);
	free(text);
}

const char *quoted(const char *text)
{
	static char *word;
	size_t len;
	FILE *to;

	free(word);
	to = must(open_memstream(&word, &len));
	quote_word(to, text, strlen(text));
	return must(fclose(to) ? NULL : word);
}

/* Returns whether the kernel can be asked about the rest. */
static bool check_module(struct status *status)
{
	int err = status_read(status);

	if (!err) {
		finding(GOOD, "module", "npamp is loaded");
	} else if (err == -EAFNOSUPPORT) {
		finding(FAULT, "module", "npamp is not loaded");
		remedy("modprobe npamp");
	} else if (err == -EPERM) {
		finding(FAULT, "module", "npamp is loaded, but only root on the host can see more");
		remedy("sudo %s doctor", self);
	} else {
		finding(FAULT, "module", "npamp does not answer as this version should: %s",
			kernel.error);
		remedy("rmmod npamp && modprobe npamp");
	}
	return !err;
}

static int count_reply(struct nlmsghdr *reply, void *count)
{
	++*(size_t *)count;
	return 0;
}

static void check_agreements(void)
{
	char *path = folder_path(folder_default(), CONFIG_FILE);
	size_t count = 0, exposures = 0;

	kernel_dump(NPAMP_CMD_AGREEMENT_GET, count_reply, &count);
	kernel_dump(NPAMP_CMD_EXPOSURE_GET, count_reply, &exposures);
	if (count) {
		finding(GOOD, "agreements", "%zu in this network namespace", count);
	} else if (exposures) {
		finding(GOOD, "agreements", "this is a sandbox, which uses its host's");
	} else {
		finding(FAULT, "agreements", "there is none, so nothing is carried");
		if (access(path, F_OK))
			remedy("%s agreement add nlip --id 0x10", self);
		else
			remedy("%s apply %s", self, quoted(path));
	}
	free(path);
}

static void check_daemon(const struct status *status, enum verdict if_missing)
{
	if (status->daemon) {
		finding(GOOD, "daemon", "npampd is attached");
		return;
	}
	finding(if_missing, "daemon", "npampd does not run here; calls between hosts need it");
	if (!netns_name)
		remedy("systemctl start npampd");
	else if (strchr(netns_name, '/'))
		remedy("nsenter --net=%s npampd", quoted(netns_name));
	else
		remedy("ip netns exec %s npampd", quoted(netns_name));
}

/* Returns false after a finding: other users have one of the permissions @bits. */
static bool check_mode(const char *name, mode_t bits, const char *change)
{
	char *path = folder_path(folder_default(), name);
	struct stat st;
	bool good = stat(path, &st) || !(st.st_mode & bits);

	if (!good) {
		finding(FAULT, "files", "other users can %s %s",
			st.st_mode & bits & 022 ? "change" : "use", path);
		remedy("chmod %s %s", change, quoted(path));
	}
	free(path);
	return good;
}

static void check_identity(enum verdict if_missing)
{
	char *path = folder_path(folder_default(), IDENTITY_FILE), text[KEY_TEXT_SIZE];
	bool missing = access(path, F_OK) && errno == ENOENT;
	EVP_PKEY *key = missing ? NULL : identity_load(folder_default(), IDENTITY_FILE);

	if (key) {
		finding(GOOD, "identity", "this host's key is %s", identity_format(key, text));
	} else if (missing) {
		finding(if_missing, "identity",
			"this host has no key; calls between hosts need one");
		remedy("npampctl identity");
	} else {
		finding(FAULT, "identity",
			"%s holds no key; restore it, or give the peers a new one", path);
		remedy("npampctl identity next && npampctl identity rotate");
	}
	EVP_PKEY_free(key);
	free(path);
}

static void check_files(enum verdict if_missing)
{
	check_mode("", 022, "go-w");
	check_mode(CONFIG_FILE, 022, "go-w");
	check_mode(PEERS_FILE, 022, "go-w");
	check_mode(IDENTITY_NEXT_FILE, 077, "600");
	if (check_mode(IDENTITY_FILE, 077, "600"))
		check_identity(if_missing);
}

/* Returns the count of keys in the peer list's file, or -1 after a finding. */
static long count_listed_keys(void)
{
	struct peers peers;
	long count = 0;
	char *path;

	if (peers_read(&peers, folder_default(), false)) {
		path = folder_path(folder_default(), PEERS_FILE);
		finding(FAULT, "peers", "%s has a fault, which standard error names", path);
		remedy("editor %s", quoted(path));
		free(path);
		return -1;
	}
	for (size_t i = 0; i < peers.count; i++)
		count += peers.entries[i].kind == ENTRY_KEY;
	peers_free(&peers);
	return count;
}

static void check_peers(const struct status *status, size_t listed, enum verdict if_missing)
{
	if (status->daemon && status->peer_keys != listed) {
		finding(FAULT, "peers", "the kernel has %zu keys, and the list in %s has %zu",
			status->peer_keys, folder_default(), listed);
		remedy("systemctl restart npampd");
	} else if (listed) {
		finding(GOOD, "peers", "%zu key%s listed", listed, listed > 1 ? "s" : "");
	} else {
		finding(if_missing, "peers", "no other host is listed; local calls need none");
		remedy("%s peer add NAME KEY --address HOST", self);
	}
}

/* This process's folder would tell nothing true of that daemon. */
static void decline_folder(const struct status *status)
{
	check_daemon(status, FAULT);
	finding(UNUSED, "files", "npampd here does not use %s, so no key or peer is checked",
		folder_default());
	remedy("NPAMP_CONFIG=FOLDER %s doctor  # FOLDER: that of npampd --config", self);
}

static void check_hosts(const struct status *status, bool remote)
{
	long listed = count_listed_keys();
	/* The folder's list is the host's, and says nothing of another namespace. */
	bool needed = remote || status->peer_keys || (listed && !netns_name);
	enum verdict if_missing = needed ? FAULT : UNUSED;

	check_daemon(status, if_missing);
	check_files(if_missing);
	if (listed >= 0)
		check_peers(status, listed, if_missing);
}

static int doctor_run(int argc, char **argv)
{
	static const char *const columns[] = { "status", "check", "finding", "fix", NULL };
	struct sockaddr_npamp address = {};
	struct status status;
	const char *text;

	next_option(argc, argv, NULL);
	text = *operands(argc, argv, 0, 1);
	if (text)
		address = parse_address(text);
	if (netns_name)
		self = text_format("npampctl -n %s", quoted(netns_name));

	if (json_output)
		table_begin(columns);
	if (check_module(&status)) {
		check_agreements();
		check_rules();
		if (status.other_folder)
			decline_folder(&status);
		else
			check_hosts(&status, text && address.snp_type != NPAMP_ADDR_SERVICE);
		if (text)
			check_address(&address, &status);
	}
	if (json_output)
		table_end();
	return faulty;
}

COMMAND(doctor) = {
	.name = "doctor",
	.summary = "check what calls depend on, and say how to mend it",
	.help =
	"Usage: npampctl doctor [ADDRESS] [--json]\n"
	"\n"
	"Checks the module, the agreements, npampd, the keys and their files.  It names\n"
	"each rule whose method or target no service has.\n"
	"With an ADDRESS, it also looks for the listener of a name, or connects to\n"
	"another host.  It sends no message and changes no setting.\n"
	"\n"
	"Each \"fault\" comes with the command that mends it, and makes the exit status 1.\n"
	"What only calls between hosts need is \"unused\" until a peer is listed.\n"
	"\n"
	"Examples:\n"
	"  npampctl doctor @billing\n"
	"  npampctl doctor npamp://192.0.2.7:7000\n",
	.run = doctor_run,
};
