// SPDX-License-Identifier: MIT
/*
 * A keep-alive POST through both gateways, beside two chained nginx proxies.
 * Between hosts, a new client for each POST, beside one that is kept alive.
 */
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../kernel/lib/daemon.h"
#include "../kernel/lib/util.h"
#include "bench.h"

#define BODY_SIZE	256
#define POSTS		500
#define FRONT_PORT	8080
#define MIDDLE_PORT	8081
#define SERVER_PORT	8010

/* Like the heads of the official Python client and server. */
#define REQUEST_HEAD	"POST /nlip/ HTTP/1.1\r\nHost: 127.0.0.1:8080\r\nAccept: */*\r\n" \
			"Accept-Encoding: gzip, deflate\r\nConnection: keep-alive\r\n" \
			"User-Agent: bench\r\nContent-Length: 256\r\n" \
			"Content-Type: application/json\r\n\r\n"
#define RESPONSE_HEAD	"HTTP/1.1 200 OK\r\ndate: Fri, 01 Jan 2027 00:00:00 GMT\r\n" \
			"server: bench\r\ncontent-length: 256\r\n" \
			"content-type: application/json\r\n\r\n"

/* One process, no log, and connections that are kept for the whole run. */
static const char nginx_conf[] =
	"daemon off; master_process off; pid nginx.pid; events {}\n"
	"http { access_log off; keepalive_requests 1000000;\n"
	"client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;\n"
	"scgi_temp_path .; uwsgi_temp_path .;\n"
	"upstream next { server 127.0.0.1:%d; keepalive 4; keepalive_requests 1000000; }\n"
	"server { listen 127.0.0.1:%d; location / { proxy_pass http://next;\n"
	"proxy_http_version 1.1; proxy_set_header Connection \"\"; } } }\n";

struct ends {
	int listener, client, server;
	const char *body;
};

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
}

