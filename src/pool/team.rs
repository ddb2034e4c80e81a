//! The threads behind the parallel-for.
//!
//! The caller opens a job, works on it, and then waits only for workers that joined. One that is asleep, slow to start
//! or gone therefore costs nothing. The caller never blocks, which a browser's main thread may not do.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

pub const MAX_THREADS: usize = 64;

/// `STATE` holds the number of workers inside the job, whether more may join, and a count of jobs.
const JOINED: u32 = 0xff;
const OPEN: u32 = 0x100;
const NEXT_JOB: u32 = 0x200;

/// About a millisecond: longer than the gap between two runs in a row, short enough to idle quietly.
const SPINS_BEFORE_SLEEP: u32 = 2_000_000;
/// A worker is given up when it is this much later than `PATIENCE_FACTOR` times the caller's own share. That costs the
/// pool for good, so it is far more than a busy machine keeps a thread waiting.
const PATIENCE_MS: f64 = 10_000.0;
const PATIENCE_FACTOR: f64 = 8.0;
/// Between two looks at the clock, which is a call to the host: some tens of microseconds.
const SPINS_PER_LOOK: u32 = 50_000;
/// A longer time between two looks means that the caller was not running either, as in a suspended page.
const MAX_MS_PER_LOOK: f64 = 100.0;

/// On a cache line of its own, so that polling it does not slow down the writers of its neighbours.
#[repr(align(64))]
struct Line<T>(T);

static STATE: Line<AtomicU32> = Line(AtomicU32::new(0));
static JOB: AtomicPtr<Job> = AtomicPtr::new(ptr::null_mut());
static NEXT_TASK: [Line<AtomicUsize>; MAX_THREADS] = [const { Line(AtomicUsize::new(0)) }; MAX_THREADS];
static SLEEPERS: AtomicU32 = AtomicU32::new(0);
static THREADS: AtomicU32 = AtomicU32::new(1);
static BUSY: AtomicBool = AtomicBool::new(false);
static DISBANDED: AtomicBool = AtomicBool::new(false);
static WATCHDOG: OnceLock<Watchdog> = OnceLock::new();

/// What the host lends the pool so that it can give up on a worker.
///
/// Nothing tells a dead worker from a paused one, and nothing stops a paused one from going on at any later time. So all
/// that its job can reach must stay as it is for good: the outputs, the inputs, and the closure on the caller's stack.
pub struct Watchdog {
    pub now_ms: fn() -> f64,
    /// Leaves the call without returning, dropping or reusing any of its stack frames. The object that was called stays
    /// borrowed, so what it owns is not freed either. In wasm, an exception of JS does just that.
    pub abandon_call: fn() -> !,
}

pub fn set_watchdog(watchdog: Watchdog) {
    WATCHDOG.get_or_init(|| watchdog);
}

/// Sets how many threads, the caller's included, later jobs may use.
pub fn set_threads(threads: usize) {
    let old = THREADS.load(Relaxed);
    let new = threads.clamp(1, MAX_THREADS) as u32;
    if new != old {
        THREADS.store(new, SeqCst);
    }
    if new > old {
        wake(&THREADS);
    }
}

pub fn threads() -> usize {
    THREADS.load(Relaxed) as usize
}

#[derive(Clone, Copy)]
struct Job<'a> {
    tasks: usize,
    lanes: usize,
    task: &'a (dyn Fn(usize, usize) + Sync),
}

impl Job<'_> {
    /// Each lane starts on its own run of tasks, so it meets the data that it wrote for the previous operator.
    fn first_task(&self, lane: usize) -> usize {
        (self.tasks as u64 * lane as u64).div_ceil(self.lanes as u64) as usize
    }

    fn work(&self, lane: usize) {
        for owner in (lane..self.lanes).chain(0..lane) {
            let (next, end) = (&NEXT_TASK[owner].0, self.first_task(owner + 1));
            while let index = next.fetch_add(1, Relaxed)
                && index < end
            {
                (self.task)(index, lane);
            }
        }
    }
}

