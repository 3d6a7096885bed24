//! The child's side: it lists an API's devices, opens the one that it is told to, and runs calls.

use std::io;
use std::sync::mpsc::{self, Sender};

use bytemuck::cast_slice;

use super::exchange::Exchange;
use super::{Answer, Call, Order, Report, VERSION, send};
use crate::device::{Api, Slot, driver};
use crate::kinds::getdecics::sieve::BatchView;

/// Serves the parent until it closes stdin or dies.
pub(crate) fn serve(api: Api) -> ! {
    leave_signals_to_parent();
    // A panic in one thread would leave the parent waiting for its deadline.
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        exit_now(101)
    }));
    // This thread never calls the driver, so it sees the parent go even while that hangs.
    let (orders, inbox) = mpsc::channel();
    std::thread::spawn(move || obey(api, inbox));
    for line in io::stdin().lines().map_while(Result::ok).filter(|line| !line.is_empty()) {
        orders.send(serde_json::from_str(&line).expect("the parent is this program")).ok();
    }
    exit_now(0)
}

fn report(report: &Report) {
    if send(io::stdout().lock(), report).is_err() {
        exit_now(0);
    }
}

fn obey(api: Api, orders: mpsc::Receiver<Order>) {
    report(&Report::Version(VERSION.into()));
    report(&Report::Cards(driver::cards(api).map_err(|fault| fault.to_string())));
    let mut slots: Vec<Sender<Call>> = Vec::new();
    for order in orders {
        match order {
            Order::Open { card, cache, exchanges } => {
                let opened =
                    driver::open(&card, cache.as_deref()).map_err(|fault| fault.to_string());
                report(&Report::Opened(opened.and_then(|opened| {
                    for (index, (slot, path)) in opened.slots.into_iter().zip(exchanges).enumerate()
                    {
                        let exchange = Exchange::open(&path)
                            .map_err(|error| format!("{}: {error}", path.display()))?;
                        slots.push(start_slot(index, slot, exchange));
                    }
                    Ok(opened.shape)
                })));
            }
            Order::Call { slot, call } => {
                slots[slot].send(call).expect("a slot's thread never ends")
            }
        }
    }
}

fn start_slot(index: usize, mut slot: Box<dyn Slot>, exchange: Exchange) -> Sender<Call> {
    let exchange = &*Box::leak(Box::new(exchange));
    slot.expect_batches_in(exchange.call().0);
    let (sender, calls) = mpsc::channel();
    std::thread::spawn(move || {
        for call in calls {
            let answer = answer(&mut *slot, exchange, call).map_err(|error| error.to_string());
            report(&Report::Answer { slot: index, answer });
        }
    });
    sender
}

fn answer(slot: &mut dyn Slot, exchange: &Exchange, call: Call) -> anyhow::Result<Answer> {
    let mut arrays = exchange.call();
    match call {
        Call::Sieve { bundles, triples, branches, depth } => {
            let (plan, bundles) = (&arrays.take(1)[0], arrays.take(bundles));
            let (triples, branches) = (arrays.take(triples), arrays.take(branches));
            let harvest = slot.sieve(BatchView { plan, bundles, triples, branches, depth })?;
            let (doubts, survivors) = (&harvest.doubts, &harvest.survivors);
            exchange.put_answer(&[
                cast_slice(&harvest.tallies),
                cast_slice(doubts),
                cast_slice(survivors),
            ])?;
            Ok(Answer {
                doubts: doubts.len(),
                survivors: survivors.len(),
                after_patterns: harvest.after_patterns,
            })
        }
        Call::Screen { primes, decics } => {
            let fitting = slot.screen(arrays.take(primes), arrays.take(decics))?;
            exchange.put_answer(&[cast_slice(&fitting)])?;
            Ok(Answer::default())
        }
    }
}

/// A terminal, systemd and Slurm signal every process of a job. The parent still needs its GPU
/// while it stops. On Windows the child has a process group of its own instead.
fn leave_signals_to_parent() {
    #[cfg(unix)]
    #[allow(unsafe_code, reason = "a call to the C library")]
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// Without the drivers' exit handlers, which may wait for a device or race with our threads.
#[allow(unsafe_code, reason = "a call to the C library")]
fn exit_now(status: i32) -> ! {
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(status) }
}
