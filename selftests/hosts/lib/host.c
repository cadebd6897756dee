// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#include <openssl/evp.h>

#include "config/folder.h"
#include "config/identity.h"
#include "host.h"
#include "npampd/crypto.h"

#define NOTIFY_NAME	"@npampd-ready"

pid_t daemon_pid;

static char *folder;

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

bool shell(const char *format, ...)
{
	char command[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	return !system(command) || complain("failed: %s", command);
}

static const char *log_path(void)
{
	static char path[64];

	snprintf(path, sizeof(path), "%s/log", folder);
	return path;
}

int log_count(const char *words)
{
	FILE *log = fopen(log_path(), "re");
	char line[1024];
	int count = 0;

	while (fgets(line, sizeof(line), log))
		count += !!strstr(line, words);
	fclose(log);
	return count;
}

bool logged(const char *words)
{
	if (eventually(log_count(words)))
		return true;
	shell("sed 's/^/# /' %s >&2", log_path());
	return complain("the log has no \"%s\"", words);
}

static void become_daemon(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(open(log_path(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
	close_range(3, ~0U, 0);
	setenv("NOTIFY_SOCKET", NOTIFY_NAME, 1);
	execlp("npampd", "npampd", NULL);
	_exit(127);
}

bool daemon_start(void)
{
	struct sockaddr_un name = { AF_UNIX, NOTIFY_NAME };
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	char message[16] = "";

	name.sun_path[0] = '\0';
	if (set_timeout(fd, SO_RCVTIMEO, PATIENCE_MS) ||
	    bind(fd, (void *)&name, offsetof(struct sockaddr_un, sun_path) + strlen(NOTIFY_NAME)))
		return complain("NOTIFY_SOCKET: %m");
	daemon_pid = fork();
	if (!daemon_pid)
		become_daemon();
	recv(fd, message, sizeof(message) - 1, 0);
	close(fd);
	return !strcmp(message, "READY=1") || (logged("ready") && complain("no notification"));
}

int daemon_stop(int signal)
{
	int status = -1;

	if (daemon_pid > 0 && !kill(daemon_pid, signal))
		waitpid(daemon_pid, &status, 0);
	daemon_pid = 0;
	return status;
}

static bool loopback_up(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0), ret = ioctl(fd, SIOCSIFFLAGS, &request);

	close(fd);
	return !ret;
}

bool host_create(void)
{
	char list[512];

	folder = strdup("/tmp/host-XXXXXX");
	signal(SIGPIPE, SIG_IGN);
	if (!crypto_init() || !loopback_up() || !mkdtemp(folder))
		return complain("cannot make the host: %m");
	setenv("NPAMP_CONFIG", folder, 1);
	sprintf(list, "version 1\npeer good key %s\npeer other key %s\n%s", key_of(GOOD),
		key_of(OTHER),
		"peer good address 127.0.0.1\npeer good address ::1\npeer other address 127.0.0.2\n");
	return !folder_write(folder, "peers", list, strlen(list), 0644, true) && daemon_start();
}

static const char *lowered;
static long usual_limit;

long lower_limit(const char *name, long value)
{
	char text[16] = "";

	if (read(open_limit(name), text, sizeof(text) - 1) <= 0 || !set_limit(name, value))
		abort();
	lowered = name;
	usual_limit = atol(text);
	return usual_limit;
}

void host_destroy(void)
{
	if (lowered)
		set_limit(lowered, usual_limit);
	daemon_stop(SIGKILL);
}

struct sockaddr_npamp inet_address(const char *ip, int port)
{
	bool six = strchr(ip, ':');
	struct sockaddr_npamp address = {
		.snp_family = AF_NPAMP,
		.snp_type = six ? NPAMP_ADDR_INET6 : NPAMP_ADDR_INET,
		.snp_port = htons(port),
	};

	inet_pton(six ? AF_INET6 : AF_INET, ip, address.snp_inet6);
	return address;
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
