/* SPDX-License-Identifier: MIT */
/*
 * One association, and the steps that tests take on it.  Whatever differs
 * between transports is in pair.c, so that a test of behaviour runs over each.
 */
#ifndef SELFTESTS_PAIR_H
#define SELFTESTS_PAIR_H

#include <sys/socket.h>

#include "record.h"

/* The ids of the agreements, whose names are these in lower case. */
enum {
	MCP = 1,
	NLIP = 0x10,
	LMOS,
	OPAQUE = 0x20,
	HTTP,
	STREAM,
	JSONRPC,
};

/**
 * struct transport - a way to connect two sockets
 * @start: readies a new namespace, or is NULL
 * @connect: sets client and server, in a namespace that has the agreements
 * @settle: waits until each kernel has handled all that the other has sent,
 *	and the answers that it made itself.  Every step ends with it, so that
 *	"nothing arrived" and "the cancel took effect" can be asserted.  NULL if
 *	send() does all that before it returns.
 * @remote: a receiver's refusal comes as a record, the other kernel's reasons
 *	are unknown, and so is whether it delivered a request
 */
struct transport {
	bool (*start)(void);
	bool (*connect)(void);
	bool (*settle)(void);
	bool remote;
};

extern const struct transport local_transport;
/* The one that enter_namespace() was given. */
extern const struct transport *pair_transport;

/* The two ends.  Either may request; in most tests the client does. */
extern int client, server;

/**
 * struct end - the options of one end
 * @plain: leave it in plain mode
 * @only: its one agreement; otherwise it has all, with "opaque" first
 * @ceiling: NPAMP_MAX_EFFECT, if not the default
 * @checks: it promises to check targets on LMOS too, as it must on MCP
 * @rpc: it also has the agreements of rpc_agreements_add()
 */
struct end {
	bool plain;
	const char *only;
	int ceiling;
	bool checks, rpc;
};

#define END(...)	((struct end){ __VA_ARGS__ })
/* Record mode with every agreement, and no label needed. */
#define ANY		END(.ceiling = DESTRUCTIVE)
#define CHECKER		END(.ceiling = DESTRUCTIVE, .checks = true)
#define RPC_CHECKER	END(.ceiling = DESTRUCTIVE, .checks = true, .rpc = true)

/* Moves to a new network namespace that has the agreements. */
bool enter_namespace(const struct transport *transport);
/* Adds "jsonrpc" and "mcp" to them. */
bool rpc_agreements_add(void);
/* Closes the pair, if there is one, and makes a new one. */
bool pair_connect(struct end client_end, struct end server_end);
bool configure(int fd, struct end end);

struct sockaddr_npamp service(const char *name);
int new_socket(void);
/* These return a result(). */
int bind_service(int fd, const char *name);
int connect_service(int fd, const char *name);
int listen_service(const char *name, int backlog);
int add_protocol(int fd, const char *name, unsigned int flags);
int set_option(int fd, int level, int name, int value);
int get_option(int fd, int level, int name);
int set_timeout(int fd, int name, int ms);
int queue_size(int fd, unsigned long request);
/* What poll() reports now, of EPOLLIN, EPOLLOUT, EPOLLRDHUP and the rest. */
int poll_events(int fd);
/* Waits for a message, and returns its size as recv() would. */
long await_message(int fd);
/* Sends @msg until the call would block; returns how often, or an error. */
long fill(int fd, const struct msg *msg);

bool sent(int fd, const struct msg *msg);
bool received(int fd, const struct msg *want);
/* Sends a request from the client, and reads it at the server. */
bool opened(const struct msg *request);
/* The same, whether or not a verdict relied on its scope. */
bool admitted(const struct msg *request);
/* The same as opened() for @count requests, a multiple of 128, with ids of MANY_ID octets. */
bool open_many(int count);
#define MANY_ID	8
/* The sender's kernel refuses it. */
bool refused(int fd, int reason, const struct msg *msg);
/* The receiver's kernel refuses it.  A request's cookie must be its own. */
bool peer_refuses(int fd, int reason, const struct msg *msg);
/* Nothing is there to read, and nothing is on its way. */
bool quiet(int fd);
/* The next recv() returns 0. */
bool at_end(int fd);
bool shut_down(int fd, int how);
bool closed(int *fd);

bool plain_sent(int fd, const char *text);
bool plain_received(int fd, const char *text);
/* The next recv() fails with this errno and reason. */
bool plain_fails(int fd, int error, int reason);
bool plain_peer_refuses(int fd, int reason, const char *text);

#endif
