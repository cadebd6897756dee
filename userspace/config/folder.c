// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"
#include "folder.h"

const char *folder_default(void)
{
	const char *folder = getenv("NPAMP_CONFIG");

	return folder && *folder ? folder : "/etc/npamp";
}

int folder_create(const char *folder)
{
	if (!mkdir(folder, 0755) || errno == EEXIST)
		return 0;
	say("cannot create %s: %m", folder);
	return -1;
}

char *folder_path(const char *folder, const char *name)
{
	return text_format("%s/%s", folder, name);
}

/*
 * A claim is a lock on one octet of the directory, at the number that the kernel has given
 * the network namespace.  Applies the fcntl() @command, and returns the descriptor or -1.
 */
static int lock_claim(const char *folder, int command, struct flock *lock)
{
	int sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), fd = -1;
	unsigned long long cookie = 0;

	if (!getsockopt(sock, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) }))
		fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	close(sock);
	lock->l_start = cookie;
	lock->l_len = 1;
	if (fd < 0 || !fcntl(fd, command, lock))
		return fd;
	close(fd);
	return -1;
}

int folder_claim(const char *folder)
{
	struct flock lock = { .l_type = F_RDLCK };

	if (lock_claim(folder, F_OFD_SETLK, &lock) >= 0)
		return 0;
	say("cannot lock %s: %m", folder);
	return -1;
}

bool folder_is_claimed(const char *folder)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = lock_claim(folder, F_OFD_GETLK, &lock);

	if (fd < 0)
		return false;
	close(fd);
	return lock.l_type != F_UNLCK;
}

static int sync_folder(const char *folder)
{
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), ret;

	if (fd < 0)
		return -1;
	ret = fsync(fd);
	close(fd);
	return ret;
}

/*
 * A new file belongs to the folder's owner, so that root can edit for a daemon
 * that runs as another user.
 */
static int set_access(int fd, const char *folder, const char *path, mode_t mode)
{
	struct stat model;

	if (!stat(path, &model))
		mode = model.st_mode & 0777;
	else if (stat(folder, &model))
		return -1;
	if (!geteuid() && fchown(fd, model.st_uid, model.st_gid) &&
	    errno != EPERM)
		return -1;
	return fchmod(fd, mode);
}

static int write_all(int fd, const char *data, size_t len)
{
	while (len) {
		ssize_t n = write(fd, data, len);

		if (n < 0)
			return -1;
		data += n;
		len -= n;
	}
	return fsync(fd);
}

static int publish(const char *draft, const char *path, bool replace)
{
	if (replace)
		return rename(draft, path);
	if (link(draft, path) && errno != EEXIST)
		return -1;
	return unlink(draft);
}

int folder_write(const char *folder, const char *name, const void *data,
		 size_t len, mode_t mode, bool replace)
{
	char *draft = folder_path(folder, ".new-XXXXXX");
	char *path = folder_path(folder, name);
	int fd = mkostemp(draft, O_CLOEXEC), ret = 0;

	if (fd < 0 || write_all(fd, data, len) ||
	    set_access(fd, folder, path, mode) ||
	    publish(draft, path, replace) || sync_folder(folder)) {
		say("cannot write %s: %m", path);
		if (fd >= 0)
			unlink(draft);
		ret = -1;
	}
	if (fd >= 0)
		close(fd);
	free(path);
	free(draft);
	return ret;
}

int folder_rename(const char *folder, const char *from, const char *to)
{
	char *old = folder_path(folder, from), *new = folder_path(folder, to);
	int ret = rename(old, new) ?: sync_folder(folder);

	if (ret)
		say("cannot rename %s to %s: %m", old, new);
	free(new);
	free(old);
	return ret;
}
