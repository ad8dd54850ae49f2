//! Makes large copies and fills interruptible.
//!
//! Wasmtime checks the epoch before a `memory.copy` or `memory.fill`, never inside one, and a
//! 100 MB fill takes 100 ms. Rust's standard library comes compiled with both instructions, so no
//! compiler flag removes them all. Instead each becomes a call to a function of the module's own,
//! which works in chunks.

use std::ops::Range;

use anyhow::{Result, ensure};
use wasmparser::{Operator, Parser, Payload, TypeRef};

/// Wasmtime expands a copy of a constant length up to this inline, which beats any call.
const INLINED_COPY_BYTES: i32 = 128;
const CALL_OPCODE: u8 = 0x10;

/// Redirects to the module's `chunked_copy` and `chunked_fill`, if it exports them.
pub fn redirect(module: &mut [u8]) -> Result<()> {
    for (instruction, function) in find_sites(module)? {
        overwrite_with_call(&mut module[instruction], function)?;
    }
    Ok(())
}

/// The bytes of each instruction to replace, with the function that replaces it.
fn find_sites(module: &[u8]) -> Result<Vec<(Range<usize>, u32)>> {
    let (mut copy, mut fill) = (None, None);
    let mut next_function = 0;
    let mut sites = Vec::new();
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    next_function += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    match export.name {
                        "chunked_copy" => copy = Some(export.index),
                        "chunked_fill" => fill = Some(export.index),
                        _ => {}
                    }
                }
            }
            Payload::CodeSectionEntry(body) => {
                let function = Some(next_function);
                next_function += 1;
                if function == copy || function == fill {
                    continue;
                }
                let mut operators = body.get_operators_reader()?;
                let mut length_is_small = false;
                while !operators.eof() {
                    let (operator, start) = operators.read_with_offset()?;
                    let replacement = match operator {
                        Operator::MemoryCopy { .. } if !length_is_small => copy,
                        Operator::MemoryFill { .. } => fill,
                        _ => None,
                    };
                    let bytes = usize::try_from(start)?..usize::try_from(operators.original_position())?;
                    sites.extend(replacement.map(|function| (bytes, function)));
                    length_is_small = matches!(operator, Operator::I32Const { value: 0..=INLINED_COPY_BYTES });
                }
            }
            _ => {}
        }
    }
    Ok(sites)
}

/// LEB128 may be padded, so the call fills the old instruction exactly and no offset moves.
fn overwrite_with_call(instruction: &mut [u8], function: u32) -> Result<()> {
    instruction[0] = CALL_OPCODE;
    let mut rest = function;
    for byte in &mut instruction[1..] {
        *byte = 0x80 | (rest & 0x7f) as u8;
        rest >>= 7;
    }
    instruction[instruction.len() - 1] &= 0x7f;
    ensure!(rest == 0, "function index {function} does not fit in place");
    Ok(())
}
