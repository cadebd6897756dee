// SPDX-License-Identifier: GPL-2.0

#include "tcp/npamp_advertiser.h"
#include "tcp/npamp_listing.h"

#define MAX_REQUESTS		8
#define MAX_SUBSCRIPTIONS	4
/* How often a peer may start from the beginning.  A later page only continues that work. */
#define REQUEST_BURST		100
#define REQUEST_INTERVAL	(10 * HZ)

enum request_state {
	REQUEST_NEW,
	REQUEST_ANSWERING,
	REQUEST_PAUSED,		/* a query, until its cursor comes back */
	REQUEST_WATCHING,	/* a subscription that is up to date */
	REQUEST_UPDATING,
};

struct npamp_disc_request {
	struct list_head list;
	enum request_state state;
	bool subscribes;
	u8 corr_len;
	u8 corr[NPAMP_DISC_MAX_CORR];
	u8 cursor[sizeof(u64)];
	struct npamp_listing listing;
};

/* It is made for the peer's first request, and freed with the association. */
struct npamp_advertiser {
	struct list_head requests;	/* in the order of their turns */
	struct ratelimit_state rate;
	u64 stamp;
	u64 revision;			/* it rises whenever @stamp changes */
	u64 last_cursor;

	struct npamp_disc_request *filling;	/* whose items are in @page, or NULL */
	struct npamp_page page;

	/* The next frame, if @len is not 0. */
	struct npamp_disc_request *sender;	/* NULL once a query is complete */
	u16 type;
	u32 len;
	u8 text[NPAMP_DISC_MAX_ENVELOPE + sizeof(u64) + NPAMP_PAGE_SIZE];
};

static struct npamp_span corr_of(const struct npamp_disc_request *request)
{
	return (struct npamp_span){ request->corr, request->corr_len };
}

static struct npamp_span cursor_of(const struct npamp_disc_request *request)
{
	return (struct npamp_span){ request->cursor, sizeof(request->cursor) };
}

static struct npamp_disc_list take_list(struct npamp_page_list *list)
{
	struct npamp_disc_list taken = { { list->items, list->len }, list->count };

	list->len = 0;
	list->count = 0;
	return taken;
}

static void drop_request(struct npamp_advertiser *advertiser, struct npamp_disc_request *request)
{
	if (advertiser->filling == request) {
		advertiser->filling = NULL;
		take_list(&advertiser->page.added);
		take_list(&advertiser->page.withdrawn);
	}
	if (advertiser->sender == request) {
		advertiser->sender = NULL;
		advertiser->len = 0;
	}
	list_del(&request->list);
	npamp_listing_release(&request->listing);
	kfree(request);
}

void npamp_advertiser_free(struct npamp_advertiser *advertiser)
{
	struct npamp_disc_request *request, *next;

	if (!advertiser)
		return;
	list_for_each_entry_safe(request, next, &advertiser->requests, list)
		drop_request(advertiser, request);
	kvfree(advertiser);
}

static struct npamp_advertiser *get_advertiser(struct npamp_tcp *tcp)
{
	struct npamp_advertiser *advertiser = tcp->advertiser;

	if (advertiser)
		return advertiser;
	advertiser = kvzalloc(sizeof(*advertiser), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!advertiser)
		return NULL;
	INIT_LIST_HEAD(&advertiser->requests);
	ratelimit_state_init(&advertiser->rate, REQUEST_INTERVAL, REQUEST_BURST);
	/* This flag keeps a refusal out of the kernel's log. */
	ratelimit_set_flags(&advertiser->rate, RATELIMIT_MSG_ON_RELEASE);
	/* Pairs with npamp_advertiser_review_all(): it sees us, or we see its change. */
	smp_store_mb(tcp->advertiser, advertiser);
	return advertiser;
}

/* Returns true if what the socket offers has changed since the last call. */
static bool update_revision(struct npamp_tcp *tcp)
{
	struct npamp_advertiser *advertiser = tcp->advertiser;
	u64 stamp = npamp_listing_stamp(tcp->end);

	if (advertiser->revision && stamp == advertiser->stamp)
		return false;
	advertiser->stamp = stamp;
	advertiser->revision++;
	return true;
}

/* A paused query has had its result, which frees its correlation id. */
static struct npamp_disc_request *find_request(struct npamp_advertiser *advertiser,
					       struct npamp_span corr)
{
	struct npamp_disc_request *request;

	list_for_each_entry(request, &advertiser->requests, list)
		if (request->state != REQUEST_PAUSED && npamp_span_equal(corr_of(request), corr))
			return request;
	return NULL;
}

