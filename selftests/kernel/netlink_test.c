// SPDX-License-Identifier: GPL-2.0
/* Agreements, the listings, and who may use them. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <linux/genetlink.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/stat.h>

#define NAME_31	"0123456789abcdefghijklmnopqrs._"

static void list_agreement(struct nlattr **attrs, struct nlmsghdr *reply, void *text)
{
	sprintf(strchr(text, 0), "%s=%x/%d ",
		nla_get_string(attrs[NPAMP_A_AGREEMENT_NAME]),
		nla_get_u16(attrs[NPAMP_A_AGREEMENT_ID]),
		nla_get_u8(attrs[NPAMP_A_AGREEMENT_CLASS]));
}

static struct npamp_protocol look_up(int fd, const char *name)
{
	struct npamp_protocol protocol = { };
	socklen_t size = sizeof(protocol);

	snprintf(protocol.name, sizeof(protocol.name), "%s", name);
	getsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &protocol, &size);
	return protocol;
}

TEST_F(pair, agreements_are_listed_by_id)
{
	char text[256] = "";

	ASSERT_EQ(0, agreement_add(NAME_31, 0x1234, NPAMP_CLASS_STREAM));
	ASSERT_EQ(0, agreement_del("http"));
	ASSERT_EQ(0, control_dump(NPAMP_CMD_AGREEMENT_GET, list_agreement, text));
	EXPECT_STREQ("nlip=10/4 lmos=11/5 opaque=20/1 stream=22/3 " NAME_31 "=1234/3 ", text);
}

TEST_F(pair, bad_agreements_are_refused_in_words)
{
	static const struct {
		const char *what, *name;
		int id, carriage, error;
	} rows[] = {
		{ "id 0", "x", 0, NPAMP_CLASS_OPAQUE, EINVAL },
		{ "MCP's id", "x", 1, NPAMP_CLASS_OPAQUE, EINVAL },
		{ "a reserved id", "x", 0x0f, NPAMP_CLASS_OPAQUE, EINVAL },
		{ "a taken id", "x", NLIP, NPAMP_CLASS_OPAQUE, EEXIST },
		{ "a taken name", "http", 0x40, NPAMP_CLASS_HTTP, EEXIST },
		{ "no id", "x", -1, NPAMP_CLASS_OPAQUE, EINVAL },
		{ "no class", "x", 0x40, 0, EINVAL },
		{ "an unknown class", "x", 0x40, __NPAMP_CLASS_COUNT },
		{ "no name", NULL, 0x40, NPAMP_CLASS_OPAQUE, EINVAL },
		{ "an empty name", "", 0x40, NPAMP_CLASS_OPAQUE, EINVAL },
		{ "a long name", NAME_31 "x", 0x40, NPAMP_CLASS_OPAQUE },
		{ "a control character", "a\033b", 0x40, NPAMP_CLASS_OPAQUE, EINVAL },
	};

	/* The errno of a range check is the netlink core's choice. */
	for_each(row, rows) {
		int error = agreement_add(row->name, row->id, row->carriage);

		EXPECT_ROW(row->what, error && error == (row->error ?: error));
		EXPECT_ROW(row->what, control_explained);
	}
	EXPECT_EQ(ENOENT, agreement_del("x"));
	EXPECT_TRUE(control_explained);
	EXPECT_EQ(EINVAL, agreement_del(NULL));
}

TEST_F(pair, socket_learns_id_and_class_by_name)
{
	int fd = new_socket();

	EXPECT_STREQ("opaque", look_up(client, "").name);
	EXPECT_EQ(OPAQUE, look_up(client, "").id);
	EXPECT_EQ(LMOS, look_up(client, "lmos").id);
	EXPECT_EQ(NPAMP_CLASS_LMOS, look_up(client, "lmos").carriage);
	EXPECT_EQ(NPAMP_PROTOCOL_CHECKS_TYPE, look_up(client, "lmos").flags);
	EXPECT_EQ(0, look_up(fd, "lmos").id);
	EXPECT_EQ(ENOPROTOOPT, errno);
	EXPECT_TRUE(refusal_is(fd, add_protocol(fd, "x", 0), NPAMP_R_NO_AGREEMENT));
	EXPECT_EQ(-EINVAL, add_protocol(fd, "nlip", 2));
	EXPECT_GT(0, add_protocol(fd, NAME_31 "x", 0));
}

TEST_F(pair, ids_have_16_bits)
{
	ASSERT_EQ(0, agreement_add("wide", 0x100 + OPAQUE, NPAMP_CLASS_STREAM));
	ASSERT_EQ(0, add_protocol(client, "wide", 0));
	PEER_REFUSES(client, PEER_PROTOCOL, REQUEST, .protocol = 0x100 + OPAQUE);
	ASSERT_EQ(0, add_protocol(server, "wide", 0));
	OPEN(.protocol = 0x100 + OPAQUE);
}

