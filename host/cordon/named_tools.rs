//! The operator's named tools: checks of their statements, and calls.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::work::{Query, Sql};
use super::{Cordon, Request};
use crate::analysis::{Analysis, Mention, Unanalysable, analyse, parser_lacks_much_of, tokenize};
use crate::call::Fault;
use crate::caller::{Caller, Surface};
use crate::config::{Datasource, OPERATOR, Tool};
use crate::dialect::Dialect::{self, Clickhouse, Sqlite, Sqlserver};
use crate::envelope::{Envelope, Refusal, RefusalKind};
use crate::gates::{FunctionLists, may_be_internal};
use crate::input::{Param, check_sql};
use crate::limits::Stop;
use crate::schema::{Catalog, Missing, Written};
use crate::threads::WORKERS;

const TIME_TO_ANALYSE: Duration = Duration::from_secs(10);

impl Cordon {
    /// It is a query like any other, but for its name in the audit trail.
    pub(crate) async fn call_tool(&self, caller: &Caller, name: &str, tool: &Tool, params: Vec<Param>) -> Envelope {
        let query = Query { sql: Sql::new(tool.sql.clone(), params), tool: Some(name.into()) };
        self.start_call(Request::by(caller.clone(), query).datasource(&tool.datasource)).await
    }

    /// Logs what `doctor` would say of the tools' names. A start does not wait for that, nor fail if a database is down.
    pub(crate) async fn check_tools_against_schemas(self) {
        let deployment = self.deployment();
        let used: BTreeSet<&String> = deployment.tools.values().map(|tool| &tool.datasource).collect();
        for datasource in used.into_iter().filter(|name| deployment.datasources.contains_key(*name)) {
            let request = Request::by(Caller::new(OPERATOR.into(), Surface::Cli), ()).datasource(datasource);
            for problem in self.examine(request).await.data.into_iter().flat_map(|report| report.problems) {
                tracing::warn!(datasource, "{problem}");
            }
        }
    }
}

/// The caller did not write a tool's statement. It cannot mend that, and may not see all the names in it.
pub(super) fn for_named_tool(fault: Fault) -> Fault {
    use RefusalKind::*;
    let kinds = [
        Syntax,
        TableNotFound,
        ColumnNotFound,
        TableOutOfScope,
        ColumnOutOfScope,
        SelectStar,
        UnscopableSql,
        SensitiveColumns,
        Recon,
    ];
    let Refusal { kind, reason, .. } = &fault.refusal;
    if !kinds.contains(kind) {
        return fault;
    }
    let remediation = "Give this call's audit_id to the operator.";
    Fault::with_raw(
        Refusal::new(*kind, "this tool's statement does not fit the schema or your scope", remediation),
        reason,
    )
}

/// All that can be told without a database. It blocks.
pub(super) fn check_tools(
    tools: &BTreeMap<String, Tool>,
    datasources: &BTreeMap<String, Datasource>,
    functions: &FunctionLists,
) -> Vec<String> {
    let problem = |tool: &Tool| match datasources.get(&tool.datasource) {
        Some(datasource) => check(tool, datasource.location.as_ref().ok()?.dialect(), functions).err(),
        None => Some(format!("no datasource is named {}", tool.datasource)),
    };
    tools.iter().filter_map(|(name, tool)| Some(format!("tool {name}: {}", problem(tool)?))).collect()
}

fn check(tool: &Tool, dialect: Dialect, functions: &FunctionLists) -> Result<(), String> {
    check_sql(&tool.sql).map_err(|refusal| refusal.reason)?;
    let analysis = WORKERS.block_on(|| analysis_of(tool, dialect, &Catalog::default()))?;
    if let Some(effect) = analysis.side_effect.clone().or_else(|| functions.first_refused(dialect, &analysis)) {
        return Err(effect);
    }
    if let Some(problem) = analysis.unparsed.filter(|_| !parser_lacks_much_of(dialect)) {
        return Err(format!("sqlcordon cannot read its SQL, and so cannot check it: {problem}"));
    }
    check_placeholders(tool, dialect)
}

