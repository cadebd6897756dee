/* SPDX-License-Identifier: MIT */
/* How a mapping answers the request that ingress has given it. */
#ifndef GATEWAY_INGRESS_H
#define GATEWAY_INGRESS_H

#include "problem.h"

struct client;

/* Listens for HTTP clients, or dies. */
void ingress_start(void);

/* Sends the request to the service as an exchange, and passes on the answer. */
void client_carry(struct client *client, struct npamp_http *http, struct npamp_span body);

/* @reply is NULL if the service is no gateway.  @outcome is the value of TUNNEL_FIELD. */
typedef void client_reply_fn(struct client *client, const struct npamp_message *reply,
			     struct npamp_span outcome);

/* Puts the request to egress, as tunnel.h says.  Any other failure is answered. */
void client_ask(struct client *client, struct npamp_http *http, enum npamp_effect label,
		client_reply_fn *on_reply);
/* The head of the request that has not been answered yet. */
struct npamp_http client_request(struct client *client);

/*
 * A mapping that answers by itself, from any task, uses the rest.  @task is woken
 * when the client has room again, or has gone.  *@holder is the mapping's pointer
 * to the client, and becomes NULL once the answer is over or the client has gone.
 */
void client_hold(struct client *client, struct client **holder, struct task *task);
/* @msg is a response, an event or an end on HTTP carriage. */
void client_answer(struct client *client, const struct npamp_message *msg);
/* Once a response has begun, this cuts it. */
void client_refuse(struct client *client, struct problem problem);
bool client_congested(const struct client *client);

#endif
