//! Resolves the names inside an expression.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::ptr;

use sqlparser::ast::{
    AccessExpr, DataType, DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgOperator,
    FunctionArguments, Ident, InTarget, Query, Value, Visit, Visitor,
};

use super::frame::{Field, Frame, Layer, Relation};
use super::{Resolved, Resolver, Sources};
use crate::analysis::{Clause, Role, Unanalysable};
use crate::dialect::Dialect;

/// Whether a function reaches columns or tables through text, patterns or bare names.
fn is_indirect(dialect: Dialect, name: &str) -> bool {
    // ClickHouse has the IN operator as functions, from `in` to `globalNotNullInIgnoreSet`.
    let operator = ["global", "not", "null"].iter().fold(name, |rest, word| rest.strip_prefix(word).unwrap_or(rest));
    match dialect {
        Dialect::Sqlite => false,
        Dialect::Clickhouse if name.starts_with("dict") || name.starts_with("joinget") => true,
        _ => matches!(operator, "in" | "inignoreset") || matches!(name, "columns" | "identifier" | "unpack"),
    }
}

impl Resolver<'_> {
    /// An expression whose value is passed on. Only a column, or a subquery's column, stays a copy.
    pub(super) fn passed(&mut self, expr: &Expr, frame: &Frame<'_>, clause: Clause) -> Resolved<Field> {
        let name = match expr {
            Expr::Nested(inner) => return self.passed(inner, frame, clause),
            Expr::Subquery(query) => return Ok(Field::merge_all(&self.query(query, frame, None)?.fields)),
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(name) => name,
            other => return self.evaluate(other, frame, clause).map(Field::computed),
        };
        self.column(name, frame, clause, Role::Passed)
    }

    /// Every column in `node` bears on the result. Gives those that its own value is made from.
    pub(super) fn evaluate(&mut self, node: &impl Visit, frame: &Frame<'_>, clause: Clause) -> Resolved<Sources> {
        let mut walker =
            Walker { resolver: self, frame, clause, feeds: Sources::default(), skipping: 0, special: HashMap::new() };
        match node.visit(&mut walker) {
            ControlFlow::Continue(()) => Ok(walker.feeds),
            ControlFlow::Break(error) => Err(error),
        }
    }

    /// The rows of the relations that `qualifier` names, or of all that are nearest.
    fn rows_of(&mut self, qualifier: &[Ident], frame: &Frame<'_>, clause: Clause) -> Resolved<Sources> {
        let mut fields = Vec::new();
        for frame in frame.layers() {
            let Layer::Names(names) = frame.layer else { continue };
            for relation in names.relations.iter().filter(|relation| self.qualifies(qualifier, relation).is_some()) {
                fields.extend_from_slice(&relation.fields);
            }
            if !fields.is_empty() && !names.may_be_unseen {
                break;
            }
        }
        self.imply("a whole-row reference", &fields, clause)
    }
}

/// What a parent knows about one of its children.
#[derive(Clone, Copy)]
enum Special {
    NotAColumn,
    Counted,
}

/// sqlparser's visitor reaches the children of every kind of node, so none can be overlooked.
struct Walker<'w, 'a> {
    resolver: &'w mut Resolver<'a>,
    frame: &'w Frame<'w>,
    clause: Clause,
    feeds: Sources,
    /// The visitor cannot skip a subtree, so this counts how deep it is in one that is done.
    skipping: usize,
    special: HashMap<*const Expr, Special>,
}

