// The process's one pool of threads. It serves one `parallel_for` at a time; a caller that finds it busy works alone.
//
// Each thread starts on its own share of the items, so that it finds in its cache what it wrote in the last kernel,
// and then takes from the others' shares. So the caller never waits for a thread that has not begun.
#include "run.h"

#include <stdatomic.h>

#include "platform.h"

// Below this share for each thread, handing work over costs more than it saves.
#define MIN_THREAD_CYCLES 8e3
#define MIN_CHUNK_CYCLES 1e4
// The caller looks for Ctrl-C and its deadline between chunks.
#define MAX_CHUNK_CYCLES 1e7
// Waking a thread takes as long as many kernels, so it stays awake through short gaps.
#define SPIN_SECONDS 3e-4
enum { MAX_CHUNKS_PER_THREAD = 16, SPINS_PER_CLOCK_READING = 64 };

typedef struct {
    _Alignas(ALIGNMENT) atomic_llong next;
    int64_t end;
} Share;

typedef struct {
    _Alignas(ALIGNMENT) atomic_bool is_asleep;
    PyThread_type_lock alarm;
} Worker;

static struct {
    _Alignas(ALIGNMENT) atomic_bool is_taken;
    atomic_bool is_crowded;
    int worker_count;
    // The job's number, times twice MAX_THREADS, plus its threads. Zero while no job is open.
    _Alignas(ALIGNMENT) atomic_ullong job;
    Task *task;
    void *context;
    int64_t count, chunk;
    atomic_bool is_stopped;
    _Alignas(ALIGNMENT) atomic_int working;
    _Alignas(ALIGNMENT) uint64_t jobs_so_far;
    Share shares[MAX_THREADS];
    Worker workers[MAX_THREADS];
} pool;

void forget_threads(void) { memset(&pool, 0, sizeof pool); }

void set_crowded(bool is_crowded) { pool.is_crowded = is_crowded; }

static int threads_of(uint64_t job) { return (int)(job % (2 * MAX_THREADS)); }

// `run` is null for a worker.
static void work(int thread, int threads, Run *run, double chunk_cycles) {
    for (int i = 0; i < threads; i++) {
        Share *share = &pool.shares[(thread + i) % threads];
        while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end && !pool.is_stopped) {
            int64_t begin = atomic_fetch_add_explicit(&share->next, pool.chunk, memory_order_relaxed);
            if (begin >= share->end) break;
            pool.task(pool.context, begin, min(begin + pool.chunk, share->end), thread);
            if (run && is_interrupted(run, chunk_cycles)) pool.is_stopped = true;
        }
    }
}

static bool has_job(int thread, uint64_t last, uint64_t *job) {
    *job = pool.job;
    return *job != last && thread < threads_of(*job);
}

static uint64_t wait_for_job(int thread, uint64_t last) {
    Worker *self = &pool.workers[thread];
    for (uint64_t job;;) {
        for (double end = now() + SPIN_SECONDS; now() < end;)
            for (int i = 0; i < SPINS_PER_CLOCK_READING; i++, spin())
                if (has_job(thread, last, &job)) return job;
        self->is_asleep = true;
        // Whoever clears the flag decides: if a caller did, its release of the lock has to be taken.
        if (!has_job(thread, last, &job) || !atomic_exchange(&self->is_asleep, false))
            PyThread_acquire_lock(self->alarm, WAIT_LOCK);
    }
}

static void serve(void *argument) {
    int thread = (int)(intptr_t)argument;
    flush_denormals();
    for (uint64_t job = 0;;) {
        job = wait_for_job(thread, job);
        pool.working++;
        if (pool.job == job) work(thread, threads_of(job), NULL, 0);
        pool.working--;
    }
}

// Returns how many threads there are, which is fewer where the system refuses more.
static int start_workers(int threads) {
    for (; pool.worker_count + 1 < threads; pool.worker_count++) {
        int thread = pool.worker_count + 1;
        Worker *worker = &pool.workers[thread];
        if (!worker->alarm && !(worker->alarm = PyThread_allocate_lock())) return thread;
        PyThread_acquire_lock(worker->alarm, NOWAIT_LOCK);
        if (PyThread_start_new_thread(serve, (void *)(intptr_t)thread) == (unsigned long)-1) return thread;
    }
    return threads;
}

