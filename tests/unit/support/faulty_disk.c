#include "faulty_disk.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOCK = 4096,
    EARLY_WRITE_INTERVAL = 13
};

/* The unsynced state of one file, shared by those who have it open. */
struct cache {
    char *path;
    unsigned users;
    struct map blocks; /* number -> BLOCK bytes */
    sqlite3_int64 size;
};

struct file {
    sqlite3_file base;
    struct cache *cache;
    sqlite3_file *real; /* follows this struct */
};

static struct {
    pthread_mutex_t lock;
    sqlite3_vfs vfs;
    sqlite3_vfs *real;
    struct map caches; /* by path */
    char *full_flag;
    const char *sync_flag;
    bool powerless;
    unsigned writes;
    unsigned syncs;
} disk = {.lock = PTHREAD_MUTEX_INITIALIZER};

static sqlite3_file *real_of(sqlite3_file *file)
{
    return ((struct file *)file)->real;
}

static struct cache *lock_cache(sqlite3_file *file)
{
    pthread_mutex_lock(&disk.lock);
    return ((struct file *)file)->cache;
}

static int unlocked(int result)
{
    pthread_mutex_unlock(&disk.lock);
    return result;
}

static int write_block(sqlite3_file *real, const struct cache *cache, sqlite3_int64 number, const char *block)
{
    sqlite3_int64 left = cache->size - number * BLOCK;

    if (left <= 0)
        return SQLITE_OK;
    return real->pMethods->xWrite(real, block, left < BLOCK ? (int)left : BLOCK, number * BLOCK);
}

static int flush(sqlite3_file *real, struct cache *cache)
{
    int result = disk.powerless ? SQLITE_IOERR_FSYNC : SQLITE_OK;

    MAP_EACH (entry, &cache->blocks) {
        sqlite3_int64 number;
        memcpy(&number, entry->key, sizeof number);
        if (result == SQLITE_OK)
            result = write_block(real, cache, number, entry->value);
    }
    if (result == SQLITE_OK)
        map_fini(&cache->blocks, free);
    return result;
}

static int file_read(sqlite3_file *file, void *target, int size, sqlite3_int64 offset)
{
    const struct cache *cache = lock_cache(file);
    int result = real_of(file)->pMethods->xRead(real_of(file), target, size, offset);

    if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ)
        return unlocked(result);
    for (sqlite3_int64 at = offset, step; at < offset + size; at += step) {
        sqlite3_int64 number = at / BLOCK;
        const char *block = map_get(&cache->blocks, &number, sizeof number);
        step = BLOCK - at % BLOCK < offset + size - at ? BLOCK - at % BLOCK : offset + size - at;
        if (block)
            memcpy((char *)target + (at - offset), block + at % BLOCK, (size_t)step);
    }
    return unlocked(offset + size <= cache->size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ);
}

static int file_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    struct cache *cache = lock_cache(file);
    sqlite3_file *real = real_of(file);

    if (disk.powerless)
        return unlocked(SQLITE_IOERR_WRITE);
    if (disk.full_flag && access(disk.full_flag, F_OK) == 0)
        return unlocked(SQLITE_FULL);
    if (offset + size > cache->size)
        cache->size = offset + size;
    for (sqlite3_int64 at = offset, step; at < offset + size; at += step) {
        sqlite3_int64 number = at / BLOCK;
        char *block = map_get(&cache->blocks, &number, sizeof number);
        if (!block) {
            block = memory_new(BLOCK);
            real->pMethods->xRead(real, block, BLOCK, number * BLOCK);
            map_put(&cache->blocks, &number, sizeof number, block);
        }
        step = BLOCK - at % BLOCK < offset + size - at ? BLOCK - at % BLOCK : offset + size - at;
        memcpy(block + at % BLOCK, (const char *)data + (at - offset), (size_t)step);
        if (++disk.writes % EARLY_WRITE_INTERVAL == 0)
            write_block(real, cache, number, block);
    }
    return unlocked(SQLITE_OK);
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    struct cache *cache = lock_cache(file);

    if (disk.powerless)
        return unlocked(SQLITE_IOERR_TRUNCATE);
    cache->size = size;
    return unlocked(real_of(file)->pMethods->xTruncate(real_of(file), size));
}

/* What the kernel has outlives the process, so no real sync is needed. */
static int file_sync(sqlite3_file *file, int flags)
{
    struct cache *cache = lock_cache(file);

    (void)flags;
    disk.syncs++;
    int result = flush(real_of(file), cache);
    return unlocked(disk.sync_flag && access(disk.sync_flag, F_OK) == 0 ? SQLITE_IOERR_FSYNC : result);
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    *size = lock_cache(file)->size;
    return unlocked(SQLITE_OK);
}

