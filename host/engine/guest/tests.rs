//! What a guest that has been taken over could do.

use std::time::Duration;

use super::explain_halt;
use super::scratch::Scratch;
use crate::call::Call;
use crate::dialect::Dialect;
use crate::envelope::Limit;
use crate::fuzzing::feed_text;
use crate::sandbox::STACK_BYTES;

#[test]
fn fuzz_scratch_calls() {
    const ALLOWANCE: u64 = 4096;
    feed_text(
        &["create\nwrite,1,100,50\nread,1,120,99\ntruncate,1,4000\ncreate\nwrite,2,90,7\nremove,1\nread,1,0,1"],
        |text| {
            let mut scratch = Scratch::new(ALLOWANCE);
            for line in text.lines().take(16) {
                let call: Vec<&str> = line.split(',').collect();
                let [id, offset, length] = [1, 2, 3]
                    .map(|place| call.get(place).and_then(|number| number.parse::<i64>().ok()).unwrap_or(0) as u64);
                let (id, length) = (id as u32, (length % 1024) as usize);
                match call[0] {
                    "create" => _ = scratch.create(),
                    "write" => _ = scratch.write(id, offset, &vec![1; length]),
                    "truncate" => _ = scratch.truncate(id, offset),
                    "remove" => scratch.remove(id),
                    _ => assert!(scratch.read(id, offset, length).unwrap_or_default().len() <= length),
                }
            }
            let held: usize = (1..=16).map(|id| scratch.read(id, 0, usize::MAX).unwrap_or_default().len()).sum();
            assert!(held as u64 <= ALLOWANCE);
        },
    );
}

#[test]
fn only_a_fault_just_below_address_zero_is_a_stack_overflow() {
    // A module with one page of memory, whose start function loads from the address that is put in.
    let module = |address: &[u8]| {
        let code = [&[0, 0x41], address, &[0x28, 2, 0, 0x1a, 0x0b]].concat();
        let start = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x05\x03\x01\0\x01\x08\x01\0";
        [start, &[10, code.len() as u8 + 2, 1, code.len() as u8][..], &code].concat()
    };
    let (engine, call) = (wasmtime::Engine::default(), Call::for_tests("org", Duration::ZERO));
    let [minus_64, one_million]: [&[u8]; 2] = [&[0x40], &[0xc0, 0x84, 0x3d]];
    for (address, limit) in [(minus_64, Some(Limit::Stack)), (one_million, None)] {
        let module = wasmtime::Module::new(&engine, module(address)).unwrap();
        let trap = wasmtime::Instance::new(&mut wasmtime::Store::new(&engine, ()), &module, &[]).unwrap_err();
        assert_eq!(explain_halt(trap.into(), &call, Dialect::Sqlite, STACK_BYTES).refusal.limit, limit);
    }
}