fn analysis_of(tool: &Tool, dialect: Dialect, catalog: &Catalog) -> Result<Analysis, String> {
    match analyse(&tool.sql, dialect, catalog, &|_| true, &Stop::after(TIME_TO_ANALYSE)) {
        Ok((analysis, _)) => Ok(analysis),
        Err(Unanalysable::Empty) => Err("its SQL holds no statement".to_owned()),
        Err(Unanalysable::Malformed(problem)) => Err(format!("its SQL cannot be parsed: {problem}")),
        Err(Unanalysable::TooLarge(problem)) => Err(problem),
        Err(Unanalysable::Stopped(_)) => Err("its SQL takes too long to check".to_owned()),
    }
}

/// The first table or column that it names and `catalog` lacks. It needs a worker thread.
pub(super) fn first_missing_name(tool: &Tool, dialect: Dialect, catalog: &Catalog) -> Option<String> {
    let analysis = analysis_of(tool, dialect, catalog).ok().filter(|analysis| analysis.unresolved.is_none())?;
    let tables = analysis.tables.iter().filter(|table| table.index.is_none() && !may_be_internal(&table.written));
    let tables = tables.filter(|table| !analysis.functions.contains(&table.name.to_lowercase()));
    let columns = analysis.mentions.iter().filter_map(|mention| match mention {
        Mention::Named(name, None) => Some(Missing::Column(name.clone())),
        _ => None,
    });
    let missing = tables.map(|table| Missing::Table(table.written.clone())).chain(columns).next()?;
    Some(missing.refusal_as(missing.refusal().kind, catalog, Some(Written { sql: &tool.sql, dialect })).reason)
}

fn check_placeholders(tool: &Tool, dialect: Dialect) -> Result<(), String> {
    let mut tokens = tokenize(&tool.sql, dialect).unwrap_or_default();
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let mut labels: Vec<String> = Vec::new();
    for label in (0..tokens.len()).filter_map(|place| label_of_placeholder(&tokens[place..], dialect)) {
        labels.extend((label.is_empty() || !labels.contains(&label)).then_some(label));
    }
    if labels.len() != tool.params.len() {
        let (first, placeholders, params) = (dialect.placeholder(), labels.len(), tool.params.len());
        return Err(format!("placeholders in its SQL, such as {first}: {placeholders}; parameters: {params}"));
    }
    for (place, label) in labels.iter().enumerate() {
        let by_name = || tool.params.iter().position(|param| param.name == *label);
        match label.parse::<usize>().ok().map(|number| number.wrapping_sub(1)).or_else(by_name) {
            Some(meant) if meant >= labels.len() => return Err(format!("it has no parameter number {label}")),
            Some(meant) if meant != place && dialect == Sqlite && !tool.sql.contains(&format!("?{label}")) => {
                return Err(
                    "SQLite binds named placeholders in the order in which they first appear; write ?1, ?2 and so on"
                        .into(),
                );
            }
            _ => {}
        }
    }
    Ok(())
}

/// The number or name of the placeholder that `tokens` starts with. That of a bare `?` is empty.
fn label_of_placeholder(tokens: &[TokenWithSpan], dialect: Dialect) -> Option<String> {
    match (dialect, &tokens[0].token, tokens.get(1).map(|next| &next.token)) {
        (Clickhouse, Token::LBrace, Some(Token::Word(name))) => name.value.strip_prefix('p').map(str::to_owned),
        (Sqlserver, Token::Word(name), _) => name.value.to_lowercase().strip_prefix("@p").map(str::to_owned),
        (Clickhouse | Sqlserver, ..) => None,
        (_, Token::Placeholder(text), _) => Some(text[1..].to_owned()),
        (Sqlite, Token::Colon | Token::AtSign, Some(Token::Word(name))) => Some(name.value.clone()),
        _ => None,
    }
}