static struct npamp_disc_request *find_paused(struct npamp_tcp *tcp, struct npamp_span cursor,
					      const struct npamp_disc_filter *filter)
{
	struct npamp_disc_request *request;

	update_revision(tcp);
	list_for_each_entry(request, &tcp->advertiser->requests, list)
		if (request->state == REQUEST_PAUSED &&
		    npamp_span_equal(cursor_of(request), cursor) &&
		    request->listing.revision == tcp->advertiser->revision &&
		    !memcmp(&request->listing.filter, filter, sizeof(*filter)))
			return request;
	return NULL;
}

/* A new request may take the place of the query that has been paused for longest. */
static bool make_room(struct npamp_advertiser *advertiser, bool subscribes)
{
	struct npamp_disc_request *request, *paused = NULL;
	unsigned int count = 0, subscriptions = 0;

	list_for_each_entry(request, &advertiser->requests, list) {
		count++;
		subscriptions += request->subscribes;
		if (!paused && request->state == REQUEST_PAUSED && request != advertiser->sender)
			paused = request;
	}
	if ((subscribes && subscriptions == MAX_SUBSCRIPTIONS) ||
	    (count == MAX_REQUESTS && !paused) || !__ratelimit(&advertiser->rate))
		return false;
	if (count == MAX_REQUESTS)
		drop_request(advertiser, paused);
	return true;
}

static struct npamp_disc_request *add_request(struct npamp_advertiser *advertiser, bool subscribes,
					      const struct npamp_disc_filter *filter)
{
	struct npamp_disc_request *request;

	if (!make_room(advertiser, subscribes))
		return NULL;
	request = kzalloc(sizeof(*request), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!request)
		return NULL;
	request->subscribes = subscribes;
	request->listing.filter = *filter;
	list_add_tail(&request->list, &advertiser->requests);
	return request;
}

static void unsubscribe(struct npamp_advertiser *advertiser, struct npamp_span corr)
{
	struct npamp_disc_request *request = advertiser ? find_request(advertiser, corr) : NULL;

	if (request && request->subscribes)
		drop_request(advertiser, request);
}

/*
 * Take a query, a subscription or the end of one.  Returns 0, the enum npamp_disc_error to
 * answer it with, or -EEXIST if an answer would be taken for another request's.
 */
int npamp_advertiser_input(struct npamp_tcp *tcp, const struct npamp_disc *disc,
			   const struct npamp_disc_filter *filter)
{
	struct npamp_advertiser *advertiser;
	struct npamp_disc_request *request;

	lockdep_assert_held(&tcp->end->assoc->lock);
	if (disc->type == NPAMP_DISC_UNSUBSCRIBE) {
		unsubscribe(tcp->advertiser, disc->corr);
		return 0;
	}
	if (tcp->end->peer->shutdown & RCV_SHUTDOWN)
		return NPAMP_DISC_NOT_ADVERTISED;
	advertiser = get_advertiser(tcp);
	if (!advertiser)
		return NPAMP_DISC_REFUSED;
	if (find_request(advertiser, disc->corr))
		return -EEXIST;

	tcp->end->wakeups |= NPAMP_WAKE_INPUT;
	if (disc->cursor.data) {
		request = find_paused(tcp, disc->cursor, filter);
		if (!request)
			return NPAMP_DISC_STALE_CURSOR;
		request->state = REQUEST_ANSWERING;
	} else {
		request = add_request(advertiser, disc->type == NPAMP_DISC_SUBSCRIBE, filter);
		if (!request)
			return NPAMP_DISC_REFUSED;
	}
	request->corr_len = disc->corr.len;
	memcpy(request->corr, disc->corr.data, disc->corr.len);
	return 0;
}

/* Is it a subscription that is owed an update? */
static bool is_behind(const struct npamp_advertiser *advertiser,
		      const struct npamp_disc_request *request)
{
	return request->state == REQUEST_UPDATING ||
	       (request->state == REQUEST_WATCHING &&
		request->listing.revision != advertiser->revision);
}

static struct npamp_disc_request *whose_turn(struct npamp_advertiser *advertiser)
{
	struct npamp_disc_request *request;

	if (advertiser->filling)
		return advertiser->filling;
	list_for_each_entry(request, &advertiser->requests, list)
		if (is_behind(advertiser, request) ||
		    (request->state != REQUEST_WATCHING && request->state != REQUEST_PAUSED))
			return request;
	return NULL;
}

