// SPDX-License-Identifier: GPL-2.0
/* npampd as a process, and changes to keys and peers while it runs. */
#include <fcntl.h>
#include <sys/file.h>

#include "config/folder.h"
#include "config/identity.h"
#include "config/peers.h"
#include "lib/fixture.h"

static bool is_refused(enum who who)
{
	struct link link = { .peer.who = who, .host_dials = true };
	bool refused;

	if (!link_begin(&link))
		return false;
	peer_shake(&link.peer);
	refused = app_refused(&link.dialing, EKEYREJECTED, NPAMP_R_KEY_UNLISTED);
	link_close(&link);
	return refused;
}

static bool occurs_in_daemon(const void *secret, size_t len)
{
	char path[64], entry[512], access[8];
	unsigned long from, to;
	bool found = false;
	FILE *maps;
	int memory;

	sprintf(path, "/proc/%d/maps", daemon_pid);
	maps = fopen(path, "r");
	sprintf(path, "/proc/%d/mem", daemon_pid);
	memory = open(path, O_RDONLY);
	while (!found && fgets(entry, sizeof(entry), maps)) {
		void *copy;

		if (sscanf(entry, "%lx-%lx %7s", &from, &to, access) != 3 || access[1] != 'w')
			continue;
		/* Only ASan's shadow is so large, and it holds no data. */
		if (to - from >= 128 << 20)
			continue;
		copy = malloc(to - from);
		found = pread(memory, copy, to - from, from) > 0 &&
			memmem(copy, to - from, secret, len);
		free(copy);
	}
	close(memory);
	fclose(maps);
	return found;
}

TEST_F(host, keeps_only_cap_net_admin)
{
	EXPECT_TRUE(shell("test $(grep -cE '%s|%s' /proc/%d/status) = 6",
			  "^Cap(Prm|Eff|Bnd):.0+1000$", "^Cap(Inh|Amb):.0+$|^NoNewPrivs:.1",
			  daemon_pid));
}

TEST_F(host, runs_as_the_folders_owner)
{
	daemon_stop(SIGTERM);
	ASSERT_TRUE(shell("chown -R 4321:4321 $NPAMP_CONFIG") && daemon_start());
	EXPECT_TRUE(shell("test $(grep -cP '%s' /proc/%d/status) = 3",
			  "^([UG]id:(\t4321){4}|CapEff:\t0+1000)$", daemon_pid));
	ASSERT_TRUE(shell("(npampctl identity next && npampctl identity rotate) >/dev/null"));
	STILL_SERVES();
	EXPECT_EQ(3, log_count("this host's key"));
}

TEST_F(either, secrets_are_erased)
{
	struct handshake *hs = &peer->session.handshake;
	struct tls *tls = &peer->session.tls;

	CONNECT();
	/* It has one thread, so it has finished with the connection after this. */
	kill(daemon_pid, SIGHUP);
	ASSERT_TRUE(eventually(log_count("loaded the peer list") == 2));
	EXPECT_TRUE(occurs_in_daemon(hs->peer_key, NPAMP_KEY_SIZE));
	EXPECT_FALSE(occurs_in_daemon(hs->master, HASH_SIZE));
	EXPECT_FALSE(occurs_in_daemon(hs->secret, HASH_SIZE));
	EXPECT_FALSE(occurs_in_daemon(hs->sender_secret[0], HASH_SIZE));
	EXPECT_FALSE(occurs_in_daemon(hs->sender_secret[1], HASH_SIZE));
	EXPECT_FALSE(occurs_in_daemon(tls->rx.secret, HASH_SIZE));
	EXPECT_FALSE(occurs_in_daemon(tls->tx.secret, HASH_SIZE));
}

TEST_F(host, second_daemon_changes_nothing)
{
	EXPECT_TRUE(shell("npampd --config $NPAMP_CONFIG/empty 2>&1 | grep -q 'another npampd'"));
	STILL_SERVES();
}

TEST_F(host, bad_list_prevents_a_start)
{
	EXPECT_EQ(0, daemon_stop(SIGTERM));
	EXPECT_TRUE(shell("cd $NPAMP_CONFIG; echo x >>peers; ! npampd 2>>log"));
	EXPECT_EQ(1, log_count("peers:7: expected"));
	EXPECT_EQ(1, log_count("ready"));
}

TEST_F(either, rotated_identity_is_used_at_once)
{
	struct link before = { .host_dials = line.host_dials };
	char key[KEY_TEXT_SIZE];

	ASSERT_TRUE(link_open(&before));
	ASSERT_TRUE(shell("npampctl identity next >$NPAMP_CONFIG/new"));
	ASSERT_TRUE(shell("npampctl identity rotate >/dev/null"));
	CONNECT();
	EXPECT_TRUE(shell("grep -qxF %s $NPAMP_CONFIG/new",
			  key_format(peer->session.handshake.peer_key, key)));
	EXPECT_TRUE(link_works(&before));
}

TEST_F(host, bad_identity_leaves_the_old_one)
{
	ASSERT_TRUE(shell("echo x >$NPAMP_CONFIG/identity.pem"));
	EXPECT_TRUE(logged("previous identity stays"));
	STILL_SERVES();
}

TEST_F(either, revoking_one_key_with_the_daemon_down)
{
	struct link second = { .peer.who = STRANGER, .host_dials = line.host_dials };

	ASSERT_TRUE(shell("npampctl peer add good %s", key_of(STRANGER)));
	ASSERT_TRUE(link_open(&second));
	CONNECT();
	ASSERT_TRUE(link_open_exchanges(&line));
	daemon_stop(SIGKILL);

	ASSERT_TRUE(shell("npampctl peer del good --key %s", key_of(GOOD)));
	EXPECT_TRUE(link_exchanges_end(&line, NPAMP_R_KEY_REVOKED));
	EXPECT_TRUE(peer_sees_end(peer));
	EXPECT_TRUE(link_works(&second));
	ASSERT_TRUE(daemon_start());
	EXPECT_TRUE(is_refused(GOOD));
}

TEST_F(host, edited_file_applies_and_a_bad_one_does_not)
{
	CONNECT();
	ASSERT_TRUE(shell("cd $NPAMP_CONFIG; mv peers old; echo 'version 2' >peers"));
	ASSERT_TRUE(logged("peers:1: this program reads only version 1"));
	ASSERT_TRUE(logged("previous peer list stays"));
	ASSERT_TRUE(shell("rm $NPAMP_CONFIG/peers"));
	kill(daemon_pid, SIGHUP);
	ASSERT_TRUE(logged("peers: No such file"));
	ASSERT_TRUE(link_works(&line));
	STILL_SERVES();

	ASSERT_TRUE(link_open_exchanges(&line));
	ASSERT_TRUE(shell("cd $NPAMP_CONFIG; grep -v 'good key' old >peers"));
	EXPECT_TRUE(link_exchanges_end(&line, NPAMP_R_KEY_REVOKED));
}

TEST_F(host, locked_list_delays_no_handshake)
{
	int lock = peers_lock(folder_default(), LOCK_EX);

	ASSERT_LE(0, lock);
	ASSERT_TRUE(shell("echo peer new key %s >>$NPAMP_CONFIG/peers", key_of(STRANGER)));
	STILL_SERVES();
	EXPECT_TRUE(is_refused(STRANGER));
	close(lock);
	ASSERT_TRUE(eventually(log_count("loaded the peer list") == 2));
	peer->who = STRANGER;
	CONNECT();
}

TEST_HARNESS_MAIN
