/* Preloaded into the real binary. It journals what reaches the files under POWER_CUT_ROOT, what is synced, and what is
 * said to the world, in their true order. tests/interop/power_cut.py makes from that what a power cut would leave.
 *
 * Names are journaled as a listing before each event, since not every rename goes through the C library. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum kind { NAMES = 'N', WRITE = 'W', SYNC = 'F', SAID = 'S' };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static const char *root, *folder;
static int journal = -1, skips_syncs;
static char names[1 << 16];
static size_t names_length;

__attribute__((constructor)) static void start(void) {
    char path[PATH_MAX];
    root = getenv("POWER_CUT_ROOT");
    folder = getenv("POWER_CUT_JOURNAL");
    skips_syncs = getenv("POWER_CUT_NO_SYNC") != NULL;
    if (!root || !folder) abort();
    snprintf(path, sizeof path, "%s/journal", folder);
    journal = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
}

static void record(enum kind kind, uint64_t inode, uint64_t offset, uint64_t size, const void *data, size_t length) {
    uint64_t head[] = {kind, inode, offset, size, length};
    struct iovec parts[] = {{head, sizeof head}, {(void *)data, length}};
    if (syscall(SYS_writev, journal, parts, 2) != (long)(sizeof head + length)) abort();
}

static int list(const char *path, const struct stat *about, int type, struct FTW *place) {
    char kept[PATH_MAX];
    (void)place;
    if (type == FTW_NS) return 0;
    /* A second link keeps the inode's number from being used again. */
    snprintf(kept, sizeof kept, "%s/%lu", folder, about->st_ino);
    if (type == FTW_F && link(path, kept) != 0 && errno != EEXIST) return 0;
    size_t room = sizeof names - names_length;
    size_t length = snprintf(names + names_length, room, "%lu %d %s\n", about->st_ino, type == FTW_D, path);
    if (length >= room) abort();
    names_length += length;
    return 0;
}

/* Holds back every other thread and process that records. */
static void begin(void) {
    pthread_mutex_lock(&turn);
    flock(journal, LOCK_EX);
    names_length = 0;
    nftw(root, list, 8, FTW_PHYS);
    record(NAMES, 0, 0, 0, names, names_length);
}

static void end(int error) {
    flock(journal, LOCK_UN);
    pthread_mutex_unlock(&turn);
    errno = error;
}

__attribute__((destructor)) static void finish(void) {
    begin();
    end(0);
}

static int is_under_root(int fd) {
    char link[32], path[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return root && readlink(link, path, sizeof path - 1) > 0 && strncmp(path, root, strlen(root)) == 0;
}

/* Before it is said, so that no cut can fall between. */
static void say(const void *data, size_t length) {
    begin();
    record(SAID, 0, 0, 0, data, length);
    end(0);
}

static void wrote(int fd, off_t offset, const void *data, ssize_t length) {
    struct stat about;
    int error = errno;
    if (length >= 0 && fstat(fd, &about) == 0) record(WRITE, about.st_ino, offset, about.st_size, data, length);
    end(error);
}

ssize_t write(int fd, const void *data, size_t length) {
    if (fd == STDOUT_FILENO) say(data, length);
    if (!is_under_root(fd)) return syscall(SYS_write, fd, data, length);
    begin();
    ssize_t written = syscall(SYS_write, fd, data, length);
    wrote(fd, lseek(fd, 0, SEEK_CUR) - written, data, written);
    return written;
}

ssize_t pwrite64(int fd, const void *data, size_t length, off64_t offset) {
    if (!is_under_root(fd)) return syscall(SYS_pwrite64, fd, data, length, offset);
    begin();
    ssize_t written = syscall(SYS_pwrite64, fd, data, length, offset);
    wrote(fd, offset, data, written);
    return written;
}

int ftruncate64(int fd, off64_t size) {
    if (!is_under_root(fd)) return syscall(SYS_ftruncate, fd, size);
    begin();
    int result = syscall(SYS_ftruncate, fd, size);
    wrote(fd, 0, "", result);
    return result;
}

ssize_t pwrite(int fd, const void *data, size_t length, off_t offset) { return pwrite64(fd, data, length, offset); }

int ftruncate(int fd, off_t size) { return ftruncate64(fd, size); }

/* The disk is never really asked, since only the journal counts. */
int fsync(int fd) {
    struct stat about;
    if (skips_syncs || !is_under_root(fd) || fstat(fd, &about) != 0) return 0;
    begin();
    record(SYNC, about.st_ino, 0, 0, "", 0);
    end(0);
    return 0;
}

int fdatasync(int fd) { return fsync(fd); }

ssize_t send(int fd, const void *data, size_t length, int flags) {
    say(data, length);
    return sendto(fd, data, length, flags, NULL, 0);
}

ssize_t writev(int fd, const struct iovec *parts, int count) {
    for (int at = 0; at < count; at++) say(parts[at].iov_base, parts[at].iov_len);
    return syscall(SYS_writev, fd, parts, count);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    for (size_t at = 0; at < message->msg_iovlen; at++) say(message->msg_iov[at].iov_base, message->msg_iov[at].iov_len);
    return syscall(SYS_sendmsg, fd, message, flags);
}
