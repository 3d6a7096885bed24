//! `kill -9` of the worker and the coordinator at random moments.

use std::time::Duration;

use super::rig::{Rig, SMALL, exit_code};
use crate::process::eventually;

const SAMPLES: [&str; 4] = [SMALL, "real_tiny", "sqrt5_one_prime", "gauss_four_primes"];

/// New units keep coming, so that on a machine of any speed each kill meets work under way.
fn assert_survives(kills: usize, embedded: bool) {
    let seed = std::env::var("KILL_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let rig = Rig::new();
    let source = if embedded { "units".into() } else { rig.relay.url() };
    let start_worker = || rig.start(rig.work_on("cpu", &source).args(["--log-level", "debug"]));
    let mut worker = None;
    let mut coordinator = None;
    for kill in 0..kills {
        for (number, sample) in SAMPLES.iter().enumerate() {
            rig.add(sample, &format!("unit{kill:03}-{number}"));
        }
        let searches = || rig.log().matches(": searched, with ").count();
        if !embedded {
            coordinator.get_or_insert_with(|| rig.serve(&["--lease-time", "1day"]));
        }
        let running = worker.get_or_insert_with(start_worker);
        // One kill in three may come during the start, and the others come after a result.
        if random.u8(..3) > 0 {
            let before = searches();
            rig.add(SMALL, &format!("unit{kill:03}-extra"));
            eventually("a result", || {
                (searches() > before || running.try_wait().unwrap().is_some()).then_some(())
            });
        }
        // From 0.1 to 100 ms, and as often in each power of ten.
        std::thread::sleep(Duration::from_secs_f64(1e-4 * 1000f64.powf(random.f64())));
        if embedded || random.bool() {
            worker = None;
        } else {
            coordinator = None;
        }
    }
    drop(worker);
    // The random kills may all have missed the work. So one more comes while the worker certainly
    // holds a task on disk: the reference engine is slow over it, and has written a checkpoint.
    if !embedded {
        coordinator.get_or_insert_with(|| rig.serve(&[]));
    }
    let worker = rig.begin_long_unit(&mut rig.work_on("reference", &source));
    rig.checkpoint();
    drop(worker);
    rig.learn_long_result();
    let mut last = rig.start(rig.work_on("cpu", &source).arg("--exit-when-idle"));
    assert_eq!(exit_code(&mut last), Some(0));
    rig.assert_known_results(if embedded { "state" } else { "ledger" });
    assert_eq!(rig.status()["totals"]["failed"], 0);
    assert!(rig.log().contains("resuming "), "no kill met any work");
    assert!(!rig.log().contains("damaged") && !rig.log().contains("panicked"));
}

#[test]
fn a_few_kills_of_worker_and_coordinator_leave_one_right_result_each() {
    assert_survives(10, false);
}

#[test]
fn kills_of_a_job_on_a_folder_leave_one_right_result_each() {
    assert_survives(8, true);
}

#[test]
#[ignore = "it takes minutes"]
fn two_hundred_kills_leave_one_right_result_each() {
    assert_survives(200, false);
}
