//! The pool on real threads, far more of them than there are cores.
#![cfg(not(target_arch = "wasm32"))]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};
use whippet::memory::Buffer;
use whippet::pool::{self, Watchdog};

/// Enough for each row to be worth a task.
const HEAVY: usize = 1 << 20;
const WORKERS: usize = 15;

/// Every row must be written exactly once, with scratch that no other thread is using. Gives how many rows workers took.
fn run_job(rows: usize) -> usize {
    let (caller, helped) = (thread::current().id(), AtomicUsize::new(0));
    let mut scratch = Buffer::new(pool::scratch_for_threads(100)).unwrap();
    let mut out = vec![0usize; rows];
    pool::for_rows_with_scratch(&mut out, 1, HEAVY, &mut scratch, 100, &|first, rows, scratch| {
        scratch.fill(first as u8);
        if first % 5 == 0 {
            thread::yield_now();
        }
        let is_own = scratch.iter().all(|&byte| byte == first as u8);
        helped.fetch_add(usize::from(thread::current().id() != caller) * rows.len(), SeqCst);
        rows.iter_mut().zip(first + 1..).for_each(|(to, row)| *to += row * usize::from(is_own));
    });
    assert!(out.into_iter().eq(1..=rows));
    helped.into_inner()
}

fn workers_that_never_start_cost_nothing() {
    pool::set_threads(8);
    assert_eq!(run_job(100), 0);
}

fn jobs_of_every_size_run_on_any_number_of_threads() {
    for lane in 1..=WORKERS {
        thread::spawn(move || pool::serve(lane));
    }
    let mut helped = 0;
    for round in 0..1000 {
        pool::set_threads(1 + round * 7 % (WORKERS + 3));
        helped += run_job(round % 131);
        if round % 100 == 0 {
            thread::sleep(Duration::from_millis(5));
        }
    }
    assert!(helped > 0);
}

fn a_job_inside_a_task_runs_in_place() {
    pool::set_threads(WORKERS + 1);
    let mut out = [0usize; 64 * 8];
    pool::for_rows(&mut out, 8, HEAVY, &|first, rows| {
        pool::for_rows(rows, 1, HEAVY, &|at, values| {
            values.iter_mut().zip(8 * first + at..).for_each(|(to, at)| *to = at)
        });
    });
    assert!(out.into_iter().eq(0..64 * 8));
}

/// The worker goes on after its job was given up, and must find the job as it left it.
fn a_worker_that_stalls_in_a_job_has_the_call_abandoned() {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    static JOINED: AtomicBool = AtomicBool::new(false);
    static ABANDONED: AtomicBool = AtomicBool::new(false);
    static RESUME: AtomicBool = AtomicBool::new(false);
    fn wait_for(flag: &AtomicBool) {
        while !flag.load(SeqCst) {
            thread::sleep(Duration::from_millis(1));
        }
    }
    fn abandon_call() -> ! {
        ABANDONED.store(true, SeqCst);
        loop {
            thread::park();
        }
    }
    // A fast clock shortens the wait.
    pool::set_watchdog(Watchdog { now_ms: || START.elapsed().as_secs_f64() * 1e4, abandon_call });
    pool::set_threads(2);
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let caller = thread::current().id();
        let on_the_stack = [1, 2, 3];
        pool::for_rows(&mut [0u8; 2], 1, HEAVY, &|_, _| {
            if thread::current().id() == caller {
                return wait_for(&JOINED);
            }
            JOINED.store(true, SeqCst);
            wait_for(&RESUME);
            sender.send(on_the_stack).unwrap();
        });
        unreachable!("the call must not return");
    });
    wait_for(&ABANDONED);
    assert_eq!(run_job(100), 0);
    RESUME.store(true, SeqCst);
    assert_eq!(receiver.recv().unwrap(), [1, 2, 3]);
}

/// One test, because the pool is the whole process's, and does not come back once it has disbanded.
#[test]
fn the_pool_survives_its_workers() {
    workers_that_never_start_cost_nothing();
    jobs_of_every_size_run_on_any_number_of_threads();
    a_job_inside_a_task_runs_in_place();
    a_worker_that_stalls_in_a_job_has_the_call_abandoned();
}
