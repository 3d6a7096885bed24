//! The child's side: it lists a driver's devices, opens the one that it is told to, and runs calls.

use std::io;
use std::sync::mpsc::{self, Sender};

use anyhow::Context;

use super::exchange::Exchange;
use super::{Answer, Order, Report, SlotOrder, VERSION, send};
use crate::device::local::{LocalSlot, OpenCard};
use crate::device::{Fault, GpuProgram, Slot};

/// Finds a program by its name.
type Programs = fn(&str) -> Option<&'static GpuProgram>;

/// Serves the parent until it closes stdin or dies.
pub(crate) fn serve(programs: Programs) -> ! {
    leave_signals_to_parent();
    // A panic in one thread would leave the parent waiting for its deadline.
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        exit_now(101)
    }));
    // This thread never calls the driver, so it sees the parent go even while that hangs.
    let (orders, inbox) = mpsc::channel();
    std::thread::spawn(move || run_orders(programs, inbox));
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

fn run_orders(programs: Programs, orders: mpsc::Receiver<Order>) {
    report(&Report::Version(VERSION.into()));
    let mut slots: Vec<Sender<SlotOrder>> = Vec::new();
    for order in orders {
        match order {
            Order::List(driver) => report(&Report::Listed(
                driver.list().map_err(|error| Fault::from(error).to_string()),
            )),
            Order::Open { card, cache, exchanges } => {
                let opened = OpenCard::new(&card, cache.as_deref()).and_then(|card| {
                    for (index, (slot, path)) in card.into_slots().zip(exchanges).enumerate() {
                        let exchange =
                            Exchange::open(&path).with_context(|| path.display().to_string())?;
                        slots.push(start_slot(index, slot, exchange, programs));
                    }
                    Ok(slots.len())
                });
                report(&Report::Opened(opened.map_err(|error| Fault::from(error).to_string())));
            }
            Order::Slot { slot, order } => {
                slots[slot].send(order).expect("a slot's thread never ends")
            }
        }
    }
}

fn start_slot(
    index: usize,
    mut slot: LocalSlot,
    exchange: Exchange,
    programs: Programs,
) -> Sender<SlotOrder> {
    let exchange = &*Box::leak(Box::new(exchange));
    slot.input_memory = Some(exchange.input_memory());
    let (sender, orders) = mpsc::channel();
    std::thread::spawn(move || {
        for order in orders {
            let answer = answer(&mut slot, exchange, programs, order);
            report(&Report::Slot {
                slot: index,
                answer: answer.map_err(|error| error.to_string()),
            });
        }
    });
    sender
}

fn answer(
    slot: &mut LocalSlot,
    exchange: &Exchange,
    programs: Programs,
    order: SlotOrder,
) -> anyhow::Result<Answer> {
    let named = |name: &str| programs(name).with_context(|| format!("there is no program {name}"));
    Ok(match order {
        SlotOrder::Load(program) => Answer::Loaded(slot.load(named(&program)?)?),
        SlotOrder::Call { program, operation, lengths } => {
            let arrays = slot.call(named(&program)?, operation, &exchange.input(&lengths))?;
            exchange.put_answer(&arrays)?;
            Answer::Arrays(arrays.iter().map(Vec::len).collect())
        }
    })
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

/// Exits without the drivers' exit handlers, which may wait for a device or race with our threads.
#[allow(unsafe_code, reason = "a call to the C library")]
fn exit_now(status: i32) -> ! {
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(status) }
}