TEST_F(pair, deleting_an_agreement_ends_its_exchanges)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM), other = OPEN(.cookie = 2);

	SEND(server, EVENT, .handle = h, .data = "arrived");
	ASSERT_EQ(0, agreement_del("stream"));
	RECV(client, EVENT, .cookie = 1, .data = "arrived");
	RECV(client, ERROR, .cookie = 1, ABORTED(AGREEMENT_GONE));
	RECV(server, CANCEL, .handle = h, ABORTED(AGREEMENT_GONE));
	EXPECT_EQ(0, look_up(client, "stream").id);
	ASSERT_EQ(-ENOPROTOOPT, record_send(client, MSG(REQUEST, .protocol = STREAM), 0));
	SEND(server, RESPONSE, .handle = other);
	RECV(client, RESPONSE, .cookie = 2);
}

TEST_F(pair, agreement_comes_back_only_with_its_class)
{
	ASSERT_EQ(0, agreement_del("opaque"));
	ASSERT_EQ(0, agreement_add("opaque", OPAQUE, NPAMP_CLASS_LMOS));
	ASSERT_EQ(-ENOPROTOOPT, record_send(client, MSG(REQUEST, .method = "event"), 0));
	ASSERT_EQ(0, agreement_del("opaque"));
	ASSERT_EQ(0, agreement_add("opaque", 0x70, NPAMP_CLASS_OPAQUE));
	EXPECT_EQ(0x70, look_up(client, "opaque").id);
	OPEN(.cookie = 1);
	EXPECT_EQ(0x70, got->protocol);
}

static bool all_commands_refused(void)
{
	return agreement_add("x", 0x40, NPAMP_CLASS_OPAQUE) == EPERM &&
	       agreement_del("nlip") == EPERM &&
	       control_dump(NPAMP_CMD_AGREEMENT_GET, NULL, NULL) == EPERM &&
	       control_dump(NPAMP_CMD_SOCKET_GET, NULL, NULL) == EPERM &&
	       control_send(control_request(NPAMP_CMD_STATS_GET, 0), NULL, NULL) == EPERM;
}

TEST_F(pair, user_has_sockets_but_no_commands)
{
	pid_t child = fork();

	if (!child)
		_exit(setuid(65534) || !all_commands_refused() ||
		      !pair_connect(ANY, ANY) || !opened(MSG(REQUEST)));
	MUST(child_passed(child));
}

TEST_F(pair, root_of_a_user_namespace_has_no_commands)
{
	pid_t child = fork();

	if (!child)
		_exit(unshare(CLONE_NEWUSER | CLONE_NEWNET) || !all_commands_refused());
	MUST(child_passed(child));
}

struct listing {
	int count;
	/* Numbers by attribute; 1 for a flag; the count of protocols. */
	__u64 rows[400][CONTROL_ATTRS];
};

static void list_socket(struct nlattr **attrs, struct nlmsghdr *reply, void *arg)
{
	struct listing *listing = arg;
	__u64 *row = listing->rows[listing->count++];
	struct nlattr *attr;
	int left;

	nlmsg_for_each_attr(attr, reply, GENL_HDRLEN, left) {
		if (!nla_len(attr) || nla_type(attr) == NPAMP_A_SOCKET_PROTOCOL)
			row[nla_type(attr)]++;
		else
			nla_memcpy(&row[nla_type(attr)], attr, sizeof(*row));
	}
}

static const __u64 *row_of(const struct listing *listing, int fd)
{
	struct stat status;

	fstat(fd, &status);
	for (int i = 0; i < listing->count; i++)
		if (listing->rows[i][NPAMP_A_SOCKET_INODE] == status.st_ino)
			return listing->rows[i];
	return NULL;
}

