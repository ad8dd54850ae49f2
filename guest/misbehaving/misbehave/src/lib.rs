//! Misbehaves as its setting `by` says, unless the statement is `SELECT 0`.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::Deserialize;
use sqlcordon_gate::{Query, Verdict};
use wasip2::sockets::network::IpAddressFamily::Ipv4;
use wasip2::{cli, clocks, filesystem, random, sockets};

#[derive(Deserialize)]
struct Settings {
    by: String,
}

fn check(query: &Query, settings: &Settings) -> Vec<Verdict> {
    let report = |text: String| Verdict::governance("report", text, "Nothing.");
    if query.sql() == "SELECT 0" {
        return Vec::new();
    }
    match &*settings.by {
        "panicking" => panic!("on purpose"),
        "hoarding" => loop {
            std::mem::forget(black_box(Vec::<u8>::with_capacity(1 << 20)));
        },
        "recursing" => _ = recurse(0),
        "sleeping" => clocks::monotonic_clock::subscribe_duration(u64::MAX).block(),
        "napping" => clocks::monotonic_clock::subscribe_duration(1_000_000).block(),
        "leaking handles" => loop {
            std::mem::forget(cli::stdout::get_stdout());
        },
        "draining randomness" => _ = random::random::get_random_bytes(1 << 30),
        "exiting" => cli::exit::exit(Ok(())),
        "shouting" => {
            let stderr = cli::stderr::get_stderr();
            (0..1000).for_each(|_| _ = stderr.blocking_write_and_flush(b"\x1b[2Jforged line\n"));
        }
        "flooding" => return vec![report("x".repeat(8 << 20))],
        "rambling" => return vec![report("x".repeat(5000))],
        "repeating" => return vec![report("x".into()); 33],
        "mumbling" => return vec![report(String::new())],
        "masking thin air" => return vec![Verdict::data_protection("mask", "x", "x").mask([99])],
        "rewriting to a write" => return vec![report("x".into()).rewrite("DELETE FROM orders")],
        "remembering" => {
            static CALLS: AtomicU32 = AtomicU32::new(0);
            return vec![report(format!("call {}", CALLS.fetch_add(1, Ordering::Relaxed) + 1))];
        }
        "prying" => {
            let granted = [
                !cli::environment::get_environment().is_empty(),
                !cli::environment::get_arguments().is_empty(),
                !filesystem::preopens::get_directories().is_empty(),
                cli::stdin::get_stdin().blocking_read(1).is_ok(),
                sockets::tcp_create_socket::create_tcp_socket(Ipv4).is_ok(),
                sockets::udp_create_socket::create_udp_socket(Ipv4).is_ok(),
            ];
            return vec![report(format!("{granted:?}"))];
        }
        "echoing" => return vec![report(format!("{query:?}"))],
        _ => {}
    }
    Vec::new()
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}

sqlcordon_gate::gate!(check);
