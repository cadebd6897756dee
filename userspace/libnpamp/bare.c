// SPDX-License-Identifier: MIT
/* Opaque and stream carriage with no mapping above: a message crosses as it is given. */
#include "conn.h"

__s64 bare_send(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
		struct npamp_failure *why)
{
	out->msg.kind = usual_kind(x, &out->msg);
	out->msg.more &= !out->msg.compose;
	return send_message(conn, x, out, why);
}

const struct mapping_ops bare_ops = { .send = bare_send };
