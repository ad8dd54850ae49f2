//! `${NAME}` in the config file's strings.

use toml::Spanned;
use toml::de::DeValue;

/// Expands every string under `value`. `report` gets the offset and the text of each problem.
pub(super) fn expand_all(value: &mut Spanned<DeValue<'_>>, report: &mut impl FnMut(usize, String)) {
    let offset = value.span().start;
    match value.get_mut() {
        DeValue::String(text) => match expand(text) {
            Ok(expanded) => *text = expanded.into(),
            Err(problem) => report(offset, problem),
        },
        DeValue::Array(items) => items.iter_mut().for_each(|item| expand_all(item, report)),
        DeValue::Table(table) => table.iter_mut().for_each(|(_, item)| expand_all(item, report)),
        _ => {}
    }
}

/// `$${` stands for a literal `${`. What a variable holds is not expanded again.
fn expand(mut text: &str) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            text = after;
            continue;
        }
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (name, rest) = (after.split_once('}').filter(|(name, _)| is_name(name)))
            .ok_or("write a variable as ${NAME}, and a literal ${ as $${")?;
        let value = std::env::var(name).map_err(|_| format!("set the environment variable {name}, in UTF-8"))?;
        expanded.extend([before, &value]);
        text = rest;
    }
    Ok(expanded + text)
}
