// SPDX-License-Identifier: MIT
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <openssl/evp.h>

#include "config/folder.h"
#include "config/identity.h"
#include "host.h"
#include "npampd/crypto.h"

EVP_PKEY *identity_of(enum who who)
{
	static EVP_PKEY *identities[STRANGER + 1];
	__u8 seed[32] = { who };

	if (!identities[who])
		identities[who] = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, seed, 32);
	return identities[who];
}

const char *key_of(enum who who)
{
	static char texts[STRANGER + 1][KEY_TEXT_SIZE];

	return identity_format(identity_of(who), texts[who]);
}

bool host_create(void)
{
	char list[512], folder[] = "/tmp/host-XXXXXX";

	signal(SIGPIPE, SIG_IGN);
	if (!mkdtemp(folder))
		return complain("cannot make the host: %m");
	setenv("NPAMP_CONFIG", folder, 1);
	sprintf(list, "version 1\npeer good key %s\npeer other key %s\n%s", key_of(GOOD),
		key_of(OTHER),
		"peer good address 127.0.0.1\npeer good address ::1\npeer other address 127.0.0.2\n");
	return !folder_write(folder, "peers", list, strlen(list), 0644, true) && daemon_start();
}

static const char *changed;
static long usual_limit;

long change_limit(const char *name, long value)
{
	char text[16] = "";

	if (read(open_limit(name), text, sizeof(text) - 1) <= 0 || !set_limit(name, value))
		abort();
	changed = name;
	usual_limit = atol(text);
	return usual_limit;
}

void host_destroy(void)
{
	if (changed)
		set_limit(changed, usual_limit);
	daemon_stop(SIGKILL);
}

/* TCP would not use a window that is smaller than loopback's segments. */
bool small_tcp_buffers(void)
{
	return shell("ip link set lo mtu 1500") &&
	       write_file("/proc/sys/net/ipv4/tcp_wmem", "4096 16384 65536") &&
	       write_file("/proc/sys/net/ipv4/tcp_rmem", "4096 65536 131072");
}

int app_listen(const char *ip, int *port)
{
	static int next_port = 7000;
	struct sockaddr_npamp address = inet_address(ip, next_port);
	int fd = new_socket();

	*port = next_port++;
	if (!configure(fd, ANY) || bind(fd, (void *)&address, sizeof(address)) || listen(fd, 8))
		return complain("cannot listen: %m") - 1;
	return fd;
}

int app_accept(int listener)
{
	int fd = accept(listener, NULL, NULL);

	if (fd < 0)
		complain("accept: %m");
	return fd;
}

/* A sleeper's call takes only a descriptor, so this finds the address. */
static struct sockaddr_npamp *destinations[1024];

static long call_connect(int fd)
{
	return connect(fd, (void *)destinations[fd], sizeof(struct sockaddr_npamp));
}

void app_dial(struct dialing *dialing, const char *ip, int port)
{
	dialing->fd = new_socket();
	dialing->to = inet_address(ip, port);
	destinations[dialing->fd] = &dialing->to;
	configure(dialing->fd, ANY);
	sleeper_start(&dialing->sleeper, call_connect, dialing->fd);
}

bool app_connected(struct dialing *dialing)
{
	long outcome = sleeper_result(&dialing->sleeper);

	return !outcome || complain("connect: errno %ld", -outcome);
}

bool app_refused(struct dialing *dialing, int error, int reason)
{
	long outcome = sleeper_result(&dialing->sleeper);
	struct npamp_refusal why = {};
	socklen_t size = sizeof(why);

	getsockopt(dialing->fd, SOL_NPAMP, NPAMP_REFUSAL, &why, &size);
	close(dialing->fd);
	return (outcome == -error && why.reason == reason) ||
	       complain("connect: errno %ld with reason %d, not %d with %d", -outcome,
			why.reason, error, reason);
}

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

bool becomes(int fd, short events, int ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = events }, 1, ms < 0 ? 0 : ms) == 1;
}