static int file_close(sqlite3_file *file)
{
    struct cache *cache = lock_cache(file);

    if (--cache->users == 0) {
        flush(real_of(file), cache);
        map_remove_text(&disk.caches, cache->path);
        map_fini(&cache->blocks, free);
        free(cache->path);
        free(cache);
    }
    return unlocked(real_of(file)->pMethods->xClose(real_of(file)));
}

#define PASS(name, method, parameters, ...)                                                                  \
    static int name parameters                                                                               \
    {                                                                                                        \
        sqlite3_file *real = real_of(file);                                                                  \
        return real->pMethods->method(__VA_ARGS__);                                                          \
    }

/* clang-format off */
PASS(file_lock, xLock, (sqlite3_file *file, int level), real, level)
PASS(file_unlock, xUnlock, (sqlite3_file *file, int level), real, level)
PASS(file_is_reserved, xCheckReservedLock, (sqlite3_file *file, int *result), real, result)
PASS(file_control, xFileControl, (sqlite3_file *file, int what, void *argument), real, what, argument)
PASS(file_sector_size, xSectorSize, (sqlite3_file *file), real)
PASS(file_traits, xDeviceCharacteristics, (sqlite3_file *file), real)
PASS(shared_map, xShmMap, (sqlite3_file *file, int page, int size, int grow, void volatile **map),
     real, page, size, grow, map)
PASS(shared_lock, xShmLock, (sqlite3_file *file, int first, int count, int flags), real, first, count, flags)
PASS(shared_unmap, xShmUnmap, (sqlite3_file *file, int remove), real, remove)
/* clang-format on */

static void shared_barrier(sqlite3_file *file)
{
    real_of(file)->pMethods->xShmBarrier(real_of(file));
}

static const sqlite3_io_methods methods = {
    .iVersion = 2,
    .xClose = file_close,
    .xRead = file_read,
    .xWrite = file_write,
    .xTruncate = file_truncate,
    .xSync = file_sync,
    .xFileSize = file_size,
    .xLock = file_lock,
    .xUnlock = file_unlock,
    .xCheckReservedLock = file_is_reserved,
    .xFileControl = file_control,
    .xSectorSize = file_sector_size,
    .xDeviceCharacteristics = file_traits,
    .xShmMap = shared_map,
    .xShmLock = shared_lock,
    .xShmBarrier = shared_barrier,
    .xShmUnmap = shared_unmap,
};

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *base, int flags, int *granted)
{
    struct file *file = (struct file *)base;

    (void)vfs;
    if (!(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)) || !path)
        return disk.real->xOpen(disk.real, path, base, flags, granted);
    *file = (struct file){.real = (sqlite3_file *)(file + 1)};
    int result = disk.real->xOpen(disk.real, path, file->real, flags, granted);
    if (result != SQLITE_OK)
        return result;
    pthread_mutex_lock(&disk.lock);
    file->cache = map_get_text(&disk.caches, path);
    if (!file->cache) {
        file->cache = memory_new(sizeof *file->cache);
        file->cache->path = text_duplicate(path);
        file->real->pMethods->xFileSize(file->real, &file->cache->size);
        map_put_text(&disk.caches, path, file->cache);
    }
    file->cache->users++;
    file->base.pMethods = &methods;
    return unlocked(SQLITE_OK);
}

void faulty_disk_install(const char *full_flag)
{
    disk.real = sqlite3_vfs_find(NULL);
    disk.vfs = *disk.real;
    disk.vfs.zName = "faulty";
    disk.vfs.szOsFile += (int)sizeof(struct file);
    disk.vfs.xOpen = open_file;
    disk.full_flag = text_duplicate(full_flag);
    disk.powerless = false;
    sqlite3_vfs_register(&disk.vfs, 1);
}

void faulty_disk_remove(void)
{
    sqlite3_vfs_unregister(&disk.vfs);
    sqlite3_vfs_register(disk.real, 1);
    map_fini(&disk.caches, NULL);
    free(disk.full_flag);
    disk.full_flag = NULL;
}

void faulty_disk_fail_syncs(const char *flag)
{
    disk.sync_flag = flag;
}

void faulty_disk_cut_power(void)
{
    pthread_mutex_lock(&disk.lock);
    disk.powerless = true;
    pthread_mutex_unlock(&disk.lock);
}

unsigned faulty_disk_syncs(void)
{
    pthread_mutex_lock(&disk.lock);
    unsigned syncs = disk.syncs;
    pthread_mutex_unlock(&disk.lock);
    return syncs;
}
