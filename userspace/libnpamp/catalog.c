// SPDX-License-Identifier: MIT
/* A catalog, and its way to and from the kernel. */
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "conn.h"

/* How long the first question to another host waits for the connection. */
#define CONNECT_WAIT_MS	2000
/* POLLOUT tells of the answer only while the socket has room, so the wait for it is in steps. */
#define ANSWER_STEP_MS	50

/* @target is followed by its name. */
struct listing {
	STAILQ_ENTRY(listing) link;
	struct entry by_name;
	struct npamp_target target;
};

struct npamp_catalog {
	STAILQ_HEAD(, listing) listings;
	struct index index;
	size_t packed_size;	/* of the targets, as the kernel takes them */
};

static size_t target_size(const struct npamp_target *target)
{
	return sizeof(*target) + target->name_len;
}

static struct npamp_span target_name(const struct npamp_target *target)
{
	return span_of(target + 1, target->name_len);
}

struct npamp_catalog *npamp_catalog_new(void)
{
	struct npamp_catalog *catalog = calloc(1, sizeof(*catalog));

	if (!catalog || index_init(&catalog->index)) {
		free(catalog);
		return NULL;
	}
	STAILQ_INIT(&catalog->listings);
	return catalog;
}

void npamp_catalog_free(struct npamp_catalog *catalog)
{
	if (!catalog)
		return;
	index_free_owners(&catalog->index);
	free(catalog);
}

static struct listing *find(const struct npamp_catalog *catalog, enum npamp_target_kind kind,
			    struct npamp_span name)
{
	__u64 hash = index_hash(&catalog->index, kind, name);
	struct entry *entry = NULL;

	while ((entry = index_next(&catalog->index, hash, entry))) {
		struct listing *listing = entry->owner;

		if (listing->target.kind == kind && span_equal(target_name(&listing->target), name))
			return listing;
	}
	return NULL;
}

int npamp_catalog_add(struct npamp_catalog *catalog, enum npamp_target_kind kind,
		      struct npamp_span name, enum npamp_effect effect,
		      struct npamp_failure *why)
{
	struct listing *listing = find(catalog, kind, name);

	if (!name.len || name.len > UINT8_MAX || !kind || kind > NPAMP_TARGET_EVENT || !effect ||
	    effect > NPAMP_EFFECT_DESTRUCTIVE)
		return fail(why, -EINVAL,
			    "a target needs a kind, an effect and a name of 1 to 255 octets");
	if (listing) {
		if (effect > listing->target.effect)
			listing->target.effect = effect;
		return 0;
	}

	listing = malloc(sizeof(*listing) + name.len);
	if (!listing)
		return fail_memory(why);
	listing->target = (struct npamp_target){ kind, effect, name.len };
	span_put(listing->target.name, name);
	index_add(&catalog->index, &listing->by_name, index_hash(&catalog->index, kind, name),
		  listing);
	STAILQ_INSERT_TAIL(&catalog->listings, listing, link);
	catalog->packed_size += target_size(&listing->target);
	return 0;
}

enum npamp_effect npamp_catalog_effect(const struct npamp_catalog *catalog,
				       enum npamp_target_kind kind, struct npamp_span name)
{
	const struct listing *listing = catalog ? find(catalog, kind, name) : NULL;

	return listing ? listing->target.effect : NPAMP_EFFECT_NONE;
}

const struct npamp_target *npamp_catalog_next(const struct npamp_catalog *catalog,
					      const struct npamp_target *after)
{
	const struct listing *listing = catalog ? STAILQ_FIRST(&catalog->listings) : NULL;

	if (after) {
		listing = (const void *)((const char *)after - offsetof(struct listing, target));
		listing = STAILQ_NEXT(listing, link);
	}
	return listing ? &listing->target : NULL;
}

int npamp_publish(int fd, const struct npamp_catalog *catalog, struct npamp_failure *why)
{
	size_t size = sizeof(struct npamp_catalog_head) + (catalog ? catalog->packed_size : 0);
	size_t count = catalog ? catalog->index.count : 0;
	const struct npamp_target *target = NULL;
	struct npamp_catalog_head *head;
	char *to;
	int err;

	if (count > NPAMP_MAX_TARGETS || size > NPAMP_MAX_CATALOG)
		return fail(why, -E2BIG,
			    "a service has at most %d targets in %d MiB, not %zu in %zu octets; divide it",
			    NPAMP_MAX_TARGETS, NPAMP_MAX_CATALOG >> 20, count, size);
	head = calloc(1, size);
	if (!head)
		return fail_memory(why);
	head->count = count;
	head->flags = catalog ? NPAMP_CATALOG_PRESENT : 0;
	for (to = (char *)(head + 1); (target = npamp_catalog_next(catalog, target));)
		to = mempcpy(to, target, target_size(target));

	err = setsockopt(fd, SOL_NPAMP, NPAMP_CATALOG, head, size) ? fail_socket(why, fd) : 0;
	free(head);
	return err;
}

int npamp_set_catalog(struct npamp_conn *conn, const struct npamp_catalog *catalog,
		      struct npamp_failure *why)
{
	int err = npamp_publish(conn->fd, catalog, why);

	if (!err)
		conn->catalog = catalog;
	return err;
}

/* Replaces conn->discovered with the catalog that the kernel has packed after @head. */
static int unpack(struct npamp_conn *conn, const struct npamp_catalog_head *head,
		  struct npamp_failure *why)
{
	const struct npamp_target *target = (const void *)(head + 1);
	struct npamp_catalog *catalog = npamp_catalog_new();
	int err = catalog ? 0 : fail_memory(why);

