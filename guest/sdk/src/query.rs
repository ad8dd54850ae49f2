//! The facts about a statement.

use std::cell::{OnceCell, RefCell};
use std::fmt;

use crate::bindings::sqlcordon::gate::{query as host, row_filters};
use crate::{
    Attribute, AttributeValue, CallLimits, ColumnUse, Condition, Grouping, HAS_HOST, Join, Operand, Output,
    PlanEstimate, TableName, TableUse,
};

/// Gives each fact a method that reads it, and one that sets it in a native test.
macro_rules! facts {
    ($($(#[$doc:meta])* $name:ident, $setter:ident: $kept:ty as $shown:ty = $show:expr;)*) => {
        /// The statement that is being checked. A fact is fetched from the host when it is first read.
        #[derive(Clone)]
        pub struct Query {
            $($name: OnceCell<$kept>,)*
            row_filters: RefCell<Vec<(String, String)>>,
        }

        impl Query {
            pub(crate) fn unread() -> Self {
                Self { $($name: OnceCell::new(),)* row_filters: RefCell::default() }
            }

            $(
                $(#[$doc])*
                pub fn $name(&self) -> $shown {
                    $show(self.$name.get_or_init(host::$name))
                }

                #[doc = concat!("Sets [`Self::", stringify!($name), "`], in a native test.")]
                pub fn $setter(self, value: impl Into<$kept>) -> Self {
                    Self { $name: value.into().into(), ..self }
                }
            )*
        }

        impl fmt::Debug for Query {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct("Query")$(.field(stringify!($name), &self.$name()))*.finish()
            }
        }
    };
}

facts! {
    /// The statement. It has passed the built-in gates.
    sql, with_sql: String as &str = String::as_str;
    /// Such as `sqlite` or `postgres`.
    dialect, with_dialect: String as &str = String::as_str;
    /// The calling organisation.
    org, with_org: String as &str = String::as_str;
    /// The datasource's name.
    datasource, with_datasource: String as &str = String::as_str;
    /// `warn`, `recommend` or `enforce`. The host applies it, so most gates need not look.
    tier, with_tier: String as &str = String::as_str;
    /// The limits that the statement will run under.
    limits, with_limits: CallLimits as CallLimits = Clone::clone;
    /// `query`, `explain` or `show`.
    kind, with_kind: String as &str = String::as_str;
    /// Each place where a table or view is read.
    tables, with_tables: Vec<TableUse> as &[TableUse] = Vec::as_slice;
    /// Each way in which a column of those is used.
    columns, with_columns: Vec<ColumnUse> as &[ColumnUse] = Vec::as_slice;
    /// The functions that it calls, in lower case and without their schema.
    functions, with_functions: Vec<String> as &[String] = Vec::as_slice;
    /// The result's columns, as far as they are known.
    outputs, with_outputs: Vec<Output> as &[Output] = Vec::as_slice;
    /// Whether a select list has `*` or `t.*`.
    has_star, with_star: bool as bool = Clone::clone;
    /// Whether the outermost query has LIMIT, FETCH or TOP.
    has_limit, with_limit: bool as bool = Clone::clone;
    /// What the host could not resolve, if anything. The lists may then be incomplete.
    unresolved, with_unresolved: Option<String> as Option<&str> = Option::as_deref;
    /// What provably restricts each of [`Self::tables`]. [`Self::conditions_on`] gives those of one.
    conditions, with_conditions: Vec<Condition> as &[Condition] = Vec::as_slice;
    /// Each FROM clause that joins anything, with its keys.
    joins, with_joins: Vec<Join> as &[Join] = Vec::as_slice;
    /// Each SELECT that groups or aggregates.
    groupings, with_groupings: Vec<Grouping> as &[Grouping] = Vec::as_slice;
    /// The most rows that the outermost LIMIT, FETCH or TOP lets through, if it is a plain number.
    limit_value, with_limit_value: Option<u64> as Option<u64> = Clone::clone;
    /// For each of [`Self::tables`], its schema, unless the catalog lacks it.
    schemas, with_schemas: Vec<Option<String>> as &[Option<String>] = Vec::as_slice;
    /// For each of [`Self::tables`], those that it is a partition or child of.
    parents, with_parents: Vec<Vec<TableName>> as &[Vec<TableName>] = Vec::as_slice;
    /// For each bound value: `null`, `boolean`, `integer`, `real`, `text` or `blob`.
    parameter_types, with_parameter_types: Vec<String> as &[String] = Vec::as_slice;
    /// The calling user, if one is named.
    user, with_user: Option<String> as Option<&str> = Option::as_deref;
    /// The caller's role, if it has one.
    role, with_role: Option<String> as Option<&str> = Option::as_deref;
    /// The caller's attributes. [`Self::attribute`] gives one.
    attributes, with_attributes: Vec<Attribute> as &[Attribute] = Vec::as_slice;
    /// What the engine expects, if it can tell. Asking costs a request to the engine.
    estimate, with_estimate: Option<PlanEstimate> as Option<PlanEstimate> = Clone::clone;
}

impl Query {
    /// The conditions on the table at that place in [`Self::tables`].
    pub fn conditions_on(&self, table_use: usize) -> impl Iterator<Item = &Condition> {
        self.conditions().iter().filter(move |condition| condition.table_use as usize == table_use)
    }

    /// The places in [`Self::tables`] of a table and its partitions. `table` is `schema.name`, or a name in any schema.
    /// Case does not matter.
    pub fn uses_of(&self, table: &str) -> impl Iterator<Item = usize> {
        let table = table.to_lowercase();
        (0..self.tables().len()).filter(move |place| {
            let own_schema = self.schemas().get(*place).and_then(Option::as_deref).unwrap_or_default();
            let parents = self.parents().get(*place).into_iter().flatten().map(|up| (&*up.schema, &up.name));
            let names = parents.chain([(own_schema, &self.tables()[*place].name)]);
            names
                .flat_map(|(schema, name)| [format!("{schema}.{name}"), name.clone()])
                .any(|name| name.to_lowercase() == table)
        })
    }

    /// The items of the caller's attribute of that name, or else its one value.
    pub fn attribute(&self, name: &str) -> Option<&[AttributeValue]> {
        self.attributes().iter().find(|attribute| attribute.name == name).map(|attribute| &*attribute.values)
    }

    /// Shows the statement only those rows of `table` for which `condition` holds, in every tier. In it,
    /// `{name}` stands for the value of the caller's attribute.
    pub fn add_row_filter(&self, table: &str, condition: &str) {
        if HAS_HOST {
            row_filters::add(table, condition);
        }
        self.row_filters.borrow_mut().push((table.into(), condition.into()));
    }

    /// The tables and conditions that were added, for a native test.
    pub fn row_filters(&self) -> Vec<(String, String)> {
        self.row_filters.borrow().clone()
    }

    /// A query for a native test. Nothing is read from `sql`: set the facts that the test needs.
    pub fn new(sql: &str) -> Self {
        Self::unread()
            .with_sql(sql)
            .with_dialect("sqlite")
            .with_org("default")
            .with_datasource("test")
            .with_tier("warn")
            .with_limits(CallLimits { timeout_ms: 30_000, max_rows: 1000, max_result_bytes: 1 << 20 })
            .with_kind("query")
            .with_tables([])
            .with_columns([])
            .with_functions([])
            .with_outputs([])
            .with_star(false)
            .with_limit(false)
            .with_unresolved(None)
            .with_conditions([])
            .with_joins([])
            .with_groupings([])
            .with_limit_value(None)
            .with_schemas([])
            .with_parents([])
            .with_parameter_types([])
            .with_user(None)
            .with_role(None)
            .with_attributes([])
            .with_estimate(None)
    }

    /// Adds a table that is read without a WHERE clause.
    pub fn reading(self, table: &str) -> Self {
        self.using(TableUse { name: table.into(), is_filtered: false })
    }

    /// Adds a table that is read with a WHERE clause.
    pub fn filtering(self, table: &str) -> Self {
        self.using(TableUse { name: table.into(), is_filtered: true })
    }

    /// Adds a condition on the table that was added last.
    pub fn restricted_by(self, column: &str, operator: &str, operands: impl Into<Vec<Operand>>) -> Self {
        let table_use = self.tables().len().checked_sub(1).expect("a table is added first") as u32;
        let condition =
            Condition { table_use, column: column.into(), operator: operator.into(), operands: operands.into() };
        let conditions = [self.conditions(), &[condition]].concat();
        self.with_conditions(conditions)
    }

    fn using(self, table: TableUse) -> Self {
        let tables = [self.tables(), &[table]].concat();
        self.with_tables(tables)
    }
}