static void spawn(const char *const *argv)
{
	pid_t child = fork();

	require(child >= 0);
	if (child)
		return;
	require(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	execvp(argv[0], (char **)argv);
	err(1, "%s", argv[0]);
}

static int connect_to(int port)
{
	struct sockaddr_in address = loopback(port);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	require(eventually(!connect(fd, (struct sockaddr *)&address, sizeof(address))));
	return fd;
}

static void put_message(int fd, const char *head, const char *body)
{
	char message[1024], *end = mempcpy(stpcpy(message, head), body, BODY_SIZE);

	require(write(fd, message, end - message) == end - message);
}

/* Returns false at the end of input. */
static bool get_message(int fd, const char *start, const char *body)
{
	char message[2048], *head_end = NULL;
	size_t len = 0;

	while (!head_end || message + len < head_end + 4 + BODY_SIZE) {
		ssize_t more = read(fd, message + len, sizeof(message) - len);

		if (more <= 0)
			return false;
		len += more;
		head_end = memmem(message, len, "\r\n\r\n", 4);
	}
	require(!memcmp(message, start, strlen(start)) && !memcmp(head_end + 4, body, BODY_SIZE));
	return true;
}

static void post(void *state, long count)
{
	struct ends *ends = state;

	while (count--) {
		put_message(ends->client, REQUEST_HEAD, ends->body);
		require(get_message(ends->client, "HTTP/1.1 200 ", ends->body));
	}
}

static void connect_and_post(void *state, long count)
{
	struct ends *ends = state;

	while (count--) {
		int fd = connect_to(FRONT_PORT);

		put_message(fd, REQUEST_HEAD, ends->body);
		require(get_message(fd, "HTTP/1.1 200 ", ends->body));
		close(fd);
	}
}

/* A new client can come before the last has gone, and then egress has two connections. */
static void serve_each(void *state, long count)
{
	static struct pollfd fds[16];
	static unsigned int open_count = 1;
	struct ends *ends = state;

	fds[0] = (struct pollfd){ .fd = ends->listener, .events = POLLIN };
	while (count) {
		require(poll(fds, open_count, -1) > 0);
		for (unsigned int i = 1; count && i < open_count; i++) {
			if (!fds[i].revents)
				continue;
			if (get_message(fds[i].fd, "POST /nlip/ ", ends->body)) {
				put_message(fds[i].fd, RESPONSE_HEAD, ends->body);
				count--;
			} else {
				close(fds[i].fd);
				fds[i--] = fds[--open_count];
			}
		}
		if (fds[0].revents) {
			require(open_count < sizeof(fds) / sizeof(*fds));
			fds[open_count].fd = accept(ends->listener, NULL, NULL);
			fds[open_count++].events = POLLIN;
		}
	}
}

static void serve(void *state, long count)
{
	struct ends *ends = state;

	while (count--) {
		while (!get_message(ends->server, "POST /nlip/ ", ends->body))
			ends->server = accept(ends->listener, NULL, NULL);
		put_message(ends->server, RESPONSE_HEAD, ends->body);
	}
}

static double time_posts(bench_fn *client_side, bench_fn *server_side)
{
	struct sockaddr_in address = loopback(SERVER_PORT);
	struct ends ends = {
		.client = connect_to(FRONT_PORT),
		.listener = socket(AF_INET, SOCK_STREAM, 0),
		.server = -1,
		.body = noise(BODY_SIZE, 1),
	};

	require(!bind(ends.listener, (struct sockaddr *)&address, sizeof(address)));
	require(!listen(ends.listener, 1));
	return bench_time(client_side, server_side, &ends, POSTS);
}

/* Its one line says that it is ready. */
static void start_gateway(const char *role, const char *address, const char *to)
{
	const char *const *argv = (const char *[]){
		"npamp-gateway", role, "--proto", "nlip", "--listen", address, "--to", to, NULL
	};
	int log[2], saved = dup(STDERR_FILENO);
	char line[512] = {};

	require(!pipe(log) && dup2(log[1], STDERR_FILENO) >= 0);
	spawn(argv);
	require(dup2(saved, STDERR_FILENO) >= 0 && !close(log[1]));
	if (!fgets(line, sizeof(line), fdopen(log[0], "r")) || !strstr(line, "ready"))
		errx(1, "%s did not start: %s", role, line);
}

static double through_gateways(const void *arg)
{
	require(!system("ip link set lo up"));
	start_gateway("egress", "@bench", "http://127.0.0.1:8010");
	start_gateway("ingress", "127.0.0.1:8080", "@bench");
	return time_posts(post, serve);
}

static double between_hosts(bench_fn *client_side)
{
	require(daemon_start_own_peer(3));
	start_gateway("egress", "npamp://127.0.0.1:7000", "http://127.0.0.1:8010");
	start_gateway("ingress", "127.0.0.1:8080", "npamp://127.0.0.1:7000");
	return time_posts(client_side, serve_each);
}

static double new_clients(const void *arg)
{
	return between_hosts(connect_and_post);
}

static double kept_client(const void *arg)
{
	return between_hosts(post);
}

static void start_nginx(int port, int next_port)
{
	char folder[] = "/tmp/nginx.XXXXXX";
	FILE *conf;

	require(mkdtemp(folder) && !chdir(folder));
	conf = fopen("nginx.conf", "w");
	require(conf && fprintf(conf, nginx_conf, next_port, port) > 0 && !fclose(conf));
	spawn((const char *[]){ "nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr", NULL });
	close(connect_to(port));
}

static double through_nginx(const void *arg)
{
	require(!system("ip link set lo up"));
	start_nginx(MIDDLE_PORT, SERVER_PORT);
	start_nginx(FRONT_PORT, MIDDLE_PORT);
	return time_posts(post, serve);
}

const struct bench_case bench_cases[] = {
	{ "gateway-post", through_gateways, through_nginx },
	{ "gateway-connect", new_clients, kept_client },
	{}
};
