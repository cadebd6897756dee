// SPDX-License-Identifier: MIT
/*
 * The receiver's side of NPAMP_PROTOCOL_CHECKS: the kernel has judged a label and a
 * scope, and these checks prove that the message is what they said.
 */
#include <sys/socket.h>

#include "conn.h"

#define QUOTED	64	/* octets of a name that a failure shows */

/* Fails with SafetyPolicy, after which a request is safe to retry. */
static int refused(struct npamp_failure *why, enum npamp_reason reason)
{
	if (why) {
		why->reason = reason;
		why->retry_safe = true;
	}
	return -EACCES;
}

int check_label(const struct npamp_message *msg, enum npamp_effect label,
		const struct reading *reading, struct npamp_failure *why)
{
	struct npamp_span what = msg->target.len ? msg->target : msg->method;

	if (label >= reading->floor)
		return 0;
	fail_as(why, NPAMP_E_SAFETY_POLICY, "\"%.*s\" is labelled %s, but it is %s%s",
		(int)span_clip(what, QUOTED).len, what.ptr ?: "", npamp_effect_name(label),
		npamp_effect_name(reading->floor),
		reading->unlisted ? ", since the service's description lacks it" : "; label it so");
	return refused(why, NPAMP_R_LABEL_TOO_LOW);
}

int check_scope(const struct npamp_record *rec, struct npamp_span target,
		struct npamp_failure *why)
{
	struct npamp_span scope = record_scope(rec);

	if (!(rec->flags & NPAMP_F_TARGETED) || (target.len && span_equal(scope, target)))
		return 0;
	fail_as(why, NPAMP_E_SAFETY_POLICY,
		"the scope names the target \"%.*s\", but the message acts on \"%.*s\"; leave the scope to the library",
		(int)span_clip(scope, QUOTED).len, scope.ptr,
		(int)span_clip(target, QUOTED).len, target.ptr ?: "");
	return refused(why, NPAMP_R_TARGET);
}

static enum npamp_reason reason_to_report(const struct npamp_failure *failure)
{
	if (failure->reason == NPAMP_R_LABEL_TOO_LOW)
		return NPAMP_R_UNDERLABELLED;
	if (failure->sys_errno == ENOMEM)
		return NPAMP_R_BUSY;
	return failure->reason ?: NPAMP_R_MESSAGE;
}

int check_message(struct npamp_conn *conn, struct exchange *x, const struct npamp_record *rec,
		  struct reading *reading)
{
	struct npamp_message *msg = &conn->msg;
	int err = conn->ops->read ? conn->ops->read(conn, x, reading) : 0;

	/* An HTTP path is not checked, since the kernel reads it from the object itself. */
	if (!err && (conn->mapping->flags & NPAMP_MAPPING_CHECKED) &&
	    (!x || (!x->requester && msg->body.len)))
		err = check_scope(rec, msg->target, &conn->failure) ?:
		      check_label(msg, msg->label ?: msg->effect, reading, &conn->failure);
	if (err) {
		msg->effect = reading->floor > msg->effect ? reading->floor : msg->effect;
		npamp_report(conn, msg, reason_to_report(&conn->failure), 0);
	}
	return err;
}

__cold int npamp_report(const struct npamp_conn *conn, const struct npamp_message *msg,
			enum npamp_reason reason, unsigned int flags)
{
	struct npamp_report report = { .reason = reason, .flags = flags };

	if (msg) {
		struct npamp_span method = text_clip(msg->method, UINT8_MAX);
		struct npamp_span target = text_clip(msg->target, UINT8_MAX);

		report.kind = msg->kind ?: NPAMP_REQUEST;
		report.label = msg->label;
		report.effect = msg->effect;
		report.method_len = method.len;
		report.target_len = target.len;
		span_put(report.method, method);
		span_put(report.target, target);
	}
	return setsockopt(conn->fd, SOL_NPAMP, NPAMP_REPORT, &report, sizeof(report)) ? -errno : 0;
}