TEST_F(pair, sockets_are_listed)
{
	int listener = listen_service("a", 1);
	static struct listing listing;
	const __u64 *c, *s, *l;

	ASSERT_EQ(0, connect_service(new_socket(), "a"));
	OPEN(.cookie = 1);
	SEND(client, REQUEST, .cookie = 2);
	SET(server, DRAIN, 1);
	ASSERT_EQ(0, control_dump(NPAMP_CMD_SOCKET_GET, list_socket, &listing));
	ASSERT_EQ(5, listing.count);
	c = row_of(&listing, client);
	s = row_of(&listing, server);
	l = row_of(&listing, listener);
	MUST(c && s && l);
	EXPECT_EQ(TCP_LISTEN, l[NPAMP_A_SOCKET_STATE]);
	EXPECT_EQ(1, l[NPAMP_A_SOCKET_RECV_QUEUE]);
	EXPECT_EQ(TCP_ESTABLISHED, c[NPAMP_A_SOCKET_STATE]);
	EXPECT_EQ(read_number("/run/initial-proc/self/stat", ""), c[NPAMP_A_SOCKET_PID]);
	EXPECT_EQ(s[NPAMP_A_SOCKET_ID], c[NPAMP_A_SOCKET_PEER_ID]);
	EXPECT_EQ(1, c[NPAMP_A_SOCKET_RECORD_MODE]);
	EXPECT_EQ(5, c[NPAMP_A_SOCKET_PROTOCOL]);
	EXPECT_EQ(2, c[NPAMP_A_SOCKET_REQUESTS_OUT]);
	EXPECT_EQ(0, c[NPAMP_A_SOCKET_DRAINING]);
	EXPECT_EQ(queue_size(client, SIOCOUTQ), c[NPAMP_A_SOCKET_SEND_QUEUE]);
	EXPECT_EQ(2, s[NPAMP_A_SOCKET_REQUESTS_IN]);
	EXPECT_EQ(1, s[NPAMP_A_SOCKET_RECV_QUEUE]);
	EXPECT_EQ(1, s[NPAMP_A_SOCKET_DRAINING]);
	EXPECT_EQ(DESTRUCTIVE, s[NPAMP_A_SOCKET_MAX_EFFECT]);
}

TEST_F(pair, long_listing_has_each_socket_once)
{
	static struct listing listing;

	for (int i = 0; i < 350; i++)
		ASSERT_LE(0, new_socket());
	CLOSE(server);
	ASSERT_EQ(0, control_dump(NPAMP_CMD_SOCKET_GET, list_socket, &listing));
	ASSERT_EQ(351, listing.count);
	EXPECT_EQ(TCP_CLOSE_WAIT, row_of(&listing, client)[NPAMP_A_SOCKET_STATE]);
	for (int i = 1; i < listing.count; i++)
		ASSERT_LT(listing.rows[i - 1][NPAMP_A_SOCKET_ID],
			  listing.rows[i][NPAMP_A_SOCKET_ID]);
}

TEST_F(pair, counters)
{
	static const int expected[][2] = {
		{ NPAMP_A_STATS_SOCKETS, 2 }, { NPAMP_A_STATS_ASSOCIATIONS, 1 },
		{ NPAMP_A_STATS_REQUESTS, 5 }, { NPAMP_A_STATS_RESPONSES, 1 },
		{ NPAMP_A_STATS_NOTIFICATIONS, 1 }, { NPAMP_A_STATS_ERRORS, 1 },
		{ NPAMP_A_STATS_EVENTS, 2 }, { NPAMP_A_STATS_ENDS, 1 },
		{ NPAMP_A_STATS_CANCELS, 1 }, { NPAMP_A_STATS_RESUMES, 1 },
		{ NPAMP_A_STATS_PAYLOAD_BYTES, 9 }, { NPAMP_A_STATS_DEADLINES, 1 },
		{ NPAMP_A_STATS_ABORTS, 1 }, { NPAMP_A_STATS_DISCARDS, 3 },
	};
	__u64 h[4];

	for (int i = 0; i < 4; i++)
		h[i] = OPEN(.cookie = 1 + i, .protocol = STREAM);
	EXPECT_EQ(4, counter(NPAMP_A_STATS_EXCHANGES));
	SEND(server, RESPONSE, .handle = h[0], .data = "12345");
	SEND(server, ERROR, .handle = h[1], .data = "67");
	SEND(server, END, .handle = h[2]);
	for (int i = 0; i < 2; i++)
		SEND(server, EVENT, .handle = h[3], .flags = NPAMP_F_RESUMABLE);
	SEND(client, RESUME, .cookie = 4);
	RECV(server, RESUME);
	SEND(client, CANCEL, .cookie = 4);
	SEND(client, NOTIFY, .data = "89");
	EXPECT_LT(0, counter(NPAMP_A_STATS_BUFFERS));
	SEND(client, REQUEST, .timeout_ns = 1);
	MUST(eventually(counter(NPAMP_A_STATS_DEADLINES) == 1));
	for (int i = 0; i < 2; i++)
		REFUSED(client, NO_EXCHANGE, RESPONSE, .handle = 99, .data = "not counted");
	while (record_recv(client, MSG_DONTWAIT) > 0 || record_recv(server, MSG_DONTWAIT) > 0)
		;

	for_each(row, expected) {
		EXPECT_EQ((*row)[1], counter((*row)[0]))
			TH_LOG("attribute %d", (*row)[0]);
	}
	EXPECT_EQ(2, refusal_count(NPAMP_R_NO_EXCHANGE));
	EXPECT_EQ(0, refusal_count(NPAMP_R_CEILING));
}

TEST_HARNESS_MAIN
