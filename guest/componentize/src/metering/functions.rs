//! Puts the charges into each function's code.

use std::convert::Infallible;

use anyhow::Result;
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{BlockType, BranchHint, BranchHints, CodeSection, Function};
use wasmparser::{FunctionBody, Operator};

use super::outline::{EntryPoint, Outline, callee_of};

/// The fuel between two calls to the host. That is usually 10 µs, and a few milliseconds if each turn faults a page in.
pub const PORTION: i32 = 65_536;
/// About the instructions in one turn of a loop in SQLite. A byte that is copied or filled costs one.
const FUEL_FOR_A_TURN: i32 = 32;
/// For the exports that allocate and free the host's arguments and results. They may not call the host, so one that
/// spends this traps.
const FUEL_FOR_MARSHALLING: i32 = 1 << 26;
/// Wasmtime expands a copy of a constant length up to this inline, which beats any call.
const INLINED_COPY_BYTES: i32 = 128;

pub struct Meter<'a> {
    outline: &'a Outline<'a>,
    /// The import.
    spend: u32,
    /// The global with what is left of the portion.
    left: u32,
    /// The global that holds a copy's length while it is charged for.
    length: u32,
}

/// A function's new code, with its branches that are rarely taken.
struct Code {
    function: Function,
    hints: Vec<BranchHint>,
}

impl<'a> Meter<'a> {
    pub fn new(outline: &'a Outline<'a>) -> Self {
        Self {
            outline,
            spend: outline.imported_functions,
            left: outline.global_count,
            length: outline.global_count + 1,
        }
    }

    pub fn code(mut self) -> Result<(CodeSection, BranchHints)> {
        let (outline, mut section, mut hints) = (self.outline, CodeSection::new(), BranchHints::new());
        for (index, body) in (outline.imported_functions..).zip(&outline.bodies) {
            let code = self.metered(index, body)?;
            section.function(&code.function);
            hints.function_hints(outline.new_index(index), code.hints);
        }
        outline.entry_points.iter().for_each(|entry| _ = section.function(&self.wrapper(entry)));
        Ok((section, hints))
    }

    /// Each `memory.copy` and `memory.fill` becomes a call to a function that works in chunks, since one of 100 MB
    /// would take 100 ms. Standard libraries come compiled with both, so no compiler flag removes them all.
    fn metered(&mut self, index: u32, body: &FunctionBody<'_>) -> Result<Code> {
        use Operator::*;
        let outline = self.outline;
        let works_in_chunks = [outline.chunked_copy, outline.chunked_fill].contains(&index);
        let mut code = Code { function: self.new_function_with_parsed_locals(body)?, hints: Vec::new() };
        let mut length_is_small = false;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            let may_recurse = callee_of(&operator).is_some_and(|callee| outline.may_recurse(index, callee));
            let mut replacement = None;
            match operator {
                MemoryCopy { .. } | MemoryFill { .. } if works_in_chunks => self.charge_length(&mut code),
                MemoryCopy { .. } if !length_is_small => replacement = Some(outline.chunked_copy),
                MemoryFill { .. } => replacement = Some(outline.chunked_fill),
                CallIndirect { .. } | ReturnCallIndirect { .. } => self.charge_turn(&mut code),
                CallRef { .. } | ReturnCallRef { .. } => self.charge_turn(&mut code),
                _ if may_recurse => self.charge_turn(&mut code),
                _ => {}
            }
            let new = replacement.map_or_else(|| operator.clone(), |function_index| Call { function_index });
            code.function.instruction(&self.instruction(new)?);
            if matches!(operator, Loop { .. }) {
                self.charge_turn(&mut code);
            }
            length_is_small = matches!(operator, I32Const { value: 0..=INLINED_COPY_BYTES });
        }
        Ok(code)
    }

    fn charge_turn(&self, code: &mut Code) {
        code.function.instructions().global_get(self.left).i32_const(FUEL_FOR_A_TURN);
        self.subtract(code);
    }

    /// The length is on the stack, and stays there.
    fn charge_length(&self, code: &mut Code) {
        let (left, length) = (self.left, self.length);
        code.function.instructions().global_set(length).global_get(length).global_get(left).global_get(length);
        self.subtract(code);
    }

    /// The stack has what is left, and then the charge.
    fn subtract(&self, Code { function, hints }: &mut Code) {
        function.instructions().i32_sub().global_set(self.left).global_get(self.left).i32_const(0).i32_lt_s();
        hints.push(BranchHint { branch_func_offset: function.byte_len() as u32, branch_hint_value: 0 });
        function.instructions().if_(BlockType::Empty);
        self.report(function);
        function.instructions().end();
    }

    /// Tells the host what was spent, and starts a new portion.
    fn report(&self, function: &mut Function) {
        function.instructions().i32_const(PORTION).global_get(self.left).i32_sub().call(self.spend);
        function.instructions().i32_const(PORTION).global_set(self.left);
    }

    /// It reports what its entry point has spent, so that a call's fuel is exact.
    fn wrapper(&self, entry: &EntryPoint<'_>) -> Function {
        let mut function = Function::new([]);
        let add = |function: &mut Function, fuel| {
            function.instructions().global_get(self.left).i32_const(fuel).i32_add().global_set(self.left);
        };
        let is_marshalling = entry.name.starts_with("cabi_");
        if is_marshalling {
            add(&mut function, FUEL_FOR_MARSHALLING);
        }
        (0..entry.parameter_count).for_each(|parameter| _ = function.instructions().local_get(parameter));
        function.instructions().call(self.outline.new_index(entry.function));
        if is_marshalling {
            add(&mut function, -FUEL_FOR_MARSHALLING)
        } else {
            self.report(&mut function)
        }
        function.instructions().end();
        function
    }
}

impl Reencode for Meter<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.outline.new_index(index))
    }
}