int threads_for(const Call *c, double cycles) {
    return cycles >= MIN_THREAD_CYCLES * c->threads ? c->threads : (int)max(1, (int64_t)(cycles / MIN_THREAD_CYCLES));
}

static int64_t items_in(double chunk_cycles, double cycles, int64_t count) {
    return chunk_cycles >= cycles * (double)count ? count : max(1, (int64_t)(chunk_cycles / cycles));
}

void parallel_for(Call *c, int64_t count, double cycles, Task *task, void *context) {
    if (count <= 0) return;
    int threads = (int)min(threads_for(c, cycles * (double)count), count);
    int64_t chunk = items_in(MAX_CHUNK_CYCLES, cycles, count);
    if (threads == 1 || pool.is_crowded || atomic_exchange_explicit(&pool.is_taken, true, memory_order_acquire)) {
        for (int64_t begin = 0; begin < count; begin += chunk) {
            task(context, begin, min(begin + chunk, count), 0);
            account(c, cycles * (double)chunk);
        }
        return;
    }
    threads = start_workers(threads);
    int64_t each = ceil_div(count, threads);
    int64_t chunks = min(MAX_CHUNKS_PER_THREAD, max(1, each / items_in(MIN_CHUNK_CYCLES, cycles, count)));
    pool.task = task;
    pool.context = context;
    pool.chunk = min(chunk, ceil_div(each, chunks));
    atomic_store_explicit(&pool.is_stopped, false, memory_order_relaxed);
    for (int i = 0; i < threads; i++) {
        atomic_store_explicit(&pool.shares[i].next, min(count, i * each), memory_order_relaxed);
        pool.shares[i].end = min(count, (i + 1) * each);
    }
    pool.job = ++pool.jobs_so_far * 2 * MAX_THREADS + (uint64_t)threads;
    for (int i = 1; i < threads; i++)
        if (pool.workers[i].is_asleep && atomic_exchange(&pool.workers[i].is_asleep, false))
            PyThread_release_lock(pool.workers[i].alarm);

    work(0, threads, c->run, cycles * (double)pool.chunk);
    pool.job = 0;
    for (int spins = 1; pool.working; spins++, spin())
        if (spins % (16 * SPINS_PER_CLOCK_READING) == 0) sched_yield();  // The worker may need this very core.
    bool is_stopped = pool.is_stopped;
    atomic_store_explicit(&pool.is_taken, false, memory_order_release);
    if (is_stopped) leave(c->run, RAISED);
}

// For one part, how many rounds have been claimed and how many finished.
typedef struct {
    _Alignas(ALIGNMENT) atomic_llong claimed;
    _Alignas(ALIGNMENT) atomic_llong finished;
} Progress;

typedef struct {
    Stage *stage;
    void *context;
    int64_t rounds;
    int parts;
    Progress *progress;
} Rounds;

static bool try_part(const Rounds *r, long long round, int64_t part) {
    if (!atomic_compare_exchange_strong(&r->progress[part].claimed, &(long long){round}, round + 1)) return false;
    r->stage(r->context, round, part);
    atomic_store_explicit(&r->progress[part].finished, round + 1, memory_order_release);
    return true;
}

// Another thread may never come, so a part that stays unclaimed is taken over.
static void run_rounds(void *context, int64_t own, int64_t end, int thread) {
    const Rounds r = *(const Rounds *)context;
    bool is_alone = false;
    for (int64_t round = 0; round < r.rounds; round++) {
        bool has_taken_over = false;
        try_part(&r, round, own);
        for (int part = 0; part < r.parts; part++)
            for (int spins = is_alone ? 0 : 1;
                 atomic_load_explicit(&r.progress[part].finished, memory_order_acquire) <= round; spins++, spin()) {
                if (spins % SPINS_PER_CLOCK_READING == 0) has_taken_over |= try_part(&r, round, part);
                if (spins > 16 * SPINS_PER_CLOCK_READING) sched_yield();
            }
        is_alone = has_taken_over;
    }
}

void parallel_rounds(Call *c, int64_t rounds, int parts, double cycles, Stage *stage, void *context) {
    Rounds r = {stage, context, rounds, parts, scratch(c, parts, sizeof(Progress))};
    memset(r.progress, 0, (size_t)parts * sizeof(Progress));
    parallel_for(c, parts, cycles * (double)rounds, run_rounds, &r);
}
