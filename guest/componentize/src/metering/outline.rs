//! What metering must know of a module before it rewrites any function.

use anyhow::{Context, Result};
use wasmparser::types::EntityType;
use wasmparser::{ExternalKind, FunctionBody, Operator, Parser, Payload, Validator};

/// Functions have the indices that they had in the original module.
pub struct Outline<'a> {
    pub type_count: u32,
    pub global_count: u32,
    pub imported_functions: u32,
    pub bodies: Vec<FunctionBody<'a>>,
    pub entry_points: Vec<EntryPoint<'a>>,
    pub chunked_copy: u32,
    pub chunked_fill: u32,
    /// For each function, a number that is above those of all functions that it calls, except around a cycle.
    ranks: Vec<u32>,
}

/// An export that the host calls.
pub struct EntryPoint<'a> {
    pub name: &'a str,
    pub function: u32,
    pub type_index: u32,
    pub parameter_count: u32,
}

impl<'a> Outline<'a> {
    pub fn of(module: &'a [u8]) -> Result<Self> {
        let types = Validator::new().validate_all(module)?;
        let types = types.as_ref();
        let imports = types.core_imports().into_iter().flatten();
        let imported_functions = imports.filter(|(.., kind)| matches!(kind, EntityType::Func(_))).count() as u32;
        let (mut exports, mut type_indices, mut bodies) = (Vec::new(), Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::ExportSection(section) => exports = section.into_iter().collect::<Result<_, _>>()?,
                Payload::FunctionSection(section) => type_indices = section.into_iter().collect::<Result<_, _>>()?,
                Payload::CodeSectionEntry(body) => bodies.push(body),
                _ => {}
            }
        }
        exports.retain(|export| export.kind == ExternalKind::Func);
        let exported = |name: &str| {
            let export = exports.iter().find(|export| export.name == name);
            export.map(|export| export.index).with_context(|| format!("the module does not export {name}"))
        };
        let entry_points =
            exports.iter().filter(|export| !export.name.starts_with("chunked_")).map(|export| EntryPoint {
                name: export.name,
                function: export.index,
                type_index: type_indices[(export.index - imported_functions) as usize],
                parameter_count: types[types.core_function_at(export.index)].unwrap_func().params().len() as u32,
            });
        Ok(Self {
            type_count: types.core_type_count_in_module(),
            global_count: types.global_count(),
            imported_functions,
            entry_points: entry_points.collect(),
            chunked_copy: exported("chunked_copy")?,
            chunked_fill: exported("chunked_fill")?,
            ranks: ranks(imported_functions, &bodies)?,
            bodies,
        })
    }

    /// Each cycle of direct calls has such a call in it.
    pub fn may_recurse(&self, caller: u32, callee: u32) -> bool {
        self.ranks[callee as usize] >= self.ranks[caller as usize]
    }

    /// The new import comes after the others, and so before all of the module's own functions.
    pub fn new_index(&self, function: u32) -> u32 {
        function + u32::from(function >= self.imported_functions)
    }

    /// By its new index.
    pub fn wrapper_of(&self, export: &str) -> Option<u32> {
        let place = self.entry_points.iter().position(|entry| entry.name == export)?;
        Some(self.new_index(self.ranks.len() as u32) + place as u32)
    }
}

/// The order in which a depth-first search leaves the functions.
fn ranks(imported_functions: u32, bodies: &[FunctionBody<'_>]) -> Result<Vec<u32>> {
    let mut callees = vec![Vec::new(); imported_functions as usize];
    for body in bodies {
        let operators = body.get_operators_reader()?.into_iter().collect::<Result<Vec<_>, _>>()?;
        callees.push(Vec::from_iter(operators.iter().filter_map(callee_of)));
    }
    let (mut ranks, mut is_entered, mut next_rank) = (vec![0; callees.len()], vec![false; callees.len()], 0..);
    for root in 0..callees.len() {
        let mut path = Vec::from_iter((!std::mem::replace(&mut is_entered[root], true)).then_some(root));
        while let Some(&function) = path.last() {
            match callees[function].pop().map(|callee| callee as usize) {
                Some(callee) => path.extend((!std::mem::replace(&mut is_entered[callee], true)).then_some(callee)),
                None => (ranks[function], _) = (next_rank.next().unwrap_or_default(), path.pop()),
            }
        }
    }
    Ok(ranks)
}

pub fn callee_of(operator: &Operator<'_>) -> Option<u32> {
    match operator {
        Operator::Call { function_index } | Operator::ReturnCall { function_index } => Some(*function_index),
        _ => None,
    }
}
