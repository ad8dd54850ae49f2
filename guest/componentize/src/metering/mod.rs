//! Makes an engine's guest count its fuel, and call the host whenever it has spent a portion. The host can then stop it.
//!
//! Wasmtime's own fuel and epoch checks stand at the start of each function too, and add a third to SQLite's time.
//! Here fuel is charged only where work can repeat: at the head of a loop, at a call that may lead back to its caller,
//! and for bytes that are copied or filled. The count is in a global, which no write to the guest's memory can reach.

mod functions;
mod outline;
#[cfg(test)]
mod tests;

use std::convert::Infallible;

use anyhow::Result;
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    BranchHints, CodeSection, ConstExpr, EntityType, ExportSection, FunctionSection, GlobalSection, GlobalType,
    ImportSection, Module, SectionId, TypeSection, ValType,
};
use wasmparser::{
    CodeSectionReader, Export, FunctionSectionReader, GlobalSectionReader, ImportSectionReader, Parser,
    TypeSectionReader,
};

use functions::Meter;
use outline::Outline;

/// As `wit/engine/host.wit` has it.
const SPEND: (&str, &str) = ("sqlcordon:engine/fuel@1.0.0", "spend");

pub fn rewrite(module: &[u8]) -> Result<Vec<u8>> {
    let outline = Outline::of(module)?;
    let meter = Meter::new(&outline);
    let (code, hints) = meter.code()?;
    let mut rewritten = Module::new();
    Rewriter { outline: &outline, code, hints }.parse_core_module(&mut rewritten, Parser::new(0), module)?;
    Ok(rewritten.finish())
}

/// Adds what the metered code refers to: one import, two globals, and a wrapper for each entry point.
struct Rewriter<'a> {
    outline: &'a Outline<'a>,
    code: CodeSection,
    hints: BranchHints,
}

impl Reencode for Rewriter<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.outline.new_index(index))
    }

    fn parse_type_section(&mut self, types: &mut TypeSection, section: TypeSectionReader<'_>) -> Result<(), Error> {
        utils::parse_type_section(self, types, section)?;
        types.ty().function([ValType::I32], []);
        Ok(())
    }

    fn parse_import_section(&mut self, new: &mut ImportSection, old: ImportSectionReader<'_>) -> Result<(), Error> {
        utils::parse_import_section(self, new, old)?;
        new.import(SPEND.0, SPEND.1, EntityType::Function(self.outline.type_count));
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        new: &mut FunctionSection,
        old: FunctionSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_function_section(self, new, old)?;
        self.outline.entry_points.iter().for_each(|entry| _ = new.function(entry.type_index));
        Ok(())
    }

    fn parse_global_section(&mut self, new: &mut GlobalSection, old: GlobalSectionReader<'_>) -> Result<(), Error> {
        utils::parse_global_section(self, new, old)?;
        let counter = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        new.global(counter, &ConstExpr::i32_const(functions::PORTION)).global(counter, &ConstExpr::i32_const(0));
        Ok(())
    }

    fn parse_export(&mut self, exports: &mut ExportSection, export: Export<'_>) -> Result<(), Error> {
        let Some(wrapper) = self.outline.wrapper_of(export.name) else {
            return utils::parse_export(self, exports, export);
        };
        exports.export(export.name, wasm_encoder::ExportKind::Func, wrapper);
        Ok(())
    }

    fn parse_code_section(&mut self, code: &mut CodeSection, _: CodeSectionReader<'_>) -> Result<(), Error> {
        *code = std::mem::take(&mut self.code);
        Ok(())
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        _after: Option<SectionId>,
        before: Option<SectionId>,
    ) -> Result<(), Error> {
        if before == Some(SectionId::Code) {
            module.section(&self.hints);
        }
        Ok(())
    }
}