	for (size_t i = 0; !err && i < head->count; i++) {
		err = npamp_catalog_add(catalog, target->kind, target_name(target), target->effect,
					why);
		target = (const void *)((const char *)target + target_size(target));
	}
	npamp_catalog_free(err ? catalog : conn->discovered);
	if (!err) {
		conn->discovered = catalog;
		conn->discovered_serial = head->serial;
	}
	return err;
}

/* The catalog may grow between two calls, so each that is short of room asks again. */
static int fetch(struct npamp_conn *conn, struct npamp_failure *why)
{
	socklen_t len = 4096;
	int err;

	do {
		struct npamp_catalog_head *head = calloc(1, len);

		if (!head)
			return fail_memory(why);
		if (!getsockopt(conn->fd, SOL_NPAMP, NPAMP_CATALOG, head, &len))
			err = unpack(conn, head, why);
		else
			err = fail_errno(why, -errno);
		free(head);
	} while (err == -ERANGE);
	return err;
}

/* Until the kernel has once given the head, it would wait for it on a blocking socket. */
static int get_head(struct npamp_conn *conn, struct npamp_catalog_head *head)
{
	int flags = conn->answered ? O_NONBLOCK : fcntl(conn->fd, F_GETFL), err;
	socklen_t len = sizeof(*head);

	if (!(flags & O_NONBLOCK))
		fcntl(conn->fd, F_SETFL, flags | O_NONBLOCK);
	err = getsockopt(conn->fd, SOL_NPAMP, NPAMP_CATALOG, head, &len) ? -errno : 0;
	if (!(flags & O_NONBLOCK))
		fcntl(conn->fd, F_SETFL, flags);
	conn->answered |= !err;
	return err;
}

/* Gives -EAGAIN while another host's answer may still come. */
static int ask_kernel(struct npamp_conn *conn, const struct npamp_catalog **catalog,
		      struct npamp_failure *why)
{
	struct npamp_catalog_head head = {};
	int err = get_head(conn, &head);

	*catalog = NULL;
	if (err == -ENOTCONN || err == -EAGAIN)
		return fail_errno(why, err);
	if (err) {
		errno = -err;
		return fail_socket(why, conn->fd);
	}
	if (!(head.flags & NPAMP_CATALOG_PRESENT))
		return 0;
	if (!conn->discovered || conn->discovered_serial != head.serial)
		err = fetch(conn, why);
	if (!err)
		*catalog = conn->discovered;
	return err;
}

int npamp_discover(struct npamp_conn *conn, const struct npamp_catalog **catalog,
		   struct npamp_failure *why)
{
	struct pollfd pfd = { .fd = conn->fd, .events = POLLOUT };
	int err;

	/* How the connection turned out is left for npamp_next() and npamp_flush() to report. */
	if (conn->connecting && !conn->awaited) {
		conn->awaited = true;
		poll(&pfd, 1, CONNECT_WAIT_MS);
	}
	while ((err = ask_kernel(conn, catalog, why)) == -EAGAIN)
		poll(&pfd, 1, ANSWER_STEP_MS);
	return err;
}

int npamp_try_discover(struct npamp_conn *conn, const struct npamp_catalog **catalog,
		       struct npamp_failure *why)
{
	int err = ask_kernel(conn, catalog, why);

	if (err == -ENOTCONN && conn->connecting)
		err = fail_errno(why, -EAGAIN);
	if (err != -EAGAIN)
		return err;
	if (conn->broken)
		return conn_report(conn, why);
	conn->asking = true;
	conn->blocked = true;
	conn->drain_due = true;
	return err;
}

/* A caller sees only its part of a catalog, and so cannot tell these causes apart. */
#define UNOFFERED \
	"there is no such target, or a rule or the service's ceiling keeps it from this caller; " \
	"\"npampctl discover\" lists what it may use, and \"npampctl refusals\" names the rule"

/* A target that @catalog lacks is destructive. */
static enum npamp_effect listed_effect(const struct npamp_catalog *catalog, int kind,
				       struct npamp_span target, const char **advice)
{
	enum npamp_effect effect = npamp_catalog_effect(catalog, kind, target);

	*advice = effect ? NULL : UNOFFERED;
	return effect ?: NPAMP_EFFECT_DESTRUCTIVE;
}

enum npamp_effect peer_effect(struct npamp_conn *conn, struct outgoing *out, const char *advice)
{
	const struct npamp_catalog *catalog;

	out->provisional = npamp_try_discover(conn, &catalog, NULL) == -EAGAIN;
	if (catalog)
		return listed_effect(catalog, out->msg.target_kind, out->msg.target, &out->advice);
	out->advice = advice;
	return NPAMP_EFFECT_DESTRUCTIVE;
}

static void relabel(struct out *out, const struct npamp_catalog *catalog)
{
	struct npamp_record *rec = out->rec;
	const char *advice;

	rec->label = listed_effect(catalog, NPAMP_TARGET_ACTION, record_scope(rec), &advice);
	if (rec->kind != NPAMP_REQUEST)
		return;
	out->x->label = rec->label;
	out->x->advice = advice;
}

bool conn_check_answered(struct npamp_conn *conn)
{
	const struct npamp_catalog *catalog;
	struct out *out;

	if (npamp_try_discover(conn, &catalog, NULL) == -EAGAIN)
		return false;
	conn->asking = false;
	for (out = TAILQ_FIRST(&conn->queue); catalog && out; out = TAILQ_NEXT(out, queue))
		if (out->provisional)
			relabel(out, catalog);
	return true;
}
