//! Holds the modules to the order in which `lib.rs` lists them.

use crate::text::source_of;

const ROOT: &str = include_str!("lib.rs");

fn modules() -> Vec<&'static str> {
    let declarations = ROOT.lines().map(|line| line.trim_start_matches("pub "));
    let names = declarations.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    names.filter(|name| *name != "layering").collect()
}

/// The first name of the path that `text` starts with, or of each path if it starts with a group in braces.
fn first_names(text: &str) -> Vec<&str> {
    let name = |start: usize| text[start..].trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next();
    let (mut starts, mut depth) = (vec![usize::from(text.starts_with('{'))], 0);
    for (place, character) in text.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        match (depth, character) {
            (..=0, _) => break,
            (1, ',') => starts.push(place + 1),
            _ => {}
        }
    }
    starts.into_iter().filter_map(name).collect()
}

/// An item that the crate's root exports counts for the module that it comes from.
fn modules_used_by(code: &str) -> Vec<String> {
    let exports = ROOT.split("pub use ").skip(1).filter_map(|export| export.split_once("::"));
    let origin = |name: &str| exports.clone().find(|(_, items)| first_names(items).contains(&name));
    let code = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
    let names = code.split("crate::").skip(1).flat_map(first_names);
    names.map(|name| origin(name).map_or(name, |(module, _)| module).to_owned()).collect()
}

#[test]
fn a_module_uses_only_those_that_are_listed_after_it() {
    let sample = "use crate::{cli::{a, b}, Cordon,\n os};\nlet x = crate::audit::f(1, 2);";
    assert_eq!(modules_used_by(sample), ["cli", "cordon", "os", "audit"]);

    let modules = modules();
    assert!(modules.len() > 10);
    for (place, module) in modules.iter().enumerate() {
        let earlier = modules_used_by(&source_of(module)).into_iter().find(|used| modules[..place].contains(&&**used));
        assert_eq!(earlier, None, "{module} uses it");
    }
}

#[test]
fn only_one_module_is_specific_to_an_operating_system() {
    for module in modules().into_iter().filter(|module| *module != "os") {
        let code = source_of(module);
        let found =
            ["std::os::", "::unix::", "rustix::", "libc::", "target_os"].into_iter().find(|name| code.contains(name));
        assert_eq!(found, None, "{module} names it");
    }
}