impl Walker<'_, '_> {
    /// True if the children are resolved too.
    fn expr(&mut self, expr: &Expr) -> Resolved<bool> {
        let (resolver, frame, clause) = (&mut *self.resolver, self.frame, self.clause);
        let role = match self.special.remove(&ptr::from_ref(expr)) {
            Some(Special::NotAColumn) => return Ok(true),
            Some(Special::Counted) => Role::Counted,
            None => Role::Evaluated,
        };
        let feeds = match expr {
            Expr::Identifier(name) => resolver.column(std::slice::from_ref(name), frame, clause, role)?.feeds,
            Expr::CompoundIdentifier(name) => resolver.column(name, frame, clause, role)?.feeds,
            Expr::Wildcard(_) => resolver.rows_of(&[], frame, clause)?,
            Expr::QualifiedWildcard(name, _) => {
                let name = resolver.parts(name);
                resolver.rows_of(&name, frame, clause)?
            }
            Expr::Exists { subquery, .. } => return resolver.query(subquery, frame, None).map(|_| true),
            Expr::CompoundFieldAccess { root, access_chain } => {
                return self.field_access(root, access_chain).map(|()| false);
            }
            Expr::Function(function) => return self.function(function).map(|()| false),
            Expr::In { target: InTarget::Table { name, args }, .. } => {
                let relation = resolver.table(name, args.is_some(), false, frame)?;
                resolver.imply("IN with a table", &relation.fields, clause)?
            }
            Expr::MatchAgainst { columns, .. } => {
                for name in columns {
                    let name = resolver.parts(name);
                    self.feeds.add(&resolver.column(&name, frame, clause, role)?.feeds);
                }
                return Ok(true);
            }
            Expr::Lambda(lambda) => {
                let mut fields = Vec::new();
                for parameter in &lambda.params {
                    // In DuckDB the same arrow takes JSON apart, and then this is a column.
                    self.feeds.add(&resolver.possible_column(&parameter.name, frame, clause)?.feeds);
                    fields.push(Field::default().named(resolver.key(&parameter.name), &parameter.name.value));
                }
                let parameters = [Relation { fields: fields.into(), ..Relation::default() }];
                self.feeds.add(&resolver.evaluate(&lambda.body, &frame.perhaps_with(&parameters), clause)?);
                return Ok(true);
            }
            // To some engines these are a column, and a string for its alias.
            Expr::Prefixed { prefix, .. } => resolver.possible_column(prefix, frame, clause)?.feeds,
            Expr::TypedString(typed) => {
                let is_literal = match resolver.dialect {
                    Dialect::Mysql => {
                        matches!(typed.data_type, DataType::Date | DataType::Time(..) | DataType::Timestamp(..))
                    }
                    Dialect::Sqlite | Dialect::Sqlserver => false,
                    _ => true,
                };
                if !is_literal && !typed.uses_odbc_syntax {
                    resolver.analysis.note_unresolved("a type's name before a string");
                }
                return Ok(true);
            }
            Expr::Value(value) if resolver.dialect == Dialect::Snowflake => {
                if matches!(&value.value, Value::Placeholder(text) if text.starts_with('$')) {
                    resolver.analysis.note_unresolved("a column's position in place of its name");
                }
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.feeds.add(&feeds);
        Ok(false)
    }

    /// `t.c[1].f` has its column's name spread over the root and the first accesses.
    fn field_access(&mut self, root: &Expr, chain: &[AccessExpr]) -> Resolved<()> {
        fn as_name(access: &AccessExpr) -> Option<(&Expr, &Ident)> {
            match access {
                AccessExpr::Dot(expr @ Expr::Identifier(name)) => Some((expr, name)),
                _ => None,
            }
        }
        self.special
            .extend(chain.iter().filter_map(as_name).map(|(expr, _)| (ptr::from_ref(expr), Special::NotAColumn)));
        if self.resolver.dialect == Dialect::Postgres {
            // Where `x` has no such field, `(x).name` is the call `name(x)`.
            let is_row = |expr: &Expr| matches!(expr, Expr::Identifier(_));
            for (_, name) in chain.iter().skip(usize::from(is_row(root))).filter_map(as_name) {
                self.resolver.analysis.note_implied_call(self.resolver.key(name));
            }
        }
        if let Expr::Identifier(first) = root {
            let name: Vec<Ident> =
                [first].into_iter().chain(chain.iter().map_while(as_name).map(|(_, name)| name)).cloned().collect();
            self.special.insert(root, Special::NotAColumn);
            self.feeds.add(&self.resolver.column(&name, self.frame, self.clause, Role::Evaluated)?.feeds);
        }
        Ok(())
    }

    fn function(&mut self, function: &Function) -> Resolved<()> {
        let (resolver, frame, clause) = (&mut *self.resolver, self.frame, self.clause);
        let parts = resolver.parts(&function.name);
        let Some((name, qualifier)) = parts.split_last() else { return Ok(()) };
        let word = name.value.to_ascii_lowercase();
        if is_indirect(resolver.dialect, &word) {
            resolver.analysis.note_unresolved(format!("{word}()"));
        }
        // In DuckDB and T-SQL, `c.f()` can be a method of the column `c`.
        if let Some(receiver) =
            qualifier.last().filter(|_| matches!(resolver.dialect, Dialect::Duckdb | Dialect::Sqlserver))
        {
            self.feeds.add(&resolver.possible_column(receiver, frame, clause)?.feeds);
            if resolver.dialect == Dialect::Duckdb && qualifier.len() > 1 {
                self.feeds.add(&resolver.column(qualifier, frame, clause, Role::Evaluated)?.feeds);
            }
        }
        let list = match &function.args {
            FunctionArguments::List(list) => list,
            FunctionArguments::None if resolver.dialect != Dialect::Postgres => {
                self.feeds.add(&resolver.possible_column(name, frame, clause)?.feeds);
                return Ok(());
            }
            FunctionArguments::None | FunctionArguments::Subquery(_) => return Ok(()),
        };
        let is_count = word == "count"
            && qualifier.is_empty()
            && list.args.len() == 1
            && list.duplicate_treatment != Some(DuplicateTreatment::Distinct);
        for argument in &list.args {
            let (FunctionArg::Unnamed(value)
            | FunctionArg::Named { arg: value, .. }
            | FunctionArg::ExprNamed { arg: value, .. }) = argument;
            if let FunctionArg::ExprNamed { name, operator: FunctionArgOperator::RightArrow, .. } = argument
                && matches!(name, Expr::Identifier(_))
            {
                self.special.insert(name, Special::NotAColumn);
            }
            // To DuckDB, `f(a = b)` is mostly a comparison.
            if let FunctionArg::Named { name, operator: FunctionArgOperator::Equals, .. } = argument {
                self.feeds.add(&resolver.possible_column(name, frame, clause)?.feeds);
            }
            match value {
                FunctionArgExpr::Expr(column @ (Expr::Identifier(_) | Expr::CompoundIdentifier(_))) if is_count => {
                    self.special.insert(column, Special::Counted);
                }
                FunctionArgExpr::Expr(_) => {}
                FunctionArgExpr::Wildcard if is_count || word == "count_big" => {}
                FunctionArgExpr::Wildcard | FunctionArgExpr::WildcardWithOptions(_) => {
                    self.feeds.add(&resolver.rows_of(&[], frame, clause)?);
                }
                FunctionArgExpr::QualifiedWildcard(table) => {
                    let table = resolver.parts(table);
                    self.feeds.add(&resolver.rows_of(&table, frame, clause)?);
                }
            }
        }
        Ok(())
    }

    fn subquery(&mut self, query: &Query) -> Resolved<bool> {
        let shape = self.resolver.query(query, self.frame, None)?;
        self.resolver.evaluate_all(&shape.fields, self.clause)?;
        self.feeds.add(&Field::merge_all(&shape.fields).feeds);
        Ok(true)
    }

    fn enter(&mut self, resolve: impl FnOnce(&mut Self) -> Resolved<bool>) -> ControlFlow<Unanalysable> {
        let is_done = self.resolver.spend(1).and_then(|()| if self.skipping > 0 { Ok(true) } else { resolve(self) });
        match is_done {
            Ok(is_done) => self.skipping += usize::from(is_done),
            Err(error) => return ControlFlow::Break(error),
        }
        ControlFlow::Continue(())
    }

    fn leave(&mut self) -> ControlFlow<Unanalysable> {
        self.skipping = self.skipping.saturating_sub(1);
        ControlFlow::Continue(())
    }
}

impl Visitor for Walker<'_, '_> {
    type Break = Unanalysable;

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Unanalysable> {
        self.enter(|walker| walker.expr(expr))
    }

    fn post_visit_expr(&mut self, _expr: &Expr) -> ControlFlow<Unanalysable> {
        self.leave()
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Unanalysable> {
        self.enter(|walker| walker.subquery(query))
    }

    fn post_visit_query(&mut self, _query: &Query) -> ControlFlow<Unanalysable> {
        self.leave()
    }
}
