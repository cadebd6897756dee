// SPDX-License-Identifier: GPL-2.0

#include <linux/nospec.h>
#include <linux/tcp.h>

#include "proto/npamp_limits.h"
#include "proto/npamp_text.h"
#include "socket/npamp_calls.h"
#include "socket/npamp_carried.h"
#include "socket/npamp_reason.h"
#include "socket/npamp_sockopt.h"

static const struct int_option {
	size_t offset;
	int least;
	int most;
} int_options[] = {
#define INT_OPTION(field, least, most) { offsetof(struct npamp_options, field), least, most }
	[NPAMP_RECORD_MODE] = INT_OPTION(record_mode, 0, 1),
	[NPAMP_MAX_EFFECT] = INT_OPTION(max_effect, NPAMP_EFFECT_READ_ONLY,
					NPAMP_EFFECT_DESTRUCTIVE),
	[NPAMP_PLAIN_LABEL] = INT_OPTION(plain_label, NPAMP_EFFECT_NONE, NPAMP_EFFECT_DESTRUCTIVE),
	[NPAMP_PLAIN_CONTENT] = INT_OPTION(plain_content, NPAMP_CONTENT_JSON, NPAMP_CONTENT_GRPC),
	[NPAMP_DRAIN] = INT_OPTION(draining, 0, 1),
};

static u8 *int_option_field(struct npamp_sock *nsk, int name)
{
	if (name < 0 || name >= ARRAY_SIZE(int_options))
		return NULL;
	name = array_index_nospec(name, ARRAY_SIZE(int_options));
	return int_options[name].most ? (u8 *)&nsk->opt + int_options[name].offset : NULL;
}

static int set_protocol(struct npamp_sock *nsk, sockptr_t value, unsigned int len)
{
	struct npamp_protocol wanted;

	if (len != sizeof(wanted))
		return -EINVAL;
	if (copy_from_sockptr(&wanted, value, len))
		return -EFAULT;
	if ((wanted.flags & ~NPAMP_PROTOCOL_CHECKS_TYPE & (NPAMP_PROTOCOL_CHECKS(1) - 1)) ||
	    wanted.reserved || !npamp_text_is_name(wanted.name, sizeof(wanted.name)))
		return -EINVAL;
	return npamp_carried_add(nsk, &wanted);
}

static int set_admit(struct npamp_sock *nsk, sockptr_t value, unsigned int len)
{
	char name[NPAMP_NAME_SIZE] = {};

	if (len > sizeof(name))
		return -EINVAL;
	if (copy_from_sockptr(name, value, len))
		return -EFAULT;
	if (!npamp_text_is_name(name, sizeof(name)))
		return -EINVAL;
	return npamp_inet_ops->admit(nsk, name);
}

static int read_int(int *number, sockptr_t value, unsigned int len, int least, int most)
{
	if (len < sizeof(*number))
		return -EINVAL;
	if (copy_from_sockptr(number, value, sizeof(*number)))
		return -EFAULT;
	return *number < least || *number > most ? -EINVAL : 0;
}

static int set_user_timeout(struct npamp_sock *nsk, sockptr_t value, unsigned int len)
{
	int ms, err = read_int(&ms, value, len, 0, INT_MAX);

	return err ?: npamp_inet_ops->set_user_timeout(nsk, ms);
}

static int set_int(struct npamp_sock *nsk, int name, sockptr_t value, unsigned int len)
{
	u8 *field = int_option_field(nsk, name);
	int number, err;

	if (!field)
		return -ENOPROTOOPT;
	err = read_int(&number, value, len, int_options[name].least, int_options[name].most);
	if (err)
		return err;

	npamp_sock_lock_options(nsk);
	if (name == NPAMP_RECORD_MODE && number != *field && nsk->end && nsk->end->assoc->used)
		err = -EBUSY;
	else
		WRITE_ONCE(*field, number);
	npamp_sock_unlock_options(nsk);
	return err;
}

int npamp_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len)
{
	struct npamp_sock *nsk = npamp_sk(sock->sk);

	if (level == SOL_TCP && name == TCP_USER_TIMEOUT)
		return set_user_timeout(nsk, value, len);
	if (level != SOL_NPAMP)
		return -ENOPROTOOPT;
	if (name == NPAMP_ADMIT)
		return set_admit(nsk, value, len);
	if (name == NPAMP_PROTOCOL)
		return set_protocol(nsk, value, len);
	if (name == NPAMP_CATALOG)
		return npamp_set_catalog(nsk, value, len);
	if (name == NPAMP_REPORT)
		return npamp_set_report(nsk, value, len);
	return set_int(nsk, name, value, len);
}

static int get_protocol(struct npamp_sock *nsk, struct npamp_protocol *protocol)
{
	const struct npamp_carried *carried;

	mutex_lock(&nsk->lock);
	carried = npamp_carried_find(nsk, protocol->name);
	if (carried) {
		*protocol = (struct npamp_protocol){
			.flags = carried->flags,
			.id = carried->id,
			.carriage = carried->class,
		};
		memcpy(protocol->name, carried->name, sizeof(protocol->name));
	}
	mutex_unlock(&nsk->lock);
	return carried ? 0 : npamp_refuse(&nsk->sk, NPAMP_R_NO_AGREEMENT);
}

int npamp_sockopt_give(char __user *value, int __user *len, int room, const void *data, int size)
{
	if (room < size)
		return -EINVAL;
	return put_user(size, len) || copy_to_user(value, data, size) ? -EFAULT : 0;
}

int npamp_getsockopt(struct socket *sock, int level, int name, char __user *value,
		     int __user *len)
{
	struct npamp_sock *nsk = npamp_sk(sock->sk);
	struct npamp_end *end = npamp_sock_end(sock->sk);
	struct npamp_protocol protocol;
	int room, number;
	s64 refusal;
	u8 *field;

	if (level != SOL_NPAMP)
		return -ENOPROTOOPT;
	if (get_user(room, len))
		return -EFAULT;

	switch (name) {
	case NPAMP_PROTOCOL:
		if (room < (int)sizeof(protocol))
			return -EINVAL;
		if (copy_from_user(&protocol, value, sizeof(protocol)))
			return -EFAULT;
		return get_protocol(nsk, &protocol) ?:
		       npamp_sockopt_give(value, len, room, &protocol, sizeof(protocol));
	case NPAMP_PEER:
		if (!end || !end->assoc->transport)
			return end ? -ENODATA : -ENOTCONN;
		return npamp_sockopt_give(value, len, room, &end->assoc->transport->peer,
					  sizeof(struct npamp_peer_info));
	case NPAMP_REFUSAL:
		if (room < (int)sizeof(refusal))
			return -EINVAL;
		refusal = atomic64_xchg(&nsk->refusal, 0);
		return npamp_sockopt_give(value, len, room, &refusal, sizeof(refusal));
	case NPAMP_CATALOG:
		return npamp_get_catalog(nsk, value, len, room);
	case NPAMP_CALLER:
		return npamp_get_caller(nsk, value, len, room);
	case NPAMP_RETRY_AFTER:
		number = end ? READ_ONCE(end->retry_after_ms) : 0;
		break;
	case NPAMP_FRAME_LIMIT:
		number = READ_ONCE(npamp_limits.max_frame);
		break;
	default:
		field = int_option_field(nsk, name);
		if (!field)
			return -ENOPROTOOPT;
		number = READ_ONCE(*field);
	}
	return npamp_sockopt_give(value, len, room, &number, sizeof(number));
}