/* Make a frame of the page, unless it would be an update with nothing in it. */
static void finish_page(struct npamp_advertiser *advertiser, bool complete)
{
	struct npamp_disc_request *request = advertiser->filling;
	struct npamp_disc disc = {
		.type = request->state == REQUEST_UPDATING ? NPAMP_DISC_UPDATE : NPAMP_DISC_RESULT,
		.complete = complete,
		.corr = corr_of(request),
		.cursor = cursor_of(request),
		.records = take_list(&advertiser->page.added),
		.withdrawn = take_list(&advertiser->page.withdrawn),
	};

	put_unaligned_be64(++advertiser->last_cursor, request->cursor);
	advertiser->filling = NULL;
	advertiser->type = disc.type;
	if (disc.type == NPAMP_DISC_RESULT || disc.records.count || disc.withdrawn.count)
		advertiser->len = npamp_disc_write(advertiser->text, &disc) - advertiser->text;
	if (complete && !request->subscribes) {
		drop_request(advertiser, request);
		return;
	}
	advertiser->sender = advertiser->len ? request : NULL;
	list_move_tail(&request->list, &advertiser->requests);
	if (!request->subscribes)
		request->state = REQUEST_PAUSED;
	else if (complete)
		request->state = REQUEST_WATCHING;
}

static int take_turn(struct npamp_tcp *tcp, struct npamp_disc_request *request)
{
	struct npamp_advertiser *advertiser = tcp->advertiser;
	int ret;

	if (request->state == REQUEST_NEW || request->state == REQUEST_WATCHING) {
		ret = npamp_listing_begin(&request->listing, tcp->end, advertiser->revision);
		if (ret)
			return ret;
		request->state = request->state == REQUEST_NEW ? REQUEST_ANSWERING :
								 REQUEST_UPDATING;
	}
	advertiser->filling = request;
	ret = npamp_listing_fill(&request->listing, tcp->end, &advertiser->page);
	if (ret == NPAMP_LISTING_PAGE_FULL || ret == NPAMP_LISTING_DONE)
		finish_page(advertiser, ret == NPAMP_LISTING_DONE);
	/* The worker goes on, so that the socket gets the lock in between. */
	if (!advertiser->len)
		npamp_tcp_kick(tcp);
	return min(ret, 0);
}

static bool has_stopped(const struct npamp_tcp *tcp)
{
	return tcp->closing || tcp->end->peer->closed;
}

/* Give the next frame, or an empty @text.  Returns 0 or an errno. */
int npamp_advertiser_peek(struct npamp_tcp *tcp, u16 *type, struct npamp_span *text)
{
	struct npamp_advertiser *advertiser = tcp->advertiser;
	struct npamp_disc_request *request;
	int err = 0;

	lockdep_assert_held(&tcp->end->assoc->lock);
	if (has_stopped(tcp))
		return 0;
	if (!list_empty(&advertiser->requests))
		update_revision(tcp);
	request = advertiser->len ? NULL : whose_turn(advertiser);
	if (request)
		err = take_turn(tcp, request);
	*type = advertiser->type;
	*text = (struct npamp_span){ advertiser->text, advertiser->len };
	return err;
}

/* That frame has been staged. */
void npamp_advertiser_pop(struct npamp_tcp *tcp)
{
	lockdep_assert_held(&tcp->end->assoc->lock);
	tcp->advertiser->sender = NULL;
	tcp->advertiser->len = 0;
}

/*
 * Must messages wait?  A service changes its catalog and then says so, and the peer must
 * find the new catalog when it reads that, as a caller on this host does.
 */
bool npamp_advertiser_is_updating(struct npamp_tcp *tcp)
{
	struct npamp_advertiser *advertiser = tcp->advertiser;
	struct npamp_disc_request *request;

	lockdep_assert_held(&tcp->end->assoc->lock);
	if (has_stopped(tcp))
		return false;
	list_for_each_entry(request, &advertiser->requests, list)
		if (is_behind(advertiser, request))
			return true;
	return advertiser->len && advertiser->type == NPAMP_DISC_UPDATE;
}

void npamp_advertiser_options_changed(struct npamp_tcp *tcp)
{
	lockdep_assert_held(&tcp->end->assoc->lock);
	if (tcp->advertiser && !has_stopped(tcp) && update_revision(tcp))
		tcp->end->wakeups |= NPAMP_WAKE_INPUT;
}

/* The rules or a listener's catalog have changed.  Each worker finds out what that means. */
void npamp_advertiser_review_all(struct npamp_net *nn)
{
	struct npamp_tcp *tcp;

	lockdep_assert_held(&nn->lock);
	/* Pairs with get_advertiser(). */
	smp_mb();
	list_for_each_entry(tcp, &nn->tcp->connections, list)
		if (READ_ONCE(tcp->advertiser))
			npamp_tcp_kick(tcp);
}
