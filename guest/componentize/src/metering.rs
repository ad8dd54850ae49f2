//! Readies an engine's guest for the way that the host meters and stops it.
//!
//! - Wasmtime checks the epoch before a `memory.copy` or `memory.fill`, never inside one, and a
//!   100 MB fill takes 100 ms. Standard libraries come compiled with both instructions, so no
//!   compiler flag removes them all. Each becomes a call to a function that works in chunks.
//! - Counting every instruction puts an addition before every branch. The host charges for `nop`
//!   instead, and one goes at the head of each loop.

use std::convert::Infallible;

use anyhow::{Context, Result};
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, Instruction, Module};
use wasmparser::types::EntityType;
use wasmparser::{FunctionBody, Operator, Parser, Payload, Validator};

/// Wasmtime expands a copy of a constant length up to this inline, which beats any call.
const INLINED_COPY_BYTES: i32 = 128;

pub fn rewrite(module: &[u8]) -> Result<Vec<u8>> {
    let exported = |name: &str| {
        let exports = Parser::new(0).parse_all(module).find_map(|payload| match payload {
            Ok(Payload::ExportSection(exports)) => Some(exports),
            _ => None,
        });
        let export = exports.into_iter().flatten().flatten().find(|export| export.name == name);
        export.map(|export| export.index).with_context(|| format!("the module does not export {name}"))
    };
    let types = Validator::new().validate_all(module)?;
    let imports = types.as_ref().core_imports().into_iter().flatten();
    let next_function = imports.filter(|(.., kind)| matches!(kind, EntityType::Func(_))).count() as u32;
    let mut rewriter = Rewriter { copy: exported("chunked_copy")?, fill: exported("chunked_fill")?, next_function };
    let mut rewritten = Module::new();
    rewriter.parse_core_module(&mut rewritten, Parser::new(0), module)?;
    Ok(rewritten.finish())
}

/// Each field is a function's index.
struct Rewriter {
    copy: u32,
    fill: u32,
    next_function: u32,
}

impl Reencode for Rewriter {
    type Error = Infallible;

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody<'_>) -> Result<(), Error> {
        let works_in_chunks = [self.copy, self.fill].contains(&self.next_function);
        self.next_function += 1;
        let (mut function, mut length_is_small) = (self.new_function_with_parsed_locals(&body)?, false);
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            match operator {
                Operator::MemoryCopy { .. } if !works_in_chunks && !length_is_small => {
                    function.instruction(&Instruction::Call(self.copy))
                }
                Operator::MemoryFill { .. } if !works_in_chunks => function.instruction(&Instruction::Call(self.fill)),
                Operator::Loop { .. } => {
                    function.instruction(&self.instruction(operator.clone())?).instruction(&Instruction::Nop)
                }
                _ => function.instruction(&self.instruction(operator.clone())?),
            };
            length_is_small = matches!(operator, Operator::I32Const { value: 0..=INLINED_COPY_BYTES });
        }
        code.function(&function);
        Ok(())
    }
}