/// Wakes the workers that sleep. That takes them a while, so it pays to do so shortly before there is work.
pub fn wake_workers() {
    if SLEEPERS.load(SeqCst) > 0 {
        wake(&STATE.0);
    }
}

/// Calls `task(index, lane)` once for each index below `tasks`, on lanes below `max_lanes`.
pub(super) fn run(tasks: usize, max_lanes: usize, task: &(dyn Fn(usize, usize) + Sync)) {
    let lanes = threads().min(max_lanes).min(tasks);
    if lanes <= 1 || DISBANDED.load(Relaxed) || BUSY.swap(true, Acquire) {
        return (0..tasks).for_each(|index| task(index, 0));
    }
    let job = Job { tasks, lanes, task };
    for (lane, next) in NEXT_TASK[..lanes].iter().enumerate() {
        next.0.store(job.first_task(lane), Relaxed);
    }
    JOB.store(ptr::from_ref(&job).cast_mut().cast(), Relaxed);
    let started = WATCHDOG.get().map(|watchdog| (watchdog, (watchdog.now_ms)()));
    STATE.0.fetch_add(NEXT_JOB | OPEN, SeqCst);
    wake_workers();
    job.work(0);
    STATE.0.fetch_and(!OPEN, AcqRel);
    await_workers(started);
    BUSY.store(false, Release);
}

fn await_workers(started: Option<(&Watchdog, f64)>) {
    let mut allowance = None;
    while !spin_until(SPINS_PER_LOOK, || STATE.0.load(Acquire) & JOINED == 0) {
        let Some((watchdog, start)) = started else { continue };
        let now = (watchdog.now_ms)();
        let (left, last_look) = allowance.unwrap_or((PATIENCE_MS + PATIENCE_FACTOR * (now - start), now));
        let left = left - f64::min(now - last_look, MAX_MS_PER_LOOK);
        allowance = Some((left, now));
        if left < 0.0 {
            DISBANDED.store(true, SeqCst);
            (watchdog.abandon_call)();
        }
    }
}

fn spin_until(spins: u32, done: impl Fn() -> bool) -> bool {
    (0..spins).any(|_| done())
}

/// A worker's whole life. Each worker has its own `lane`, from 1 up.
pub fn serve(lane: usize) {
    let mut served = 0;
    while !DISBANDED.load(Relaxed) {
        let is_new = |state: u32| state & OPEN != 0 && state & !JOINED != served;
        let (state, threads) = (STATE.0.load(SeqCst), THREADS.load(Relaxed));
        if lane >= threads as usize {
            // A lane that the caller does not use sleeps where jobs do not wake it.
            sleep_while(&THREADS, threads);
        } else if !is_new(state) {
            if !spin_until(SPINS_BEFORE_SLEEP, || STATE.0.load(Relaxed) != state) {
                SLEEPERS.fetch_add(1, SeqCst);
                sleep_while(&STATE.0, state);
                SLEEPERS.fetch_sub(1, SeqCst);
            }
        } else if STATE.0.compare_exchange(state, state + 1, Acquire, Relaxed).is_ok() {
            served = state & !JOINED;
            // SAFETY: the caller keeps the job alive until every worker that joined has left, or else for good.
            let job = unsafe { *JOB.load(Relaxed) };
            if lane < job.lanes {
                job.work(lane);
            }
            STATE.0.fetch_sub(1, Release);
        }
    }
}

#[cfg(target_feature = "atomics")]
fn sleep_while(word: &AtomicU32, value: u32) {
    // SAFETY: the address is that of an atomic.
    unsafe { std::arch::wasm32::memory_atomic_wait32(word.as_ptr().cast(), value as i32, -1) };
}

#[cfg(target_feature = "atomics")]
fn wake(word: &AtomicU32) {
    // SAFETY: as above.
    unsafe { std::arch::wasm32::memory_atomic_notify(word.as_ptr().cast(), u32::MAX) };
}

/// Native tests poll instead.
#[cfg(not(target_feature = "atomics"))]
fn sleep_while(word: &AtomicU32, value: u32) {
    while word.load(Relaxed) == value {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}

#[cfg(not(target_feature = "atomics"))]
fn wake(_: &AtomicU32) {}
